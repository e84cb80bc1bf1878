package e2e

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/fairlead-lb/fairlead/e2e/lab"
	"github.com/fairlead-lb/fairlead/e2e/lab/labtest"
)

func TestLocalVIPFollowsItsEndpoints(tt *testing.T) {
	t := begin(tt)
	node1, node2, node3 := dc.Nodes[0], dc.Nodes[1], dc.Nodes[2]
	a, b, c := t.Pod(node1), t.Pod(node2), t.Pod(node3)
	lb := t.balance(newLoadBalancer(local), t.VIP(), a.Ready())
	expect := func(pods ...*lab.Pod) {
		t.Helper()
		var nodes []*lab.Node
		for _, pod := range pods {
			nodes = append(nodes, pod.Node)
		}
		t.routed(lb.vip, nodes...)
		for _, family := range lab.Families {
			t.reaches(dc.Client, lab.TCP, lb.front(family), pods...)
		}
	}
	expect(a)

	t.setEndpoints(lb.Service, a.Ready(), b.Ready())
	expect(a, b)
	t.setEndpoints(lb.Service, a.Terminating(), b.NotReady(), c.Ready())
	expect(c)
	t.setEndpoints(lb.Service, a.Terminating()) // the last one keeps its route
	expect(a)
	t.setEndpoints(lb.Service)
	expect()

	t.setEndpoints(lb.Service, b.Ready())
	expect(b)
	t.update(lb.Service, func(s *corev1.Service) { s.Spec.ExternalTrafficPolicy = cluster })
	t.routed(lb.vip, dc.Nodes...)
	t.reaches(dc.Client, lab.TCP, lb.front(lab.IPv6), b)
	t.setEndpoints(lb.Service)
	expect()
}

func TestSharedVIPOutlivesEitherService(tt *testing.T) {
	t := begin(tt)
	node1, node2 := dc.Nodes[0], dc.Nodes[1]
	a, b := t.Pod(node1), t.Pod(node2)
	for gone := range 2 {
		vip, other := t.VIP(), newLoadBalancer(local)
		for i := range other.Spec.Ports {
			other.Spec.Ports[i].Port = 443
		}
		sharers := []balanced{
			t.balance(newLoadBalancer(local), vip, a.Ready(), b.Ready()),
			t.balance(other, vip, a.Ready()),
		}
		t.routed(vip, node1) // the only node that can serve both

		t.setEndpoints(sharers[0].Service, b.Ready())
		t.routed(vip, node1, node2)
		t.event(other, "SharedAddressSplit", vip.V4.String())

		t.remove(sharers[gone].Service)
		left, pod := sharers[1-gone], []*lab.Pod{a, b}[gone]
		t.routed(vip, pod.Node)
		for _, family := range lab.Families {
			t.reaches(dc.Client, lab.TCP, left.front(family), pod)
			t.fails(dc.Client, lab.TCP, sharers[gone].front(family), lab.ErrRefused)
		}
		t.remove(left.Service)
		t.routed(vip)
	}
}

func TestNodeStateWithdrawsEverything(tt *testing.T) {
	t := begin(tt)
	lb := t.balance(newLoadBalancer(cluster), t.VIP(), t.Pod(dc.Nodes[0]).Ready())
	t.routed(lb.vip, dc.Nodes...)

	const label = `{"metadata": {"labels": {"node.kubernetes.io/exclude-from-external-load-balancers": `
	t.patchNode(dc.Nodes[0], `{"spec": {"unschedulable": true}}`, `{"spec": {"unschedulable": null}}`)
	t.patchNode(dc.Nodes[1], label+`""}}}`, label+`null}}}`)
	t.patchNode(dc.Nodes[2], `{"status": {"conditions": [{"type": "NetworkUnavailable", "status": "True"}]}}`,
		`{"status": {"conditions": [{"type": "Ready", "status": "True"}]}}`, "status")
	t.routed(lb.vip, dc.Nodes[0]) // a cordon withdraws nothing
}

