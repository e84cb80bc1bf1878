package e2e

import (
	"fmt"
	"net/netip"
	"strings"
	"testing"

	"github.com/vishvananda/netlink"
	corev1 "k8s.io/api/core/v1"

	"github.com/fairlead-lb/fairlead/e2e/lab"
	"github.com/fairlead-lb/fairlead/e2e/lab/labtest"
)

// The daemon has the Service's own port too, so any moment between the route and IPVS would show.
func TestHostStaysClosedWhileAServiceComesAndGoes(tt *testing.T) {
	t := begin(tt)
	node := dc.Nodes[0]
	pod, vip, accepted := t.Pod(node), t.VIP(), t.daemon(node, lab.ServicePort)
	t.Steer(vip, node)
	var streams []*lab.Stream
	for _, family := range lab.Families {
		stream := lab.StartStream(t.Context(),
			dc.Client.Connects(vip.AddrPort(family, lab.ServicePort), lab.Within(silence/25)))
		streams = append(streams, stream)
	}
	for range 3 {
		t.remove(t.balance(newLoadBalancer(local), vip, pod.Ready()).Service)
	}
	for _, stream := range streams {
		stream.Stop()
	}
	if n := accepted.Load(); n > 0 {
		t.Errorf("the host accepted %d connections on the VIP", n)
	}
	_, _ = dc.Client.Ask(lab.TCP, node.AddrPort(lab.IPv4, lab.ServicePort)) // the daemon hangs up
	if accepted.Load() == 0 {
		t.Error("the daemon does not count connections to the node's own address")
	}
}

func TestSparePortIsClosed(tt *testing.T) {
	t := begin(tt)
	client, far := t.twoPods()
	lb := t.steered(internalLocal(local), far.Ready())
	eachFamilyAndProtocol(func(family lab.Family, protocol lab.Protocol) {
		spare := lab.ClusterIPs(lb.Service).AddrPort(family, lab.ServicePort^0x8000)
		_, err := client.Node.VirtualServer(protocol, spare)
		t.Must(err)
		t.fails(client.Host, protocol, spare, lab.ErrRefused)
		t.fails(client.Node.Host, protocol, spare, lab.ErrRefused)
	})
}

func TestClusterAddressesAreNeverTaken(tt *testing.T) {
	t := begin(tt, "--advertise-external-ip")
	node1, node2 := dc.Nodes[0], dc.Nodes[1]
	pod, daemon, api := t.Pod(dc.Nodes[2]), t.HostPod(node2), netip.MustParseAddr("192.0.2.1")
	service := newLoadBalancer(cluster)
	service.Spec.Ports = append(service.Spec.Ports,
		portNamed("api", lab.TCP, 6443, lab.PodPort),
		portNamed("bgp", lab.TCP, 179, lab.PodPort),
	)
	service.Spec.ExternalIPs = []string{api.String(), dc.Router.V4.String()}
	lb := t.balance(service, node2.Addrs, pod.Ready())
	t.event(lb, "AddressRefused", "belongs to the API server")
	t.event(lb, "AddressRefused", "belongs to a BGP peer")

	for _, family := range lab.Families {
		for _, client := range []*lab.Host{dc.Client, node1.Host} {
			t.reaches(client, lab.TCP, lb.front(family), pod)
			t.reaches(client, lab.TCP, node2.AddrPort(family, lab.PodPort), daemon)
		}
		if _, err := node1.VirtualServer(lab.TCP, lb.front(family)); err == nil {
			t.Errorf("node1 serves %s", lb.front(family))
		}
	}
	t.routed(node2.Addrs)
	t.routedIn(api)
	if response, err := node1.Get(netip.AddrPortFrom(api, 6443), "/"); err != nil || response.Status != 400 {
		t.Errorf("the API server's address gave %+v, %v", response, err)
	}
	t.routed(t.balance(newLoadBalancer(cluster), t.VIP(), pod.Ready()).vip, dc.Nodes...) // the API and BGP still work
}

func TestRightfulOwnerKeepsAnAddress(tt *testing.T) {
	t := begin(tt)
	owner, rogue := t.twoPods()
	// The thief is the older, so only the kind of claim can decide.
	thief := t.Service(dc.NewService(corev1.ServiceTypeClusterIP, lab.Protocols...), rogue.Ready())
	dns := t.steered(newLoadBalancer(cluster), owner.Ready())
	t.update(thief, func(s *corev1.Service) {
		s.Spec.ExternalIPs = append([]string{dns.vip.V4.String()}, dns.Spec.ClusterIPs...)
	})
	eachFamilyAndProtocol(func(family lab.Family, protocol lab.Protocol) {
		t.reaches(dc.Nodes[1].Host, protocol, dns.clusterIP(family), owner)
	})
	t.reaches(dc.Client, lab.TCP, dns.front(lab.IPv4), owner)
	t.event(thief, "PortConflict", "is the ClusterIP of Service default/"+dns.Name)
	t.remove(thief)
	t.reaches(dc.Nodes[1].Host, lab.UDP, dns.clusterIP(lab.IPv4), owner)
}

