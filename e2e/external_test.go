package e2e

import (
	"net/netip"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/fairlead-lb/fairlead/e2e/lab"
)

// exposed creates a Service with external IPs that the router sends to node1.
func (t test) exposed(lb balanced, endpoints ...lab.Endpoint) balanced {
	t.Helper()
	t.Steer(lb.vip, dc.Nodes[0])
	lb.Spec.ExternalIPs = []string{lb.vip.V4.String(), lb.vip.V6.String()}
	t.Service(lb.Service, endpoints...)
	t.settle()
	return lb
}

func TestExternalIPKeepsItsClientsAddresses(tt *testing.T) {
	t := begin(tt)
	near, far := t.twoPods()
	lb := t.exposed(balanced{newLoadBalancer(local), t.VIP()}, near.Ready())
	bridged := t.Pod(dc.Nodes[1])
	eachFamilyAndProtocol(func(family lab.Family, protocol lab.Protocol) {
		for _, client := range []*lab.Host{dc.Client, far.Host, bridged.Host} {
			t.seenAs(client, protocol, lb.front(family), client.Addr(family))
		}
		t.reaches(far.Node.Host, protocol, lb.front(family), near)
	})
}

func TestExternalIPReachesBackendsInTheHostNetwork(tt *testing.T) {
	t := begin(tt)
	node := dc.Nodes[0]
	near, far := t.HostPod(node), t.HostPod(dc.Nodes[2])
	lb := t.exposed(balanced{newLoadBalancer(cluster), t.VIP()}, near.Ready(), far.Ready())
	clients := []*lab.Host{dc.Client, node.Host, t.Pod(node).Host, t.Pod(dc.Nodes[1]).Host}
	eachFamilyAndProtocol(func(family lab.Family, protocol lab.Protocol) {
		for _, client := range clients {
			t.reaches(client, protocol, lb.front(family), near, far)
		}
	})
}

// Another Service's backend may be at the very address and port.
func TestExternalIPLeavesWhatIPVSSendsThere(tt *testing.T) {
	t := begin(tt)
	node := dc.Nodes[0]
	accepted := t.daemon(&lab.Node{Host: dc.Balancer}, lab.PodPort)
	t.Service(withExternalIPs(dc.Balancer.Addrs, lab.PodPort), t.Pod(dc.Nodes[2]).Ready())
	lb := t.steered(newLoadBalancer(cluster))
	for _, family := range lab.Families {
		slice := lab.NewSlice(lb.Service, family)
		slice.Endpoints = append(slice.Endpoints, endpointAt(dc.Balancer.Addr(family).String()))
		t.Must(dc.Cluster.WriteSlice(t.Context(), slice))
	}
	t.settle()
	for _, family := range lab.Families {
		t.fails(dc.Client, lab.TCP, lb.front(family), lab.ErrCut) // the daemon hangs up
		t.fails(node.Host, lab.TCP, lb.clusterIP(family), lab.ErrCut)
	}
	if n := accepted.Load(); n != 4 {
		t.Errorf("the backend got %d of 4 connections", n)
	}
}

// The router's "packet too big" is addressed to the external IP, which is not local.
func TestExternalIPCrossesASmallerMTU(tt *testing.T) {
	t := begin(tt)
	node := dc.Nodes[0]
	t.alter(dc.Router.Host, "ip link set client mtu 1280", "ip link set client mtu 1500")
	for policy, at := range map[corev1.ServiceExternalTrafficPolicy]*lab.Node{local: node, cluster: dc.Nodes[2]} {
		lb := t.exposed(balanced{newLoadBalancer(policy), t.VIP()}, t.Pod(at).Ready())
		t.shell(node.Host, "ip route flush cache; ip -6 route flush cache")
		for _, family := range lab.Families {
			conn, _ := t.open(dc.Client, lab.TCP, lb.front(family))
			if _, err := conn.Download(1 << 20); err != nil {
				t.Errorf("policy %s, %s: %v", policy, family, err)
			}
		}
	}
}

func TestExternalIPIsClosedOnlyWhileItIsAnnounced(tt *testing.T) {
	t := begin(tt)
	node := dc.Nodes[0]
	pod, client := t.Pod(dc.Nodes[2]), t.Pod(node)
	accepted := t.daemon(node, 22)
	lb := t.exposed(balanced{newLoadBalancer(cluster), t.VIP()}, pod.Ready())
	var conns []*lab.Conn
	eachFamilyAndProtocol(func(family lab.Family, protocol lab.Protocol) {
		for _, from := range []*lab.Host{dc.Client, client.Host, node.Host} {
			conn, _ := t.open(from, protocol, lb.front(family))
			conns = append(conns, conn)
		}
	})

	for _, step := range []struct {
		flags     []string
		otherPort error
	}{
		{[]string{"--advertise-external-ip"}, lab.ErrRefused},
		{nil, nil},
	} {
		t.startAgent(node, append(dc.Router.PeerFlags(), step.flags...))
		t.awaitAgents()
		t.settle()
		for _, conn := range conns {
			t.stillReaches(conn, pod)
		}
		for _, family := range lab.Families {
			t.reaches(dc.Client, lab.TCP, lb.front(family), pod)
			t.isLocal(node, lb.vip.Addr(family), step.otherPort != nil)
			if step.otherPort != nil {
				t.fails(dc.Client, lab.TCP, lb.vip.AddrPort(family, 22), step.otherPort)
			} else {
				t.unserved(dc.Client, lab.TCP, lb.vip.AddrPort(family, 22))
			}
		}
	}
	if n := accepted.Load(); n > 0 {
		t.Errorf("the host accepted %d connections", n)
	}
}

func (t test) isLocal(node *lab.Node, addr netip.Addr, want bool) {
	t.Helper()
	text := "local " + addr.String()
	if !want {
		text = "!" + text
	}
	t.shows(func() (string, error) { return node.Run("ip", "route", "get", addr.String()) }, text)
}

// The daemon has the Service's own port, so any moment between the rules and IPVS would show.
func TestHostStaysClosedWhileAnExternalIPComesAndGoes(tt *testing.T) {
	t := begin(tt)
	node := dc.Nodes[0]
	pod, accepted := t.Pod(node), t.daemon(node, lab.ServicePort)
	lb := t.exposed(balanced{newLoadBalancer(cluster), t.VIP()}, pod.Ready())
	var streams []*lab.Stream
	for _, family := range lab.Families {
		connects := dc.Client.Connects(lb.front(family), lab.Within(silence/25))
		streams = append(streams, lab.StartStream(t.Context(), connects))
	}
	t.shell(node.Host, "ipvsadm --clear")
	t.settle()
	t.remove(lb.Service)
	for _, stream := range streams {
		stream.Stop()
	}
	if n := accepted.Load(); n > 0 {
		t.Errorf("the host accepted %d connections on the external IP", n)
	}
}
