package e2e

import (
	"net/netip"
	"time"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"

	"github.com/fairlead-lb/fairlead/e2e/lab"
)

func (t test) terminatingFallback() {
	near, far := t.twoPods()
	lb := t.steered(newLoadBalancer(local), near.Terminating(), far.Ready())
	client := t.Pod(near.Node)
	for _, family := range lab.Families {
		t.reaches(client.Host, lab.TCP, lb.clusterIP(family), far)
		t.reaches(dc.Client, lab.TCP, lb.front(family), near)
	}
	t.setEndpoints(lb.Service, near.NotReady(), far.Terminating())
	t.reaches(client.Host, lab.TCP, lb.clusterIP(lab.IPv4), far)
	t.reaches(client.Host, lab.UDP, lb.clusterIP(lab.IPv6), far)
}

func (t test) sourceRanges() {
	node := dc.Nodes[0]
	pod := t.Pod(node)
	admit := func(host *lab.Host) func(*corev1.Service) {
		return func(s *corev1.Service) {
			s.Spec.LoadBalancerSourceRanges = []string{
				" " + lab.Single(host.V4).String(),
				netip.PrefixFrom(host.V4, 24).Masked().String(),
				lab.Single(host.V6).String(),
			}
		}
	}
	service, open := newLoadBalancer(cluster), newLoadBalancer(cluster)
	admit(dc.Client)(service)
	lb := t.steered(service, pod.Ready())
	open.Spec.Ports = []corev1.ServicePort{portNamed("open", lab.TCP, 443, lab.PodPort)}
	sharer := t.balance(open, lb.vip, pod.Ready())
	eachFamilyAndProtocol(func(family lab.Family, protocol lab.Protocol) {
		t.reaches(dc.Client, protocol, lb.front(family), pod)
		t.fails(dc.Balancer, protocol, lb.front(family), lab.ErrTimeout)
	})
	t.reaches(dc.Balancer, lab.TCP, sharer.front(lab.IPv4), pod)
	t.reaches(dc.Balancer, lab.TCP, lb.nodePort(node, lab.IPv4, lab.TCP), pod)

	t.update(service, admit(dc.Balancer))
	t.reaches(dc.Balancer, lab.TCP, lb.front(lab.IPv6), pod)
	t.fails(dc.Client, lab.TCP, lb.front(lab.IPv4), lab.ErrTimeout)
	t.fails(t.Pod(node).Host, lab.TCP, lb.front(lab.IPv4), lab.ErrTimeout)
}

func sticky(seconds int32) *corev1.Service {
	service := newLoadBalancer(cluster)
	service.Spec.SessionAffinity = corev1.ServiceAffinityClientIP
	service.Spec.SessionAffinityConfig = &corev1.SessionAffinityConfig{
		ClientIP: &corev1.ClientIPConfig{TimeoutSeconds: &seconds},
	}
	return service
}

// sticksTo asserts that a client's connections all reach one of the pods.
func (t test) sticksTo(client *lab.Host, to netip.AddrPort, a, b *lab.Pod) {
	t.Helper()
	if _, name := t.open(client, lab.TCP, to); name != a.Name {
		a = b
	}
	for range 3 {
		t.reaches(client, lab.TCP, to, a)
	}
}

func (t test) affinity() {
	a, b := t.twoPods()
	lb, client := t.steered(sticky(3600), a.Ready(), b.Ready()), t.Pod(a.Node)
	for _, family := range lab.Families {
		t.sticksTo(client.Host, lb.clusterIP(family), a, b)
		t.sticksTo(dc.Client, lb.front(family), a, b)
		t.sticksTo(dc.Client, lb.nodePort(a.Node, family, lab.TCP), a, b)
	}
	t.update(lb.Service, func(s *corev1.Service) {
		s.Spec.SessionAffinity, s.Spec.SessionAffinityConfig = corev1.ServiceAffinityNone, nil
	})
	t.reaches(client.Host, lab.TCP, lb.clusterIP(lab.IPv4), a, b)
}

