package e2e

import (
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fairlead-lb/fairlead/e2e/lab"
)

func TestHostFirewallIsNamedUntilItAdmitsServices(tt *testing.T) {
	t := begin(tt)
	node := dc.Nodes[0]
	pod := t.Pod(dc.Nodes[2])
	lb := t.steered(newLoadBalancer(cluster), pod.Ready())
	// All that the node itself needs is let through, and what kube-proxy's DNAT would need.
	t.alter(node.Host, `nft 'table inet wall {
		chain input { type filter hook input priority 0; policy drop;
			iif lo accept; ct state established,related accept; ct status dnat accept;
			meta l4proto icmpv6 accept; tcp dport 10256 accept; }
		chain output { type filter hook output priority 0; policy drop;
			oif lo accept; ct state established,related accept; meta l4proto icmpv6 accept;
			ip daddr 192.0.2.1 accept; tcp dport 179 accept; }
		chain forward { type filter hook forward priority 0; policy drop; }
	}'`, "nft delete table inet wall")
	assertDropped := func() {
		t.Helper()
		t.fails(dc.Client, lab.TCP, lb.front(lab.IPv4), lab.ErrTimeout)
	}

	assertDropped()
	t.shows(failing(fairlead(node, "doctor")),
		"firewall FAIL The chain input of table inet wall drops IPv4 connections to Services, such as",
		"nft insert rule inet wall input",
		"nft insert rule inet wall output ip6 daddr RANGE accept",
		"The chain output of table inet wall drops IPv4 connections to backends",
		"The chain forward of table inet wall drops IPv6 backends' replies")
	object, err := dc.Cluster.Core.Nodes().Get(t.Context(), node.Name, metav1.GetOptions{})
	t.Must(err)
	t.event(object, "HostMisconfigured", "The chain input of table inet wall drops IPv4")
	t.shows(fairlead(node, "status"), "HostMisconfigured", "The chain output of table inet wall")
	t.shows(fairlead(node, "explain", lb.vip.V4.String()), "HostMisconfigured")
	t.routed(lb.vip, dc.Nodes...)

	// These are the rules of docs/firewall.md, and each chain needs its own.
	t.shell(node.Host, `nft 'insert rule inet wall input ip daddr { 10.96.0.0/16, 203.0.113.0/24 } accept
		insert rule inet wall input ip6 daddr { fd00:96::/112, 2001:db8:f::/64 } accept
		insert rule inet wall input meta l4proto { tcp, udp, sctp } th dport 30000-32767 accept'`)
	assertDropped()
	t.shell(node.Host, `nft 'insert rule inet wall output ip daddr 10.244.0.0/16 accept
		insert rule inet wall output ip6 daddr fd00:244::/32 accept'`)
	assertDropped()
	t.shell(node.Host, "nft insert rule inet wall forward ct state established,related accept")
	eachFamilyAndProtocol(func(family lab.Family, protocol lab.Protocol) {
		t.reaches(dc.Client, protocol, lb.front(family), pod)
		t.reaches(dc.Client, protocol, lb.nodePort(node, family, protocol), pod)
		t.reaches(node.Host, protocol, lb.clusterIP(family), pod)
	})
	t.shows(fairlead(node, "doctor"), "firewall ok")
	t.shows(fairlead(node, "status"), "!HostMisconfigured")
}
