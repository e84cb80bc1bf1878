package e2e

import (
	"encoding/json"
	"fmt"
	"net/netip"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fairlead-lb/fairlead/e2e/lab"
)

// withExternalIPs returns a Service that has one port, in all three protocols, at the addresses.
func withExternalIPs(at lab.Addrs, port uint16) *corev1.Service {
	service := dc.NewService(corev1.ServiceTypeClusterIP, lab.Protocols...)
	service.Spec.ExternalIPs = []string{at.V4.String(), at.V6.String()}
	for i := range service.Spec.Ports {
		service.Spec.Ports[i].Port = int32(port)
	}
	return service
}

// listOnNode adds addresses to a Node's status until the test ends, and gives them to no link.
func (t test) listOnNode(node *lab.Node, addrs lab.Addrs) {
	t.Helper()
	object, err := dc.Cluster.Core.Nodes().Get(t.Context(), node.Name, metav1.GetOptions{})
	t.Must(err)
	patch := func(list []corev1.NodeAddress) string {
		text, err := json.Marshal(list)
		t.Must(err)
		return fmt.Sprintf(`{"status": {"addresses": %s}}`, text)
	}
	more := slices.Concat(object.Status.Addresses, []corev1.NodeAddress{
		{Type: corev1.NodeExternalIP, Address: addrs.V4.String()},
		{Type: corev1.NodeExternalIP, Address: addrs.V6.String()},
	})
	t.patchNode(node, patch(more), patch(object.Status.Addresses), "status")
	t.settle()
	t.settle() // Nodes have a watch of their own, which the barrier does not pass through
}

func (t test) externalIPTakesOnlyItsPort() {
	const discard = 9
	node := dc.Nodes[0]
	pod, client := t.Pod(dc.Nodes[2]), t.Pod(node)
	web, err := dc.Client.Listen(lab.TCP, netip.AddrPortFrom(netip.IPv6Unspecified(), 8443))
	t.Must(err)
	t.Defer(web.Close)
	t.Service(withExternalIPs(dc.Client.Addrs, discard), pod.Ready())
	other := t.steered(newLoadBalancer(local), client.Ready())

	eachFamilyAndProtocol(func(family lab.Family, protocol lab.Protocol) {
		t.reaches(node.Host, protocol, dc.Client.AddrPort(family, discard), pod)
		t.reaches(client.Host, protocol, dc.Client.AddrPort(family, discard), pod)
		t.reaches(dc.Client, protocol, other.front(family), client)
	})
	for _, family := range lab.Families {
		for _, from := range []*lab.Host{node.Host, client.Host} {
			conn, err := from.Dial(lab.TCP, dc.Client.AddrPort(family, 8443))
			t.Must(err)
			t.Must(conn.Close())
		}
		response, err := dc.Client.Get(node.AddrPort(family, other.healthPort()), "/")
		if err != nil || response.Status != 200 {
			t.Errorf("a probe from that address got %+v, %v", response, err)
		}
	}
}

func (t test) externalIPLeavesTheNodesPorts() {
	node := dc.Nodes[0]
	thief := t.Pod(dc.Nodes[2])
	other := t.steered(newLoadBalancer(local), t.Pod(node).Ready())
	sshd, err := node.Listen(lab.TCP, netip.AddrPortFrom(netip.IPv6Unspecified(), 22))
	t.Must(err)
	t.Defer(sshd.Close)
	service := withExternalIPs(node.Addrs, 81)
	for _, port := range []uint16{22, 10256, other.healthPort()} {
		service.Spec.Ports = append(service.Spec.Ports, portNamed(fmt.Sprint("p", port), lab.TCP, port, lab.PodPort))
	}
	t.Service(service, thief.Ready())
	t.settle()

	for _, family := range lab.Families {
		t.reaches(dc.Client, lab.TCP, node.AddrPort(family, 81), thief)
		t.unserved(dc.Client, lab.TCP, node.AddrPort(family, 22))
		for port, path := range map[uint16]string{10256: "/livez", other.healthPort(): "/"} {
			response, err := dc.Client.Get(node.AddrPort(family, port), path, lab.Within(10*silence))
			if err != nil || response.Status != 200 {
				t.Errorf("port %d gave %+v, %v", port, response, err)
			}
		}
	}
	if *kubeProxyMode == "" {
		t.event(service, "AddressRefused", ":22/tcp is one of the --refused-ports")
		t.event(service, "AddressRefused", ":10256/tcp is where Fairlead listens")
		t.event(service, "AddressRefused", "is the health check port of Service default/"+other.Name)
	}
}