func TestHostPortAndServiceShareAPort(tt *testing.T) {
	t := begin(tt)
	node := dc.Nodes[0]
	backend, hosted, client := t.Pod(node), t.Pod(node), t.Pod(node)
	// As the CNI's portmap plugin writes it: for every local address.
	rule := fmt.Sprintf("fib daddr type local tcp dport 80 dnat ip to %s; "+
		"fib daddr type local tcp dport 80 dnat ip6 to %s;",
		hosted.AddrPort(lab.IPv4, lab.PodPort), hosted.AddrPort(lab.IPv6, lab.PodPort))
	portmap := fmt.Sprintf("nft 'table inet portmap { "+
		"chain pre { type nat hook prerouting priority -100; %s }; "+
		"chain out { type nat hook output priority -100; %[1]s }; }'", rule)
	t.alter(node.Host, portmap, "nft delete table inet portmap")
	lb := t.steered(newLoadBalancer(local), backend.Ready())
	for _, family := range lab.Families {
		for _, from := range []*lab.Host{dc.Client, client.Host, node.Host} {
			t.reaches(from, lab.TCP, lb.front(family), backend)
			t.reaches(from, lab.TCP, node.AddrPort(family, lab.ServicePort), hosted)
		}
		t.reaches(client.Host, lab.TCP, lb.clusterIP(family), backend)
	}
}

func TestVIPInsideTheSubnetStaysSilent(tt *testing.T) {
	t := begin(tt)
	node, neighbour := dc.Nodes[0], t.Pod(dc.Nodes[0])
	vip := lab.Addrs{V4: netip.MustParseAddr("10.0.1.200"), V6: netip.MustParseAddr("fd00:1::200")}
	lb := t.balance(newLoadBalancer(local), vip, neighbour.Ready())
	t.routed(vip, node)
	// The node must now ask for the router, with a packet from the VIP in hand.
	t.shell(node.Host, "ip neigh flush dev eth0")
	for _, family := range lab.Families {
		t.reaches(dc.Client, lab.TCP, lb.front(family), neighbour)
		t.fails(dc.Client, lab.TCP, vip.AddrPort(family, 22), lab.ErrRefused)
	}
	t.setEndpoints(lb.Service) // without the route, the router asks on the link
	t.routed(vip)
	for _, family := range lab.Families {
		t.fails(dc.Client, lab.TCP, lb.front(family), lab.ErrTimeout)
	}
	known, err := dc.Router.Netlink.NeighList(0, netlink.FAMILY_ALL)
	t.Must(err)
	asked := 0
	for _, entry := range known {
		if entry.IP.Equal(vip.V4.AsSlice()) || entry.IP.Equal(vip.V6.AsSlice()) {
			asked++
			if len(entry.HardwareAddr) > 0 {
				t.Errorf("the router has learnt %s", &entry)
			}
		}
	}
	if asked != len(lab.Families) {
		t.Errorf("the router asked for %d of the VIP's addresses", asked)
	}
}

func TestNodePortsFollowTheNodesAddresses(tt *testing.T) {
	t := begin(tt)
	node := dc.Nodes[2]
	pod := t.Pod(node)
	lb := t.balance(newLoadBalancer(local), t.VIP(), pod.Ready())
	agent, next := running[node], lab.Addrs{V4: netip.MustParseAddr("10.0.1.23"), V6: netip.MustParseAddr("fd00:1::23")}
	addrs := func(verb string, at lab.Addrs) string {
		return fmt.Sprintf("ip addr %s %s/24 dev eth0; ip addr %[1]s %[3]s/64 dev eth0;", verb, at.V4, at.V6)
	}
	serves := func(at lab.Addrs) {
		t.Helper()
		for _, family := range lab.Families {
			t.Eventually(dc.Client.Connects(at.AddrPort(family, lab.NodePort(lb.Service, lab.TCP))))
			t.answers(at.AddrPort(family, lb.healthPort()), "/", 200)
			t.Eventually(node.Connects(lb.clusterIP(family), lab.Within(silence)))
		}
	}
	session := fmt.Sprintf("protocol bgp moved { local %s as %d; neighbor %s as %d; passive on; "+
		"ipv4 { import all; export none; }; ipv6 { import all; export none; }; }",
		dc.Router.V4, lab.RouterASN, next.V4, lab.NodeASN)
	t.Must(dc.Router.Configure(lab.RouterConfig{Extra: session}))
	t.Defer(func() error { return dc.Router.Configure(lab.RouterConfig{}) })

	t.Must(node.SetSysctl("net.ipv4.conf.eth0.promote_secondaries", "1"))
	t.shell(node.Host, addrs("add", next))
	serves(next)
	serves(node.Addrs)
	t.alter(node.Host, addrs("del", node.Addrs), addrs("add", node.Addrs)+addrs("del", next))
	serves(next)
	// The old session died with its address, and the router would notice only by its hold timer.
	_, err := dc.Router.Command("restart " + node.Name)
	t.Must(err)
	for _, family := range lab.Families {
		t.Must(dc.Router.WaitRoutes(labtest.Patience, lb.vip.Addr(family), next.Addr(family).String()))
		t.reaches(dc.Client, lab.TCP, lb.front(family), pod)
	}
	t.setEndpoints(lb.Service) // the watches have moved too
	t.routed(lb.vip)
	if table := t.shell(node.Host, "ipvsadm -Ln"); agent.Exited() || strings.Contains(table, node.V4.String()+":") {
		t.Errorf("the agent has exited, or the old address is left in:\n%s", table)
	}
	t.Cleanup(func() { t.stopAgent(node) }) // a new one is quicker than waiting for this one to move back
}