// affinityTimesOut ends each connection with a reset: IPVS keeps a client's
// backend while it remembers a connection, which is then for 10 seconds.
func (t test) affinityTimesOut() {
	const timeout, clients = 12, 12
	first, later := t.Pod(dc.Nodes[0]), []*lab.Pod{t.Pod(dc.Nodes[1]), t.Pod(dc.Nodes[2])}
	lb := t.steered(sticky(timeout), first.Ready())
	var hosts []*lab.Host
	for range clients / len(lab.Families) {
		hosts = append(hosts, t.Pod(dc.Nodes[0]).Host)
	}
	moved := func() (count int) {
		for _, host := range hosts {
			for _, family := range lab.Families {
				conn, err := host.Open(lab.TCP, lb.clusterIP(family))
				t.Must(err)
				if reply, err := conn.Ask(); err == nil && reply.Pod != first.Name {
					count++
				}
				t.Must(conn.Reset())
			}
		}
		return count
	}
	moved()
	t.setEndpoints(lb.Service, first.Ready(), later[0].Ready(), later[1].Ready())
	time.Sleep((timeout + 2) * time.Second) // a request would renew what is waited for
	if moved() == 0 {
		t.Errorf("all %d clients are still at %s", clients, first.Name)
	}
}

func (t test) affinityLeavesTerminating() {
	a, b := t.twoPods()
	lb := t.steered(sticky(3600), a.Ready())
	conn, _ := t.open(dc.Client, lab.TCP, lb.front(lab.IPv4))
	t.setEndpoints(lb.Service, a.Ready(), b.Ready())
	t.reaches(dc.Client, lab.TCP, lb.front(lab.IPv4), a)
	t.setEndpoints(lb.Service, a.Terminating(), b.Ready())
	t.reaches(dc.Client, lab.TCP, lb.front(lab.IPv4), b)
	t.stillReaches(conn, a)
}

func (t test) hints() {
	node1, node2, node3 := dc.Nodes[0], dc.Nodes[1], dc.Nodes[2]
	a, b, c := t.Pod(node1), t.Pod(node2), t.Pod(node3)
	service := dc.NewService(corev1.ServiceTypeClusterIP, lab.TCP)
	service.Spec.TrafficDistribution = new(corev1.ServiceTrafficDistributionPreferSameZone)
	to := lab.ClusterIPs(t.Service(service)).AddrPort(lab.IPv4, lab.ServicePort)
	write := func(change func(i int, e *discoveryv1.Endpoint)) {
		slice := lab.NewSlice(service, lab.IPv4, a.Ready(), b.Ready(), c.Ready())
		for i := range slice.Endpoints {
			e := &slice.Endpoints[i]
			e.Hints = &discoveryv1.EndpointHints{ForZones: []discoveryv1.ForZone{{Name: *e.Zone}}}
			change(i, e)
		}
		t.Must(dc.Cluster.WriteSlice(t.Context(), slice))
		t.settle()
	}

	write(func(int, *discoveryv1.Endpoint) {})
	t.reaches(node1.Host, lab.TCP, to, a, b)
	t.reaches(node3.Host, lab.TCP, to, c)
	write(func(_ int, e *discoveryv1.Endpoint) { e.Hints.ForNodes = []discoveryv1.ForNode{{Name: *e.NodeName}} })
	t.reaches(node1.Host, lab.TCP, to, a)
	write(func(i int, e *discoveryv1.Endpoint) {
		if i == 1 {
			e.Hints = nil
		}
	})
	t.reaches(node3.Host, lab.TCP, to, a, b, c)
}

func internalLocal(external corev1.ServiceExternalTrafficPolicy) *corev1.Service {
	service := newLoadBalancer(external)
	service.Spec.InternalTrafficPolicy = new(corev1.ServiceInternalTrafficPolicyLocal)
	return service
}