func TestFlagsChooseWhatIsAdvertised(tt *testing.T) {
	t := begin(tt)
	node := dc.Nodes[0]
	pod, external := t.Pod(node), t.VIP()
	service := newLoadBalancer(local)
	service.Spec.ExternalIPs = []string{external.V4.String(), external.V6.String()}
	lb := t.balance(service, t.VIP(), pod.Ready())
	t.routed(lb.vip, node)
	t.routed(external)
	t.routed(lab.ClusterIPs(service))

	t = begin(tt, "--advertise-loadbalancer-ip=false", "--advertise-external-ip", "--advertise-cluster-ip",
		"--service-external-ip-range", lab.Single(external.V4).String())
	t.routed(lab.ClusterIPs(service), dc.Nodes...)
	t.routedIn(external.V4, node)
	t.routedIn(external.V6)
	t.routed(lb.vip)
	t.reaches(dc.Client, lab.TCP, lb.clusterIP(lab.IPv6), pod)
	t.reaches(dc.Client, lab.TCP, external.AddrPort(lab.IPv4, lab.ServicePort), pod)

	t.event(service, "AddressRefused", "--service-external-ip-range")
	t.Steer(external, node)
	t.unserved(dc.Client, lab.TCP, external.AddrPort(lab.IPv6, lab.ServicePort))
}

// The router is in our own AS, speaks over IPv6, and offers routes, one of them to our own VIP.
func TestIBGPOverIPv6LearnsNothing(tt *testing.T) {
	setup := labtest.New(tt, dc)
	vip, offered, foreign := setup.VIP(), setup.VIP(), netip.MustParsePrefix("198.18.0.0/15")
	setup.Must(dc.Router.Configure(lab.RouterConfig{
		ASN: lab.NodeASN, SessionFamily: lab.IPv6,
		Announce:       []netip.Prefix{foreign, lab.Single(offered.V4), lab.Single(offered.V6)},
		SessionOptions: "default bgp_local_pref 500;",
	}))
	setup.Defer(func() error { return dc.Router.Configure(lab.RouterConfig{}) })

	t := begin(tt)
	pod := t.Pod(dc.Nodes[1])
	lb := t.balance(newLoadBalancer(local), vip, pod.Ready())
	t.routed(vip, pod.Node)
	for _, family := range lab.Families {
		t.reaches(dc.Client, lab.TCP, lb.front(family), pod)
	}
	t.balance(newLoadBalancer(local), offered, pod.Ready())
	for _, family := range lab.Families {
		// Only BIRD's table shows ours: its kernel has the router's own route.
		t.Eventually(func() error {
			nodes, err := dc.Router.Routes(offered.Addr(family))
			if err == nil && !slices.Equal(nodes, []string{pod.Node.Name}) {
				err = fmt.Errorf("BIRD hears of %s from %v", offered.Addr(family), nodes)
			}
			return err
		})
	}
	t.routedIn(foreign.Addr())
	if routes := t.shell(pod.Node.Host, "ip route show table all"); strings.Contains(routes, "198.18.") {
		t.Errorf("the node installed a learned route:\n%s", routes)
	}
	// Neither BGP nor gRPC has a listener: only the three health servers and the metrics do.
	listening := t.shell(pod.Node.Host, "ss -Hltn")
	if strings.Count(listening, "LISTEN") != 4 || !strings.Contains(listening, "127.0.0.1:10249") {
		t.Errorf("the node listens on:\n%s", listening)
	}
}

func TestRoutesAndHealthDifferByFamily(tt *testing.T) {
	t := begin(tt)
	a, b := t.twoPods()
	lb := t.balance(newLoadBalancer(local), t.VIP(), a.Ready())
	t.Must(dc.Cluster.WriteSlice(t.Context(), lab.NewSlice(lb.Service, lab.IPv6, published(b))))
	for family, pod := range map[lab.Family]*lab.Pod{lab.IPv4: a, lab.IPv6: b} {
		t.routedIn(lb.vip.Addr(family), pod.Node)
		t.reaches(dc.Client, lab.TCP, lb.front(family), pod)
		for _, node := range dc.Nodes {
			status := 503
			if node == pod.Node {
				status = 200
			}
			t.answers(node.AddrPort(family, lb.healthPort()), "/", status)
		}
	}
}
