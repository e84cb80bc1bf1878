package parse

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"

	"github.com/fairlead-lb/fairlead/internal/expect"
	"github.com/fairlead-lb/fairlead/internal/model"
)

type prefixesByUse map[model.ReservedUse]model.Prefixes

func byUse(reserved model.Reservations) prefixesByUse {
	uses := prefixesByUse{}
	for _, r := range reserved {
		uses[r.Use] = append(uses[r.Use], r.Prefix)
	}
	return uses
}

func TestNodeReservesItsPodsSourcesAndRouters(t *testing.T) {
	node := overlay(t, &corev1.Node{}, `{spec: {podCIDRs: [10.244.1.0/24, "fd00:244:1::/64"]},
		metadata: {annotations: {fairlead.io/source-address: "10.0.1.21, nonsense",
			kube-router.io/peer.ips: "10.0.1.1,10.0.1.2"}}}`)
	expect.Alike(t, prefixesByUse{
		model.UsedByPods:      prefixes("10.244.1.0/24", "fd00:244:1::/64"),
		model.UsedAsBGPSource: prefixes("10.0.1.21/32"),
		model.UsedByPeer:      prefixes("10.0.1.1/32", "10.0.1.2/32"),
	}, byUse(ForAllocator{}.Node(node).Reserved))
}

func TestPeerReservesItsAddressThoughAnotherFieldIsBad(t *testing.T) {
	got := ForAllocator{}.ReservedByPeer(customObject(t, `{address: " FD00:1::1", asn: none}`))
	expect.Alike(t, prefixesByUse{model.UsedByPeer: prefixes("fd00:1::1/128")}, byUse(*got))
	expect.Alike(t, nil, *ForAllocator{}.ReservedByPeer(customObject(t, `{interface: eth0, asn: 1}`)))
}

func TestServiceRangeAndAPIServerAreReserved(t *testing.T) {
	ranges := ForAllocator{}.ReservedByServiceCIDR(customObject(t, `{cidrs: [10.96.0.0/16, "fd00:96::/112"]}`))
	expect.Alike(t, prefixesByUse{model.UsedByServices: prefixes("10.96.0.0/16", "fd00:96::/112")}, byUse(*ranges))

	slice := overlay(t, &discoveryv1.EndpointSlice{}, `endpoints: [{addresses: [192.0.2.1]}]`)
	want := prefixesByUse{model.UsedByAPIServer: prefixes("192.0.2.1/32")}
	expect.Alike(t, want, byUse(*ForAllocator{}.ReservedByAPISlice(slice)))
	for _, server := range []string{"https://192.0.2.1:6443/prefix", "192.0.2.1:6443", "192.0.2.1"} {
		expect.Alike(t, want, byUse(ReservedByServer(server, "")))
	}
	expect.Alike(t, nil, ReservedByServer("https://api.example.com", ""))
}

func TestAgentsFlagsAreReadAsPeopleWriteThem(t *testing.T) {
	got := ForAllocator{}.ReservedByDaemonSet(customObject(t, `{template: {spec: {containers: [{
		command: [fairlead, run, --peer-router-ips, "10.0.1.1, 10.0.1.2"],
		args: ["--cluster-cidr=10.244.0.1/16,fd00:244::/32", "--peer-router-ips=$(TOR),$(UNKNOWN)",
			"--master=https://[fd00::6]:6443", --router-id=10.0.9.9,
			'--peer-router-ips="10.0.1.4,10.0.1.5"', --peer_router_ips=10.0.1.6, --cluster-cidr],
		env: [{name: TOR, value: 10.0.9.1}, {name: TOR, value: 10.0.1.3}]}]}}}`))
	expect.Alike(t, prefixesByUse{
		model.UsedByPods: prefixes("10.244.0.0/16", "fd00:244::/32"),
		model.UsedByPeer: prefixes("10.0.1.1/32", "10.0.1.2/32", "10.0.1.3/32",
			"10.0.1.4/32", "10.0.1.5/32", "10.0.1.6/32"),
		model.UsedByAPIServer: prefixes("fd00::6/128"),
	}, byUse(*got))
}