func (t test) internalLocal() {
	near, far := t.twoPods()
	lb, client := t.steered(internalLocal(cluster), near.Ready(), far.Ready()), t.Pod(near.Node)
	for _, family := range lab.Families {
		t.reaches(client.Host, lab.TCP, lb.clusterIP(family), near)
		t.reaches(near.Node.Host, lab.UDP, lb.clusterIP(family), near)
		t.reaches(dc.Client, lab.TCP, lb.front(family), near, far)
	}
	t.unserved(dc.Nodes[1].Host, lab.TCP, lb.clusterIP(lab.IPv4))
	t.setEndpoints(lb.Service, near.Terminating(), far.Ready())
	t.reaches(client.Host, lab.TCP, lb.clusterIP(lab.IPv4), near)
}

func (t test) externalLocal() {
	near, far := t.twoPods()
	lb := t.steered(newLoadBalancer(local), near.Ready(), far.Ready())
	eachFamilyAndProtocol(func(family lab.Family, protocol lab.Protocol) {
		for _, to := range []netip.AddrPort{lb.front(family), lb.nodePort(near.Node, family, protocol)} {
			t.reaches(dc.Client, protocol, to, near)
			t.seenAs(dc.Client, protocol, to, dc.Client.Addr(family))
		}
	})
	t.setEndpoints(lb.Service, far.Ready())
	t.unserved(dc.Client, lab.TCP, lb.front(lab.IPv4))
	t.unserved(dc.Client, lab.TCP, lb.nodePort(near.Node, lab.IPv6, lab.TCP))
	t.update(lb.Service, func(s *corev1.Service) { s.Spec.ExternalTrafficPolicy = cluster })
	t.reaches(dc.Client, lab.TCP, lb.front(lab.IPv4), far)
}

func (t test) externalLocalFromPods() {
	client, far := t.twoPods()
	lb := t.steered(newLoadBalancer(local), far.Ready())
	eachFamilyAndProtocol(func(family lab.Family, protocol lab.Protocol) {
		t.seenAs(client.Host, protocol, lb.front(family), client.Addr(family))
		t.reaches(client.Host, protocol, lb.nodePort(client.Node, family, protocol), far)
	})
}

func (t test) externalLocalFromNode() {
	node, far := dc.Nodes[0], t.Pod(dc.Nodes[2])
	lb := t.steered(newLoadBalancer(local), far.Ready())
	eachFamilyAndProtocol(func(family lab.Family, protocol lab.Protocol) {
		t.reaches(node.Host, protocol, lb.front(family), far)
		t.reaches(node.Host, protocol, lb.nodePort(node, family, protocol), far)
	})
}

func (t test) bothLocal() {
	near, far := t.twoPods()
	lb, client := t.steered(internalLocal(local), near.Ready(), far.Ready()), t.Pod(near.Node)
	eachFamilyAndProtocol(func(family lab.Family, protocol lab.Protocol) {
		t.reaches(dc.Client, protocol, lb.front(family), near)
		for _, inside := range []*lab.Host{client.Host, near.Node.Host} {
			t.reaches(inside, protocol, lb.clusterIP(family), near)
			t.reaches(inside, protocol, lb.front(family), near, far)
		}
	})
}

func (t test) healthPortCounts() {
	near, far := t.twoPods()
	lb := t.steered(newLoadBalancer(local), near.Ready(), t.Pod(near.Node).Ready(), far.Terminating())
	t.health(lb.healthPort(), 200, 503, 503)
	response := t.answers(near.Node.AddrPort(lab.IPv4, lb.healthPort()), "/", 200)
	if got := response.Header; got.Get("X-Load-Balancing-Endpoint-Weight") != "2" {
		t.Errorf("the headers are %v", got)
	}
	t.setEndpoints(lb.Service, near.NotReady(), far.Ready())
	t.health(lb.healthPort(), 503, 503, 200)
}
