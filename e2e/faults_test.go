package e2e

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/fairlead-lb/fairlead/e2e/lab"
)

func TestFailedWriteIsNotAdvertised(tt *testing.T) {
	t := begin(tt)
	node := dc.Nodes[0]
	victim, bystander := t.Pod(node), t.Pod(node)
	// IPVS refuses a real server whose address the kernel takes for a broadcast.
	sabotage := fmt.Sprintf("broadcast %s dev eth0 table local", victim.V4)
	t.shell(node.Host, "ip route add "+sabotage)

	lb := t.balance(newLoadBalancer(local), t.VIP(), victim.Ready())
	other := t.balance(newLoadBalancer(local), t.VIP(), bystander.Ready())
	t.event(lb, "ProgrammingFailed", "add real server "+victim.V4.String())
	t.routed(other.vip, node)
	t.reaches(dc.Client, lab.TCP, other.front(lab.IPv4), bystander)
	t.health(other.healthPort(), 200)
	t.routedIn(lb.vip.V6, node)
	t.routedIn(lb.vip.V4)
	t.answers(node.AddrPort(lab.IPv4, lb.healthPort()), "/", 503)

	// A VIP that still has a good endpoint stays.
	t.setEndpoints(other.Service, bystander.Ready(), victim.Ready())
	t.event(other, "ProgrammingFailed", "add real server "+victim.V4.String())
	t.routedIn(other.vip.V4, node)

	t.shell(node.Host, "ip route del "+sabotage)
	t.routed(lb.vip, node)
	t.routed(other.vip, node)
	t.health(lb.healthPort(), 200)
	t.reaches(dc.Client, lab.TCP, lb.front(lab.IPv4), victim)
}

func TestRestartAdoptsAndPrunes(tt *testing.T) {
	t := begin(tt)
	node := dc.Nodes[0]
	client, backend := t.Pod(node), t.Pod(dc.Nodes[1])
	kept := t.balance(newLoadBalancer(cluster), t.VIP(), backend.Ready())
	deleted := t.balance(newLoadBalancer(cluster), t.VIP(), backend.Ready())
	var conns []*lab.Conn
	eachFamilyAndProtocol(func(family lab.Family, protocol lab.Protocol) {
		for _, from := range []*lab.Host{client.Host, node.Host} {
			conn, _ := t.open(from, protocol, kept.clusterIP(family))
			conns = append(conns, conn)
		}
	})

	t.Must(running[node].Kill())
	t.remove(deleted.Service)
	t.reaches(client.Host, lab.TCP, deleted.clusterIP(lab.IPv4), backend) // the kernel goes on alone

	t = begin(tt)
	for _, conn := range conns {
		t.stillReaches(conn, backend)
	}
	t.routed(kept.vip, dc.Nodes...)
	state := t.shell(node.Host, "ip route show table all; nft list ruleset; ls /run/fairlead/servers")
	for _, family := range lab.Families {
		nodePort := node.AddrPort(family, lab.NodePort(deleted.Service, lab.TCP))
		t.fails(dc.Client, lab.TCP, nodePort, lab.ErrRefused)
		for _, at := range []lab.Addrs{deleted.vip, lab.ClusterIPs(deleted.Service)} {
			_, err := node.VirtualServer(lab.TCP, at.AddrPort(family, lab.ServicePort))
			if !errors.Is(err, lab.ErrNoServer) {
				t.Errorf("the virtual server on %s is left: %v", at.Addr(family), err)
			}
			if mentions(state, at.Addr(family).String()) {
				t.Errorf("%s is left in:\n%s", at.Addr(family), state)
			}
		}
		if record := fmt.Sprintf("tcp_%s_%d", nodePort.Addr(), nodePort.Port()); mentions(state, record) {
			t.Errorf("the record %s is left", record)
		}
	}
}

func mentions(text, word string) bool {
	for field := range strings.FieldsSeq(text) {
		if strings.TrimSuffix(field, ",") == word {
			return true
		}
	}
	return false
}

func TestFaultFlushesAndEditsAreRepaired(tt *testing.T) {
	t := begin(tt)
	node := dc.Nodes[0]
	pod := t.Pod(dc.Nodes[1])
	lb := t.balance(newLoadBalancer(cluster), t.VIP(), pod.Ready())
	t.Steer(lb.vip, node)
	for _, damage := range []string{
		"nft flush ruleset",
		"nft list ruleset >/run/saved; nft flush ruleset; nft -f /run/saved",
		"nft flush set inet fairlead cluster4",
		"ipvsadm --clear",
		"ip route flush table local proto 214; ip -6 route flush table local proto 214",
		"ip link del kube-ipvs0",
		fmt.Sprintf("ipvsadm -e -t %s -r %s -m -w 0", lb.front(lab.IPv4), pod.AddrPort(lab.IPv4, lab.PodPort)),
	} {
		repairs := strings.Count(running[node].Log(), "repairing")
		t.shell(node.Host, damage)
		begun := time.Now()
		t.Eventually(func() error {
			if strings.Count(running[node].Log(), "repairing") == repairs {
				return fmt.Errorf("%q has gone unnoticed", damage)
			}
			_, v4 := dc.Client.Ask(lab.TCP, lb.front(lab.IPv4), lab.Within(silence))
			_, v6 := dc.Client.Ask(lab.TCP, lb.front(lab.IPv6), lab.Within(silence))
			return errors.Join(v4, v6)
		})
		t.Logf("%s: repaired after %s", damage, time.Since(begun).Round(100*time.Millisecond))
		t.settle()
	}
}
