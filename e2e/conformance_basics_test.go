package e2e

import (
	"errors"
	"net/netip"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fairlead-lb/fairlead/e2e/lab"
)

func (t test) clusterIPFollowsEndpoints() {
	a, b := t.twoPods()
	client, service := t.Pod(dc.Nodes[1]), t.Service(dc.NewService(corev1.ServiceTypeClusterIP, lab.TCP))
	for _, step := range []struct {
		endpoints []lab.Endpoint
		want      []*lab.Pod
	}{
		{[]lab.Endpoint{a.Ready(), b.NotReady()}, []*lab.Pod{a}},
		{[]lab.Endpoint{a.Ready(), b.Ready()}, []*lab.Pod{a, b}},
		{[]lab.Endpoint{b.Ready()}, []*lab.Pod{b}},
	} {
		t.setEndpoints(service, step.endpoints...)
		for _, family := range lab.Families {
			t.reaches(client.Host, lab.TCP, lab.ClusterIPs(service).AddrPort(family, lab.ServicePort), step.want...)
		}
	}
	t.remove(service)
	t.unserved(client.Host, lab.TCP, lab.ClusterIPs(service).AddrPort(lab.IPv4, lab.ServicePort))
}

func (t test) clusterFrontends() {
	near, far := t.twoPods()
	node, external, service := dc.Nodes[0], t.VIP(), newLoadBalancer(cluster)
	service.Spec.ExternalIPs = []string{external.V4.String(), external.V6.String()}
	t.Steer(external, node)
	lb := t.steered(service, near.Ready(), far.Ready())
	pod := t.Pod(node)
	eachFamilyAndProtocol(func(family lab.Family, protocol lab.Protocol) {
		for _, client := range []*lab.Host{dc.Client, pod.Host, node.Host} {
			t.reaches(client, protocol, lb.front(family), near, far)
			t.reaches(client, protocol, external.AddrPort(family, lab.ServicePort), near, far)
		}
		t.reaches(node.Host, protocol, lb.clusterIP(family), near, far)
		t.reaches(dc.Client, protocol, lb.nodePort(dc.Nodes[1], family, protocol), near, far)
	})
}

func (t test) podKeepsAddress() {
	lb := t.steered(newLoadBalancer(cluster), t.Pod(dc.Nodes[1]).Ready())
	for _, node := range dc.Nodes[:2] {
		client := t.Pod(node)
		eachFamilyAndProtocol(func(family lab.Family, protocol lab.Protocol) {
			t.seenAs(client.Host, protocol, lb.clusterIP(family), client.Addr(family))
		})
	}
}

func (t test) hairpin() {
	for _, node := range dc.Nodes[:2] {
		pod := t.Pod(node)
		lb := t.steered(newLoadBalancer(cluster), pod.Ready())
		eachFamilyAndProtocol(func(family lab.Family, protocol lab.Protocol) {
			t.reaches(pod.Host, protocol, lb.clusterIP(family), pod)
		})
	}
}

func (t test) hostNetworkBackends() {
	node := dc.Nodes[0]
	near, far, client := t.HostPod(node), t.HostPod(dc.Nodes[2]), t.Pod(node)
	lb := t.steered(newLoadBalancer(cluster), near.Ready(), far.Ready())
	eachFamilyAndProtocol(func(family lab.Family, protocol lab.Protocol) {
		t.reaches(client.Host, protocol, lb.clusterIP(family), near, far)
		t.reaches(node.Host, protocol, lb.clusterIP(family), near, far)
		t.reaches(dc.Client, protocol, lb.nodePort(node, family, protocol), near, far)
	})
}

func (t test) apiService() {
	t.settle()
	// The API server answers plain HTTP on its TLS port with a 400.
	response, err := t.Pod(dc.Nodes[0]).Get(netip.MustParseAddrPort("10.96.0.1:443"), "/")
	if err != nil || response.Status != 400 {
		t.Errorf("got %+v, %v", response, err)
	}
}

func (t test) noEndpointRefuses() {
	node := dc.Nodes[0]
	client := t.Pod(node)
	lb := t.steered(newLoadBalancer(cluster), t.Pod(node).NotReady())
	for _, family := range lab.Families {
		for _, protocol := range []lab.Protocol{lab.TCP, lab.UDP} {
			t.fails(client.Host, protocol, lb.clusterIP(family), lab.ErrRefused)
			t.fails(dc.Client, protocol, lb.front(family), lab.ErrRefused)
			t.fails(dc.Client, protocol, lb.nodePort(node, family, protocol), lab.ErrRefused)
		}
	}
}

func (t test) otherPortsClosed() {
	node := dc.Nodes[0]
	pod, accepted := t.Pod(node), t.daemon(node, 22)
	lb := t.steered(newLoadBalancer(cluster), pod.Ready())
	for _, family := range lab.Families {
		t.unserved(dc.Client, lab.TCP, lb.vip.AddrPort(family, 22))
		t.unserved(pod.Host, lab.TCP, lab.ClusterIPs(lb.Service).AddrPort(family, 22))
	}
	if n := accepted.Load(); n > 0 {
		t.Errorf("the host accepted %d connections", n)
	}
}

