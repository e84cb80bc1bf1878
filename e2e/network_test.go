package e2e

import (
	"errors"
	"fmt"
	"net/netip"
	"strings"
	"testing"

	"github.com/vishvananda/netlink"
	corev1 "k8s.io/api/core/v1"

	"github.com/fairlead-lb/fairlead/e2e/lab"
)

func TestDownloadCrossesASmallerMTU(tt *testing.T) {
	t := begin(tt)
	node := dc.Nodes[0]
	// Only the router knows, so the client offers a full-sized segment.
	t.alter(dc.Router.Host, "ip link set client mtu 1280", "ip link set client mtu 1500")
	for policy, at := range map[corev1.ServiceExternalTrafficPolicy]*lab.Node{local: node, cluster: dc.Nodes[2]} {
		lb := t.steered(newLoadBalancer(policy))
		for _, viaNodePort := range []bool{false, true} {
			t.setEndpoints(lb.Service, t.Pod(at).Ready()) // a new pod has learnt no MTU
			t.shell(node.Host, "ip route flush cache; ip -6 route flush cache")
			for _, family := range lab.Families {
				to := lb.front(family)
				if viaNodePort {
					to = lb.nodePort(node, family, lab.TCP)
				}
				conn, _ := t.open(dc.Client, lab.TCP, to)
				if _, err := conn.Download(1 << 20); err != nil {
					t.Errorf("policy %s, %s: %v", policy, to, err)
				}
			}
		}
	}
}

// withoutStall asserts that the client never has to send a SYN twice.
func (t test) withoutStall(client *lab.Host, do func()) {
	t.Helper()
	before, err := client.SynRetransmits()
	t.Must(err)
	do()
	after, err := client.SynRetransmits()
	t.Must(err)
	if after > before {
		t.Errorf("%s had to send %d SYNs again", client.Name, after-before)
	}
}

func TestPodsJoinedByVXLAN(tt *testing.T) {
	t := begin(tt)
	client, far := t.twoPods()
	for _, pair := range [][2]*lab.Node{{client.Node, far.Node}, {far.Node, client.Node}} {
		here, there := pair[0], pair[1]
		script := fmt.Sprintf("ip link add overlay up type vxlan id 1 dstport 4789 local %s remote %s;",
			here.V4, there.V4)
		for _, family := range lab.Families {
			// As flannel does: the tunnel has the first address of the node's pods.
			pods := there.PodCIDR(family)
			script += fmt.Sprintf("ip addr add %s dev overlay; ip route add %s dev overlay;",
				lab.Single(here.PodCIDR(family).Addr().Next()), lab.Single(pods.Addr().Next()))
			target := client
			if there == far.Node {
				target = far
			}
			script += fmt.Sprintf("ip route add %s via %s dev overlay;", target.Addr(family), pods.Addr().Next())
		}
		t.alter(here.Host, script, "ip link del overlay")
	}
	node := client.Node
	lb := t.steered(newLoadBalancer(cluster), far.Ready())
	for _, family := range lab.Families {
		t.Eventually(node.Connects(far.AddrPort(family, lab.PodPort))) // the tunnel is up
		for _, from := range []*lab.Host{node.Host, client.Host, dc.Client} {
			t.withoutStall(from, func() { t.reaches(from, lab.TCP, lb.front(family), far) })
		}
		t.withoutStall(node.Host, func() {
			t.seenAs(node.Host, lab.TCP, lb.clusterIP(family), node.PodCIDR(family).Addr().Next())
		})
		t.seenAs(client.Host, lab.UDP, lb.clusterIP(family), client.Addr(family))
	}
	flows, err := node.Netlink.ConntrackTableList(netlink.ConntrackTable, netlink.FAMILY_V4)
	t.Must(err)
	outer := 0
	for _, flow := range flows {
		if flow.Forward.DstPort == 4789 {
			outer++
			if flow.Forward.SrcPort != flow.Reverse.DstPort || !flow.Forward.SrcIP.Equal(flow.Reverse.DstIP) {
				t.Errorf("an outer packet was translated: %s", flow)
			}
		}
	}
	if outer == 0 {
		t.Error("nothing went through the tunnel")
	}
}

func TestStrictReversePathFilter(tt *testing.T) {
	t := begin(tt)
	for _, node := range dc.Nodes {
		t.Must(node.SetSysctl("net.ipv4.conf.all.rp_filter", "1"))
		t.Defer(func() error { return node.SetSysctl("net.ipv4.conf.all.rp_filter", "0") })
	}
	for i, policy := range []corev1.ServiceExternalTrafficPolicy{local, cluster} {
		t.checkAllPaths(dc.Nodes[i], policy, func(do func(lab.Family, lab.Protocol)) { do(lab.IPv4, lab.TCP) })
	}
}

