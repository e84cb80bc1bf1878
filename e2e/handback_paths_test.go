package e2e

import (
	"errors"
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/fairlead-lb/fairlead/e2e/lab"
	"github.com/fairlead-lb/fairlead/e2e/lab/manual"
	"github.com/fairlead-lb/fairlead/internal/status"
)

func TestHandBackCrossesRacksToEveryKindOfAddress(tt *testing.T) {
	t := newTest(tt)
	rack, err := dc.SecondRack()
	t.Must(err)
	owner, other := dc.Nodes[0], rack.Node
	for _, node := range append([]*lab.Node{other}, dc.Nodes...) {
		t.setKey(node, agentKey)
		t.startAgent(node, handBackFlags(node))
		t.Must(node.SetSysctl("net.ipv4.conf.all.rp_filter", "1"))
		t.Defer(func() error { return node.SetSysctl("net.ipv4.conf.all.rp_filter", "0") })
	}
	defer t.stopAgent(other)
	t.awaitAgents()

	for _, policy := range []corev1.ServiceExternalTrafficPolicy{local, cluster} {
		// The external IP is not advertised, so the nodes intercept its port.
		externalIP := t.VIP()
		service := newLoadBalancer(policy)
		service.Spec.ExternalIPs = []string{externalIP.V4.String(), externalIP.V6.String()}
		lb := t.balance(service, t.VIP(), t.Pod(owner).Ready(), t.Pod(other).Ready())
		for _, vip := range []lab.Addrs{lb.vip, externalIP} {
			for _, family := range lab.Families {
				t.Steer(vip, owner)
				conn, pod := t.open(dc.Client, lab.TCP, vip.AddrPort(family, lab.ServicePort))
				prefix := lab.Single(vip.Addr(family))
				t.Must(rack.Router.AddRoute(prefix, other.Addr(family)))
				t.Defer(func() error { return rack.Router.DeleteRoute(prefix) })
				t.Must(dc.Router.AddRoute(prefix, rack.InFirstRack.Addr(family)))
				if reply, err := conn.Download(1 << 20); err != nil || reply.Pod != pod {
					t.Errorf("policy %s, %s: got %+v, %v; want %s", policy, prefix, reply, err, pod)
				}
			}
		}
	}
	if pinned := t.handBackOn(other).HandedBack; pinned != 8 {
		t.Errorf("%s has handed back %d connections, want all 8", other.Name, pinned)
	}
}

func TestLongPinsAreShownAndEndWithTheirConnections(tt *testing.T) {
	t := beginSteered(tt)
	owner, other := dc.Nodes[0], dc.Nodes[1]
	held, lb := t.moved(2)
	t.keeps(held)
	name := "default/" + lb.Name
	for _, reply := range held.Replies() {
		if reply.Source.Addr() != dc.Client.Addr(lab.FamilyOf(reply.Source.Addr())) {
			t.Errorf("the pod sees %s", reply.Source)
		}
		ends := fmt.Sprint(reply.Source, " ", lb.front(lab.FamilyOf(reply.Source.Addr())))
		t.shows(fairlead(other, "explain", name), ends+" away node1")
		t.shows(fairlead(owner, "explain", name), ends+" home node1")
	}
	t.shows(scrape(other.Host, "/metrics"), "fairlead_hand_back_on 1", "!fairlead_hand_back_pinned_total 0")
	t.shows(fairlead(other, "status"), "Hand-back is on")

	// The owner's firewall is reloaded. The other node's next check of the pins in use restores them.
	t.shell(owner.Host, "nft delete table inet fairlead")
	t.keeps(held)
	t.shows(fairlead(owner, "explain", name), "home node1")

	t.Must(held.Close())
	for _, node := range []*lab.Node{owner, other} {
		t.shows(fairlead(node, "explain", name), "!PINNED")
	}
}