func (t test) slicePorts() {
	a, b := t.twoPods()
	service := dc.NewService(corev1.ServiceTypeClusterIP)
	service.Spec.Ports = []corev1.ServicePort{
		portNamed("web", lab.TCP, 80, lab.PodPort),
		portNamed("admin", lab.TCP, 81, lab.OtherPodPort),
	}
	t.Service(service, a.Ready())
	swapped := lab.NewSlice(service, lab.IPv4, b.Ready())
	swapped.Name = service.Name + "-swapped"
	swapped.Ports[0].Port, swapped.Ports[1].Port = swapped.Ports[1].Port, swapped.Ports[0].Port
	t.Must(dc.Cluster.WriteSlice(t.Context(), swapped))
	t.settle()
	for port, want := range map[uint16]map[string]uint16{
		80: {a.Name: lab.PodPort, b.Name: lab.OtherPodPort},
		81: {a.Name: lab.OtherPodPort, b.Name: lab.PodPort},
	} {
		to := lab.ClusterIPs(service).AddrPort(lab.IPv4, port)
		for _, reply := range t.reaches(dc.Nodes[1].Host, lab.TCP, to, a, b) {
			if reply.Port != want[reply.Pod] {
				t.Errorf("%s reached port %d of %s", to, reply.Port, reply.Pod)
			}
		}
	}
}

func (t test) endpointInTwoSlices() {
	a, b := t.twoPods()
	client := t.Pod(dc.Nodes[1]).Host
	lb := t.steered(newLoadBalancer(cluster), a.Ready())
	conn, _ := t.open(client, lab.TCP, lb.clusterIP(lab.IPv4))
	stream := lab.StartStream(t.Context(), client.Connects(lb.clusterIP(lab.IPv4)))

	// The copy's name sorts first, so a proxy that lets the last one win takes the stale one.
	moved := lab.NewSlice(lb.Service, lab.IPv4, a.Ready())
	moved.Name = lb.Name + "-a"
	t.Must(dc.Cluster.WriteSlice(t.Context(), moved))
	for _, left := range [][]lab.Endpoint{{a.NotReady(), b.Ready()}, {b.Ready()}} {
		t.setEndpoints(lb.Service, left...)
		t.reaches(dc.Nodes[0].Host, lab.TCP, lb.clusterIP(lab.IPv4), a, b)
	}
	t.stillReaches(conn, a)
	t.lossless(stream)
}

func (t test) publishedNotReady() {
	pod, service := t.Pod(dc.Nodes[0]), newLoadBalancer(local)
	service.Spec.PublishNotReadyAddresses = true
	lb := t.steered(service, published(pod))
	t.reaches(dc.Client, lab.TCP, lb.front(lab.IPv4), pod)
	t.reaches(dc.Nodes[1].Host, lab.TCP, lb.clusterIP(lab.IPv6), pod)
	t.health(lb.healthPort(), 200, 503)
}

// published is what the EndpointSlice controller writes for a failing pod under publishNotReadyAddresses.
func published(pod *lab.Pod) lab.Endpoint {
	endpoint := pod.NotReady()
	endpoint.Conditions.Ready = new(true)
	return endpoint
}

func (t test) typeChanges() {
	node := dc.Nodes[0]
	pod := t.Pod(dc.Nodes[2])
	lb := t.steered(newLoadBalancer(cluster), pod.Ready())
	nodePort, clusterIP := lb.nodePort(node, lab.IPv4, lab.TCP), lb.clusterIP(lab.IPv4)
	conn, _ := t.open(node.Host, lab.TCP, clusterIP)
	become := func(kind corev1.ServiceType) { t.update(lb.Service, func(s *corev1.Service) { s.Spec.Type = kind }) }

	become(corev1.ServiceTypeNodePort)
	t.unserved(dc.Client, lab.TCP, lb.front(lab.IPv4))
	t.reaches(dc.Client, lab.TCP, nodePort, pod)
	become(corev1.ServiceTypeClusterIP)
	t.fails(dc.Client, lab.TCP, nodePort, lab.ErrRefused)
	t.stillReaches(conn, pod)

	t.update(lb.Service, func(s *corev1.Service) {
		s.Spec = corev1.ServiceSpec{
			Type:         corev1.ServiceTypeExternalName,
			ExternalName: "example.com",
			Ports:        s.Spec.Ports,
		}
	})
	t.unserved(node.Host, lab.TCP, clusterIP)
	become(corev1.ServiceTypeNodePort)
	t.reaches(dc.Client, lab.TCP, lb.nodePort(node, lab.IPv4, lab.TCP), pod)
}