func TestForwardDropIsWarnedOf(tt *testing.T) {
	t := begin(tt)
	node := dc.Nodes[0]
	pod := t.Pod(node)
	lb := t.steered(newLoadBalancer(local), pod.Ready())
	t.alter(node.Host,
		"nft 'table ip firewall { chain FORWARD { type filter hook forward priority 0; policy drop; }; }'",
		"nft delete table ip firewall")
	t.fails(dc.Client, lab.TCP, lb.front(lab.IPv4), lab.ErrTimeout)
	t.stopAgent(node)
	t = begin(tt)
	t.logged(running[node].Agent, "chain FORWARD of table ip firewall")

	// The remedy that the warning names is enough.
	const remedy = "ct state established,related accept"
	t.logged(running[node].Agent, remedy)
	t.shell(node.Host, "nft add rule ip firewall FORWARD "+remedy)
	t.reaches(dc.Client, lab.TCP, lb.front(lab.IPv4), pod)
	t.reaches(t.Pod(node).Host, lab.UDP, lb.clusterIP(lab.IPv4), pod)
}

func TestMasqueradingAvoidsTheNodePorts(tt *testing.T) {
	t := begin(tt)
	node, far := dc.Nodes[0], t.Pod(dc.Nodes[2])
	service := newLoadBalancer(cluster)
	for port := range uint16(30) {
		p := portNamed(fmt.Sprint("p", port), lab.TCP, 1000+port, lab.PodPort)
		p.NodePort = int32(30030 + port)
		service.Spec.Ports = append(service.Spec.Ports, p)
	}
	lb := t.steered(service, far.Ready())
	// Were the whole range used, one port in 23 would be a NodePort; were ports kept, all of these.
	for i := range uint16(300) {
		to := node.AddrPort(lab.Families[i%2], 30030+i/10)
		if i%3 == 0 {
			to = netip.AddrPortFrom(lb.vip.Addr(lab.Families[i%2]), 1000+i/10)
		}
		reply, err := dc.Client.Ask(lab.TCP, to, lab.FromPort(30030+i))
		if port := reply.Source.Port(); err != nil || 30000 <= port && port <= 32767 {
			t.Fatalf("%s got %+v, %v", to, reply, err)
		}
	}
}

// It reads the timers, and then shows that they are the ones that count. "make soak" does the waiting.
func TestIdleConnectionOutlastsTheFirstKeepalive(tt *testing.T) {
	const keepalive = 7200
	t := begin(tt)
	node, far := dc.Nodes[0], t.Pod(dc.Nodes[2])
	lb := t.steered(newLoadBalancer(cluster), far.Ready())
	pooled, _ := t.open(dc.Client, lab.TCP, lb.front(lab.IPv4))
	entry := func(conn *lab.Conn) []string {
		return strings.Fields(t.shell(node.Host, fmt.Sprintf("grep ' %04X %X ' /proc/net/ip_vs_conn || true",
			conn.LocalAddr().Port(), lb.vip.V4.As4())))
	}
	var left uint32
	if _, err := fmt.Sscan(entry(pooled)[8], &left); err != nil || left <= keepalive {
		t.Errorf("IPVS has %v, %v", entry(pooled), err)
	}
	flows, err := node.Netlink.ConntrackTableList(netlink.ConntrackTable, netlink.FAMILY_V4)
	t.Must(err)
	left = 0
	for _, flow := range flows {
		if flow.Forward.SrcPort == pooled.LocalAddr().Port() && flow.Forward.DstIP.Equal(lb.vip.V4.AsSlice()) {
			left = flow.TimeOut
		}
	}
	if left <= keepalive {
		t.Errorf("conntrack keeps it for %d s", left)
	}

	t.alter(node.Host, "ipvsadm --set 1 0 0", "ipvsadm --set 10800 0 0")
	control, _ := t.open(dc.Client, lab.TCP, lb.front(lab.IPv4), lab.Within(2*silence))
	t.Eventually(func() error {
		if found := entry(control); len(found) > 0 {
			return fmt.Errorf("IPVS still has %v", found)
		}
		return nil
	})
	if _, err := control.Ask(); err == nil {
		t.Error("a connection outlived its IPVS timeout, so the timers prove nothing")
	}
	t.stillReaches(pooled, far)
}

// This is a limit that docs/limits.md states. IPVS finds a reply's connection by the client and the pod alone.
func TestOnePortToOnePodThroughTwoVIPsCollides(tt *testing.T) {
	t := begin(tt)
	pod := t.Pod(dc.Nodes[0])
	kept := t.steered(newLoadBalancer(local), pod.Ready())
	masqueraded := t.steered(newLoadBalancer(cluster), pod.Ready())
	older, _ := t.open(dc.Client, lab.TCP, kept.front(lab.IPv4))
	_, err := dc.Client.Ask(lab.TCP, masqueraded.front(lab.IPv4), lab.FromPort(older.LocalAddr().Port()))
	t.Must(err)
	if _, err := older.Ask(); !errors.Is(err, lab.ErrTimeout) {
		t.Errorf("the older connection got %v, want it to stall", err)
	}
}