func TestSYNEndsAPin(tt *testing.T) {
	const port = 20014
	t := beginSteered(tt)
	first, second := t.Pod(dc.Nodes[0]), t.Pod(dc.Nodes[1])
	lb := t.balance(newLoadBalancer(local), t.VIP(), first.Ready(), second.Ready())
	t.daemon(first.Node, lab.ServicePort)
	for _, family := range lab.Families {
		t.Steer(lb.vip, first.Node)
		conn, err := dc.Client.Open(lab.TCP, lb.front(family), lab.FromPort(port))
		t.Must(err)
		t.Steer(lb.vip, second.Node)
		t.stillReaches(conn, first)
		t.Must(conn.Reset())

		// Both pins are still there, and would each take one of these connections.
		conn, err = dc.Client.Open(lab.TCP, lb.front(family), lab.FromPort(port), lab.Within(2*silence))
		t.Must(err)
		t.stillReaches(conn, second)
		t.Must(conn.Reset())
		conn, err = dc.Client.Open(lab.TCP, first.Node.AddrPort(family, lab.ServicePort), lab.FromPort(port))
		t.Must(err)
		if err := conn.Finish(); err != nil {
			t.Errorf("the node's own daemon, in %s: %v", family, err)
		}
	}
}

func TestOwnerRefusesAPinWhoseKeyIsTaken(tt *testing.T) {
	const port = 20015
	t := beginSteered(tt)
	owner, other := dc.Nodes[0], dc.Nodes[1]
	before := t.handBackOn(other)
	var conns []*lab.Conn
	var pods []*lab.Pod
	for range 2 {
		pod := t.Pod(owner)
		lb := t.steered(newLoadBalancer(local), pod.Ready(), t.Pod(other).Ready())
		conn, _ := t.open(dc.Client, lab.TCP, lb.front(lab.IPv4), lab.FromPort(port))
		t.Steer(lb.vip, other)
		conns = append(conns, conn)
		pods = append(pods, pod)
	}
	t.stillReaches(conns[0], pods[0])
	if reply, err := conns[1].Ask(); !errors.Is(err, lab.ErrCut) {
		t.Errorf("the second connection from that port got %+v, %v; want a reset", reply, err)
	}
	t.stillReaches(conns[0], pods[0])
	t.awaitHandBack(other, "that one was refused", func(s status.HandBack) bool {
		return s.Unpinnable == before.Unpinnable+1
	})
}

func TestPacketTooBigFindsTheOwner(tt *testing.T) {
	for _, handBack := range []bool{true, false} {
		tt.Run(fmt.Sprint("hand-back=", handBack), func(tt *testing.T) {
			t := beginSteered(tt)
			owner, other := dc.Nodes[0], dc.Nodes[1]
			patience := lab.Within(10 * silence)
			if !handBack {
				t.setKey(other, "")
				t.stopAgent(other)
				t.startAgent(other, handBackFlags(other))
				t.awaitAgents()
				patience = lab.Within(2 * silence)
			}
			guidesRules := manual.Root("..").Commands(tt, "docs/hand-back.md", "## Firewall rules")[0]
			t.alter(other.Host, "nft 'table inet filter { chain input { type filter hook input priority 0; }; "+
				"chain forward { type filter hook forward priority 0; policy drop; }; }'\n"+
				guidesRules, "nft delete table inet filter")
			// Only the router knows, so the client offers a full-sized segment.
			t.alter(dc.Router.Host, "ip link set client mtu 1280", "ip link set client mtu 1500")
			podOn := map[corev1.ServiceExternalTrafficPolicy]*lab.Node{local: owner, cluster: dc.Nodes[2]}
			for policy, at := range podOn {
				lb := t.steered(newLoadBalancer(policy), t.Pod(at).Ready())
				t.misdirectICMP(lb.vip, other)
				t.shell(owner.Host, "ip route flush cache; ip -6 route flush cache")
				for _, family := range lab.Families {
					conn, _ := t.open(dc.Client, lab.TCP, lb.front(family), patience)
					if _, err := conn.Download(1 << 20); (err == nil) != handBack {
						t.Errorf("policy %s, %s: the download ended with: %v", policy, family, err)
					}
				}
			}
		})
	}
}

// misdirectICMP has the router send a VIP's ICMP to a node, as one does that hashes it apart from the connection.
func (t test) misdirectICMP(vip lab.Addrs, node *lab.Node) {
	const commands = `ip -4 route %[1]s %[2]s via %[3]s table 7; ip -4 rule %[1]s to %[2]s ipproto icmp table 7
		ip -6 route %[1]s %[4]s via %[5]s table 7; ip -6 rule %[1]s to %[4]s ipproto ipv6-icmp table 7`
	t.alter(dc.Router.Host,
		fmt.Sprintf(commands, "add", vip.V4, node.V4, vip.V6, node.V6),
		fmt.Sprintf(commands, "del", vip.V4, node.V4, vip.V6, node.V6))
}