func (t test) portChanges() {
	node := dc.Nodes[0]
	pod, service := t.Pod(node), newLoadBalancer(cluster)
	service.Spec.Ports = []corev1.ServicePort{
		portNamed("a", lab.TCP, 53, lab.PodPort),
		portNamed("b", lab.UDP, 53, lab.OtherPodPort),
	}
	lb := t.steered(service, pod.Ready())
	for protocol, want := range map[lab.Protocol]uint16{lab.TCP: lab.PodPort, lab.UDP: lab.OtherPodPort} {
		if got := t.reaches(dc.Client, protocol, lb.front(lab.IPv4), pod)[0].Port; got != want {
			t.Errorf("%s reached port %d, want %d", protocol, got, want)
		}
	}

	oldFront, oldNodePort := lb.front(lab.IPv4), lb.nodePort(node, lab.IPv4, lab.TCP)
	t.Must(dc.Cluster.UpdateService(t.Context(), service, func(s *corev1.Service) {
		s.Spec.Ports = []corev1.ServicePort{portNamed("a", lab.SCTP, 54, lab.PodPort)}
		s.Spec.Ports[0].NodePort = 30020
	}))
	t.setEndpoints(service, pod.Ready())
	t.reaches(dc.Client, lab.SCTP, lb.front(lab.IPv4), pod)
	t.reaches(dc.Client, lab.SCTP, node.AddrPort(lab.IPv6, 30020), pod)
	t.unserved(dc.Client, lab.TCP, oldFront)
	t.unserved(dc.Client, lab.UDP, oldFront)
	t.fails(dc.Client, lab.TCP, oldNodePort, lab.ErrRefused)
}

func (t test) familyChanges() {
	node := dc.Nodes[0]
	pod, service := t.Pod(dc.Nodes[2]), dc.NewService(corev1.ServiceTypeNodePort, lab.TCP)
	service.Spec.IPFamilyPolicy = new(corev1.IPFamilyPolicySingleStack)
	lb := balanced{Service: t.Service(service, pod.Ready())}
	t.update(service, func(s *corev1.Service) { s.Spec.IPFamilyPolicy = new(corev1.IPFamilyPolicyRequireDualStack) })
	t.setEndpoints(service, pod.Ready())
	t.reaches(node.Host, lab.TCP, lb.clusterIP(lab.IPv6), pod)
	t.reaches(dc.Client, lab.TCP, lb.nodePort(node, lab.IPv6, lab.TCP), pod)

	t.update(service, func(s *corev1.Service) {
		s.Spec.IPFamilyPolicy = new(corev1.IPFamilyPolicySingleStack)
		s.Spec.IPFamilies, s.Spec.ClusterIPs = s.Spec.IPFamilies[:1], s.Spec.ClusterIPs[:1]
	})
	t.fails(dc.Client, lab.TCP, lb.nodePort(node, lab.IPv6, lab.TCP), lab.ErrRefused)
	t.reaches(dc.Client, lab.TCP, lb.nodePort(node, lab.IPv4, lab.TCP), pod)
}

func (t test) ignoredByLabel() {
	node := dc.Nodes[0]
	pod := t.Pod(node)
	lb := t.steered(newLoadBalancer(cluster), pod.Ready())
	for _, label := range []string{"service.kubernetes.io/service-proxy-name", corev1.IsHeadlessService} {
		// The controller copies a Service's labels to its slices.
		relabel := func(change func(*metav1.ObjectMeta)) {
			slice := lab.NewSlice(lb.Service, lab.IPv4, pod.Ready())
			change(&slice.ObjectMeta)
			t.Must(dc.Cluster.WriteSlice(t.Context(), slice))
			t.update(lb.Service, func(s *corev1.Service) { change(&s.ObjectMeta) })
		}
		relabel(func(meta *metav1.ObjectMeta) { metav1.SetMetaDataLabel(meta, label, "other") })
		t.fails(dc.Client, lab.TCP, lb.nodePort(node, lab.IPv4, lab.TCP), lab.ErrRefused)
		relabel(func(meta *metav1.ObjectMeta) { delete(meta.Labels, label) })
		t.reaches(dc.Client, lab.TCP, lb.nodePort(node, lab.IPv4, lab.TCP), pod)
	}
}

func (t test) ingressVariants() {
	pod, outsider := t.twoPods()
	service, vip := newLoadBalancer(cluster), t.VIP()
	service.Spec.AllocateLoadBalancerNodePorts = new(false)
	t.Service(service, pod.Ready())
	t.Steer(vip, pod.Node)
	// The other pod stands in for a load balancer that proxies.
	service.Status.LoadBalancer.Ingress = []corev1.LoadBalancerIngress{
		{Hostname: "lb.example.com"},
		{IP: vip.V4.String()},
		{IP: outsider.V4.String(), IPMode: new(corev1.LoadBalancerIPModeProxy)},
	}
	_, err := dc.Cluster.Core.Services(service.Namespace).UpdateStatus(t.Context(), service, metav1.UpdateOptions{})
	t.Must(err)
	t.settle()
	t.reaches(dc.Client, lab.TCP, vip.AddrPort(lab.IPv4, lab.ServicePort), pod)
	proxied := outsider.AddrPort(lab.IPv4, lab.ServicePort)
	if reply, err := pod.Node.Ask(lab.TCP, proxied); !errors.Is(err, lab.ErrRefused) {
		t.Errorf("the proxy's address led to %+v, %v", reply, err)
	}
	t.reaches(pod.Node.Host, lab.TCP, outsider.AddrPort(lab.IPv4, lab.PodPort), outsider)
}
