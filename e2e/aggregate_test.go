package e2e

import (
	"errors"
	"fmt"
	"net/netip"
	"regexp"
	"strconv"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/fairlead-lb/fairlead/e2e/lab"
)

const (
	publicPool     = `addresses: [198.18.0.0/24, "2001:db8:a::/64"]`
	wholePool      = "pools: [public], bgp: {aggregate: {ipv4: 24, ipv6: 64}}"
	listRefusals   = "ip -4 rule; ip -6 rule; ip route show table all proto 214"
	refusalTableID = "214214"
)

// inPublicPool returns the nth address of each family.
func inPublicPool(n int) lab.Addrs {
	return lab.Addrs{
		V4: netip.MustParseAddr(fmt.Sprint("198.18.0.", n)),
		V6: netip.MustParseAddr(fmt.Sprint("2001:db8:a::", n)),
	}
}

// laps sends one datagram from outside. It returns how often the router forwarded that, and how it failed.
func (t test) laps(to netip.Addr) (laps int, failure error) {
	t.Helper()
	protocol := "ip6"
	if to.Is4() {
		protocol = "ip"
	}
	t.shell(dc.Router.Host, fmt.Sprintf("nft 'table inet laps { chain forward { type filter hook forward priority 0; "+
		"%s daddr %s counter; }; }'", protocol, to))
	_, failure = dc.Client.Ask(lab.UDP, netip.AddrPortFrom(to, lab.ServicePort), lab.Within(silence))
	listing := t.shell(dc.Router.Host, "nft list table inet laps; nft delete table inet laps")
	laps, err := strconv.Atoi(regexp.MustCompile(`packets (\d+)`).FindStringSubmatch(listing)[1])
	t.Must(err)
	return laps, failure
}

// refusesSpareAddresses asserts that a datagram comes to a node once, and that a connection fails at once.
func (t test) refusesSpareAddresses() {
	t.Helper()
	for _, family := range lab.Families {
		spare := inPublicPool(99).Addr(family)
		if laps, _ := t.laps(spare); laps != 1 {
			t.Errorf("the router forwarded a datagram to %s %d times", spare, laps)
		}
		_, err := dc.Client.Ask(lab.TCP, netip.AddrPortFrom(spare, lab.ServicePort))
		if !errors.Is(err, syscall.EHOSTUNREACH) && !errors.Is(err, syscall.ENETUNREACH) {
			t.Errorf("a connection to %s got %v, want an ICMP error", spare, err)
		}
	}
}

func TestAggregateDrawsOnlyWhatTheNodeCanAnswer(tt *testing.T) {
	first := dc.Nodes[0]
	// The router hashes anew when the aggregate takes over, which without hand-back resets a connection under way.
	newTest(tt).setKey(first, agentKey)
	t := beginPolicy(tt, "--agent-key-file", keyFile(first))
	t.peer("tor", toBIRD)
	t.pool("public", publicPool)
	pod := t.Pod(first)
	everywhere := t.balance(newLoadBalancer(cluster), inPublicPool(1), pod.Ready())
	alone := t.balance(newLoadBalancer(local), inPublicPool(2), pod.Ready())
	t.routed(everywhere.vip, dc.Nodes...)

	t.Log("The control: with no aggregate, a spare address that is sent to a node loops")
	t.Steer(inPublicPool(98), first)
	for _, family := range lab.Families {
		if laps, _ := t.laps(inPublicPool(98).Addr(family)); laps < 10 {
			t.Errorf("%s: the router forwarded it only %d times", family, laps)
		}
	}

	t.Log("The aggregate takes the place of the host route, but for a Local VIP's")
	streams := []*lab.Stream{t.streamTo(everywhere.front(lab.IPv4)), t.streamTo(everywhere.front(lab.IPv6))}
	t.advertisement("public", wholePool)
	t.hears(dc.Router, publicAggregates, withCommunities(), dc.Nodes...)
	t.routed(everywhere.vip)
	t.routed(alone.vip, first)
	for _, stream := range streams {
		t.lossless(stream)
	}
	t.refusesSpareAddresses()

	t.Log("Neither a new Service nor an upgrade disturbs it")
	var changes atomic.Int32
	t.Must(dc.Router.WatchRoutes(t.Context(), func(lab.RouteChange) { changes.Add(1) }))
	later := t.balance(newLoadBalancer(cluster), inPublicPool(3), pod.Ready())
	t.upgrade(first)
	for _, family := range lab.Families {
		t.reaches(dc.Client, lab.TCP, later.front(family), pod)
		t.seenAs(dc.Client, lab.TCP, alone.front(family), dc.Client.Addr(family))
		t.reaches(first.Host, lab.TCP, later.front(family), pod)
	}
	if changes.Load() > 0 {
		t.Errorf("the router's routes changed %d times", changes.Load())
	}

	t.Log("The rules are repaired, and removed by cleanup and with the last aggregate")
	for _, node := range dc.Nodes {
		t.shell(node.Host, "ip -4 rule del priority 999; ip -6 route flush table "+refusalTableID)
	}
	for _, node := range dc.Nodes {
		t.shows(outputOf(node.Host, "ip -4 rule; ip -6 route show table "+refusalTableID),
			"999: not from all iif lo lookup "+refusalTableID, "unreachable 2001:db8:a::/64")
	}
	t.stopAgent(first)
	t.shows(outputOf(first.Host, listRefusals), "unreachable 198.18.0.0/24")
	t.shows(fairlead(first, "cleanup"), "Nothing of Fairlead")
	t.deleteAdvertisement("public")
	t.routed(everywhere.vip, dc.Nodes[1:]...)
	t.hearsNothing(dc.Router, publicAggregates)
	for _, node := range dc.Nodes {
		t.shows(outputOf(node.Host, listRefusals), "!"+refusalTableID)
	}
}

// kube-proxy translates the node's own connections only after they have found a route.
func TestLongAggregateBesideKubeProxy(tt *testing.T) {
	t := beginPolicy(tt)
	node := dc.Nodes[0]
	t.stopAgent(node)
	t.shows(fairlead(node, "cleanup"), "Nothing of Fairlead")
	t.Cleanup(func() { t.shell(node.Host, dropOthersState) })
	t.peer("tor", on(node)+toBIRD)
	t.pool("public", publicPool)
	t.advertisement("public", wholePool)
	pod, client := t.Pod(node), t.Pod(node)
	service := t.balance(newLoadBalancer(cluster), inPublicPool(1), pod.Ready())

	canary{test: t, node: node}.startKubeProxy(lab.NFTables)
	speaker := t.startBeside(node, append([]string{"--proxy=false"}, policyFlags...)...)
	t.hears(dc.Router, publicAggregates, withCommunities(), node)
	t.routed(service.vip)
	for _, family := range lab.Families {
		for _, from := range []*lab.Host{dc.Client, node.Host, client.Host} {
			t.reaches(from, lab.TCP, service.front(family), pod)
		}
	}
	t.refusesSpareAddresses()

	t.terminate(speaker)
	t.shows(fairlead(node, "cleanup"), "Nothing of Fairlead")
	t.shows(outputOf(node.Host, listRefusals), "!"+refusalTableID)
}
