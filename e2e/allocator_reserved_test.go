package e2e

import (
	"fmt"
	"net/netip"
	"strings"
	"testing"
)

// passesOver has a pool list the reserved addresses, and after them one that is free.
// Each comes with the words in which an Event gives the reason.
func (t test) passesOver(reserved map[string]string) {
	t.Helper()
	free := netip.MustParseAddr("198.19.255.1")
	addresses := []string{free.String()}
	for addr := range reserved {
		addresses = append(addresses, fmt.Sprintf("%q", addr))
	}
	pool := t.pool("careless", "addresses: ["+strings.Join(addresses, ", ")+"]")
	t.holds(t.Service(newLoadBalancer(cluster)), free) // and none in IPv6
	t.event(t.annotated("", ""), "PoolExhausted", "reserved")
	t.event(pool, "PoolOverlap", "never given out")
	for addr, reason := range reserved {
		service := newLoadBalancer(cluster)
		service.Annotations = map[string]string{addressesKey: addr}
		t.event(t.Service(service), "AddressTaken", addr+" is "+reason)
		t.holds(service)
	}
}

func TestAllocatorFindsTheAddressesThatTheClusterNeeds(tt *testing.T) {
	t := newTest(tt)
	t.install()
	t.apply(`{apiVersion: fairlead.io/v1alpha1, kind: BGPPeer, metadata: {name: spine},
		spec: {address: 198.19.0.1, asn: 65000, nodeSelector: {matchLabels: {rack: none}}}}`)
	t.apply(`{apiVersion: v1, kind: Node,
		metadata: {name: spare, annotations: {fairlead.io/source-address: 198.19.0.2}},
		spec: {podCIDR: 198.19.1.0/24, podCIDRs: [198.19.1.0/24]}}`)
	t.allocator()
	t.passesOver(map[string]string{
		"198.19.0.1":    "a BGP peer's address (BGPPeer spine)",
		"10.0.1.1":      "a BGP peer's address (the flags of DaemonSet fairlead)",
		"198.19.1.7":    "in the pods' range (Node spare)",
		"10.244.200.1":  "in the pods' range (the flags of DaemonSet fairlead)",
		"fd00:244:9::1": "in the pods' range (the flags of DaemonSet fairlead)",
		"10.96.0.9":     "in the ClusterIP range (ServiceCIDR kubernetes)",
		"192.0.2.1":     "the API server's address (EndpointSlice default/kubernetes)",
		"198.19.0.2":    "a node's source address for BGP (Node spare)",
		"10.0.1.12":     "a node's address",
	})
}

func TestAllocatorsFlagsReserveAddresses(tt *testing.T) {
	t := newTest(tt)
	t.allocator("--peer-router-ips=198.19.0.1", "--cluster-cidr=198.19.1.0/24,2001:db8:9::/64",
		"--service-cluster-ip-range=198.19.2.0/24", "--ignore-found-pod-ranges")
	t.passesOver(map[string]string{
		"198.19.0.1":    "a BGP peer's address (the allocator's --peer-router-ips)",
		"198.19.1.7":    "in the pods' range (the allocator's --cluster-cidr)",
		"2001:db8:9::7": "in the pods' range (the allocator's --cluster-cidr)",
		"198.19.2.7":    "in the ClusterIP range (the allocator's --service-cluster-ip-range)",
	})
	t.pool("unused", "addresses: [10.244.200.1], autoAssign: false")
	t.holds(t.annotated(poolKey, "unused"), netip.MustParseAddr("10.244.200.1"))
}