func (t test) addressThatOnlyANodeLists() {
	node := dc.Nodes[0]
	pod, client, listed := t.Pod(dc.Nodes[2]), t.Pod(dc.Nodes[1]), t.VIP()
	t.Steer(listed, node)
	t.Service(withExternalIPs(listed, lab.ServicePort), pod.Ready())
	t.listOnNode(node, listed)
	eachFamilyAndProtocol(func(family lab.Family, protocol lab.Protocol) {
		for _, from := range []*lab.Host{dc.Client, node.Host, client.Host} {
			t.reaches(from, protocol, listed.AddrPort(family, lab.ServicePort), pod)
		}
	})
}

func (t test) clusterIPThatANodeLists() {
	pod, client := t.twoPods()
	service := t.Service(dc.NewService(corev1.ServiceTypeClusterIP, lab.TCP), pod.Ready())
	t.listOnNode(dc.Nodes[1], lab.ClusterIPs(service))
	for _, family := range lab.Families {
		for _, from := range []*lab.Host{client.Host, dc.Nodes[1].Host} {
			t.reaches(from, lab.TCP, lab.ClusterIPs(service).AddrPort(family, lab.ServicePort), pod)
		}
	}
}

func (t test) probeReachesHostNetworkPod() {
	node := dc.Nodes[1]
	starting, other := t.HostPod(node), t.Pod(dc.Nodes[2])
	service := t.Service(withExternalIPs(node.Addrs, lab.PodPort), starting.NotReady())
	t.settle()
	eachFamilyAndProtocol(func(family lab.Family, protocol lab.Protocol) {
		t.reaches(node.Host, protocol, node.AddrPort(family, lab.PodPort), starting)
	})

	// Another pod must not answer in its place, and clients still go by readiness.
	t.setEndpoints(service, starting.NotReady(), other.Ready())
	eachFamilyAndProtocol(func(family lab.Family, protocol lab.Protocol) {
		t.reaches(node.Host, protocol, node.AddrPort(family, lab.PodPort), starting)
		t.reaches(dc.Client, protocol, node.AddrPort(family, lab.PodPort), other)
	})
}

func (t test) nodePortRangesOfOneFamily() {
	node, pod := dc.Nodes[0], t.Pod(dc.Nodes[2])
	t.restartProxy(node, "--nodeport-addresses="+lab.Single(node.V4).String())
	lb := t.steered(newLoadBalancer(cluster), pod.Ready())
	for _, family := range lab.Families {
		t.reaches(dc.Client, lab.TCP, lb.nodePort(node, family, lab.TCP), pod)
	}
}

func (t test) floatingVIPIsNoSource() {
	node, pod := dc.Nodes[0], t.Pod(dc.Nodes[2])
	// It shares more bits with the pods' addresses than the node's own does, so the kernel prefers it.
	floating := netip.MustParseAddr("fd00:244:ff::200")
	addr := fmt.Sprintf("%s/128 dev eth0", floating)
	t.alter(node.Host, "ip addr add "+addr, "ip addr del "+addr)
	t.Must(dc.Router.AddRoute(lab.Single(floating), node.V6))
	t.Defer(func() error { return dc.Router.DeleteRoute(lab.Single(floating)) })
	other := t.steered(newLoadBalancer(cluster), pod.Ready())
	nodePort := other.nodePort(node, lab.IPv6, lab.TCP)
	t.seenAs(dc.Client, lab.TCP, nodePort, floating)

	lb := t.balance(newLoadBalancer(cluster), lab.Addrs{V4: t.VIP().V4, V6: floating}, pod.Ready())
	for _, protocol := range lab.Protocols {
		t.reaches(dc.Client, protocol, other.nodePort(node, lab.IPv6, protocol), pod)
		t.reaches(dc.Client, protocol, lb.front(lab.IPv6), pod)
	}
}

func (t test) hairpinWithoutNodeName() {
	for _, node := range dc.Nodes[:2] {
		pod := t.Pod(node)
		service := t.Service(dc.NewService(corev1.ServiceTypeClusterIP, lab.Protocols...))
		for _, family := range lab.Families {
			slice := lab.NewSlice(service, family, pod.Ready())
			slice.Endpoints[0].NodeName = nil
			t.Must(dc.Cluster.WriteSlice(t.Context(), slice))
		}
		t.settle()
		eachFamilyAndProtocol(func(family lab.Family, protocol lab.Protocol) {
			t.reaches(pod.Host, protocol, lab.ClusterIPs(service).AddrPort(family, lab.ServicePort), pod)
		})
	}
}
