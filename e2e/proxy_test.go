package e2e

import (
	"fmt"
	"net/netip"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/fairlead-lb/fairlead/e2e/lab"
)

type frontendKind string

const (
	viaClusterIP  frontendKind = "ClusterIP"
	viaNodePort   frontendKind = "NodePort"
	viaIngress    frontendKind = "LB IP"
	viaExternalIP frontendKind = "external IP"
)

// path is one client's way to one frontend, through the node under test.
type path struct {
	client   *lab.Host
	kind     frontendKind
	policy   corev1.ServiceExternalTrafficPolicy
	node     *lab.Node
	outside  bool
	backends []*lab.Pod // the first is on node
}

func (p path) String() string {
	return fmt.Sprintf("%s to the %s on %s, policy %s", p.client.Name, p.kind, p.node.Name, p.policy)
}

// scope is the backends that the client may reach.
func (p path) scope() []*lab.Pod {
	if p.outside && p.kind != viaClusterIP && p.policy == local {
		return p.backends[:1]
	}
	return p.backends
}

// keepsSource says whether the backend sees the client's own address, or else the node's.
func (p path) keepsSource(backend *lab.Pod) bool {
	switch {
	case p.client == backend.Host, p.client == p.node.Host:
		return false
	case p.kind == viaClusterIP:
		return !p.outside
	case p.policy == cluster:
		return false
	}
	return p.outside || p.kind != viaNodePort || backend.Node == p.node
}

func (t test) checkPath(p path, protocol lab.Protocol, to netip.AddrPort) {
	t.Helper()
	family := lab.FamilyOf(to.Addr())
	// Towards a bridged pod, the node's address is that of the bridge.
	nodeAddrs := []netip.Addr{p.node.Addr(family), p.node.PodCIDR(family).Addr().Next()}
	unseen := slices.Clone(p.scope())
	for range 2 * len(p.backends) {
		reply, err := p.client.Ask(protocol, to)
		i := slices.IndexFunc(p.scope(), func(pod *lab.Pod) bool { return pod.Name == reply.Pod })
		if err != nil || i < 0 {
			t.Errorf("%s: %s %s got %+v, %v", p, protocol, to, reply, err)
			return
		}
		backend, want := p.scope()[i], nodeAddrs
		if p.keepsSource(backend) {
			want = []netip.Addr{p.client.Addr(family)}
		}
		if !slices.Contains(want, reply.Source.Addr()) {
			t.Errorf("%s: %s %s reached %s from %s, want %s", p, protocol, to, reply.Pod, reply.Source, want)
		}
		unseen = slices.DeleteFunc(unseen, func(pod *lab.Pod) bool { return pod == backend })
	}
	if len(unseen) > 0 {
		t.Errorf("%s: %s %s never reached %s", p, protocol, to, unseen[0].Name)
	}
}

// Each frontend from each kind of client, on a node with routed pods and on one with bridged pods.
func TestEveryClientReachesEveryFrontend(tt *testing.T) {
	t := begin(tt)
	for _, node := range dc.Nodes[:2] {
		for _, policy := range []corev1.ServiceExternalTrafficPolicy{cluster, local} {
			t.checkAllPaths(node, policy, eachFamilyAndProtocol)
		}
	}
}

func (t test) checkAllPaths(
	node *lab.Node, policy corev1.ServiceExternalTrafficPolicy, each func(func(lab.Family, lab.Protocol)),
) {
	near, far, external := t.Pod(node), t.Pod(dc.Nodes[2]), t.VIP()
	service := newLoadBalancer(policy)
	service.Spec.ExternalIPs = []string{external.V4.String(), external.V6.String()}
	lb := t.balance(service, t.VIP(), near.Ready(), far.Ready())
	addrs := map[frontendKind]lab.Addrs{
		viaClusterIP: lab.ClusterIPs(service), viaIngress: lb.vip, viaExternalIP: external, viaNodePort: node.Addrs,
	}
	for _, kind := range []frontendKind{viaClusterIP, viaIngress, viaExternalIP} {
		t.Steer(addrs[kind], node)
	}

	clients := []*lab.Host{dc.Client, node.Host, t.Pod(node).Host, near.Host}
	remotePod := t.Pod(dc.Nodes[2]).Host
	for kind, at := range addrs {
		clients := clients
		if kind == viaNodePort {
			clients = append(slices.Clip(clients), remotePod)
		}
		for _, client := range clients {
			p := path{client, kind, policy, node, client == dc.Client, []*lab.Pod{near, far}}
			each(func(family lab.Family, protocol lab.Protocol) {
				port := lab.ServicePort
				if kind == viaNodePort {
					port = lab.NodePort(service, protocol)
				}
				t.checkPath(p, protocol, at.AddrPort(family, port))
			})
		}
	}
}

func TestBackendsInTheHostNetwork(tt *testing.T) {
	t := begin(tt)
	node := dc.Nodes[0]
	near, far := t.HostPod(node), t.HostPod(dc.Nodes[2])
	lb := t.balance(newLoadBalancer(local), t.VIP(), near.Ready(), far.Ready())
	t.Steer(lb.vip, node)
	pod := t.Pod(node)
	eachFamilyAndProtocol(func(family lab.Family, protocol lab.Protocol) {
		t.reaches(dc.Client, protocol, lb.front(family), near)
		for _, client := range []*lab.Host{node.Host, pod.Host} {
			t.reaches(client, protocol, lb.clusterIP(family), near, far)
			t.reaches(client, protocol, lb.front(family), near, far)
		}
	})
}

func TestNoBackendRefusesOrDrops(tt *testing.T) {
	t := begin(tt)
	far := t.Pod(dc.Nodes[2])
	for _, node := range dc.Nodes[:2] {
		pod := t.Pod(node)
		lb := t.balance(newLoadBalancer(local), t.VIP(), far.NotReady())
		t.Steer(lb.vip, node)
		eachFamilyAndProtocol(func(family lab.Family, protocol lab.Protocol) {
			nodePort := node.AddrPort(family, lab.NodePort(lb.Service, protocol))
			t.fails(pod.Host, protocol, lb.clusterIP(family), lab.ErrRefused)
			t.fails(node.Host, protocol, lb.clusterIP(family), lab.ErrRefused)
			t.fails(pod.Host, protocol, lb.front(family), lab.ErrRefused)
			t.fails(dc.Client, protocol, lb.front(family), lab.ErrRefused)
			t.fails(dc.Client, protocol, nodePort, lab.ErrRefused)
		})

		t.setEndpoints(lb.Service, far.Ready())
		eachFamilyAndProtocol(func(family lab.Family, protocol lab.Protocol) {
			t.fails(dc.Client, protocol, lb.front(family), lab.ErrTimeout)
			t.reaches(pod.Host, protocol, lb.front(family), far)
			t.reaches(node.Host, protocol, lb.front(family), far)
		})
	}
}

func TestGuardClosesTheHostBehindAVIP(tt *testing.T) {
	t := begin(tt)
	node := dc.Nodes[0]
	daemon, pod := t.HostPod(node), t.Pod(node)
	lb := t.balance(newLoadBalancer(local), t.VIP(), pod.Ready())
	t.routed(lb.vip, node)
	eachFamilyAndProtocol(func(family lab.Family, protocol lab.Protocol) {
		t.reaches(dc.Client, protocol, node.AddrPort(family, lab.PodPort), daemon)
		for _, client := range []*lab.Host{dc.Client, pod.Host, node.Host} {
			t.fails(client, protocol, lb.vip.AddrPort(family, lab.PodPort), lab.ErrRefused)
		}
		t.fails(pod.Host, protocol, lab.ClusterIPs(lb.Service).AddrPort(family, lab.PodPort), lab.ErrRefused)
	})
	for _, family := range lab.Families {
		// The agent's own listeners are on all addresses, as sshd's are.
		t.fails(dc.Client, lab.TCP, lb.vip.AddrPort(family, lab.HealthzPort), lab.ErrRefused)
		t.answers(lb.vip.AddrPort(family, lb.healthPort()), "/", 200)
		t.shell(dc.Client, "busybox ping -c 1 -W 5 "+lb.vip.Addr(family).String())
	}
}

func TestTerminatingEndpointDrains(tt *testing.T) {
	t := begin(tt)
	node1, node2 := dc.Nodes[0], dc.Nodes[1]
	old, fresh, client := t.Pod(node1), t.Pod(node2), t.Pod(node1)
	lb := t.balance(newLoadBalancer(local), t.VIP(), old.Ready())
	t.Steer(lb.vip, node1)
	var conns []*lab.Conn
	for _, family := range lab.Families {
		for _, protocol := range []lab.Protocol{lab.TCP, lab.SCTP} {
			inside, _ := t.open(client.Host, protocol, lb.clusterIP(family))
			outside, _ := t.open(dc.Client, protocol, lb.front(family))
			detoured, _ := t.open(client.Host, protocol, lb.front(family))
			conns = append(conns, inside, outside, detoured)
		}
	}
	check := func(inside *lab.Pod) {
		t.Helper()
		for _, conn := range conns {
			t.stillReaches(conn, old)
		}
		eachFamilyAndProtocol(func(family lab.Family, protocol lab.Protocol) {
			t.reaches(client.Host, protocol, lb.clusterIP(family), inside)
			t.reaches(dc.Client, protocol, lb.front(family), old) // nothing on node1 is Ready
		})
	}

	t.setEndpoints(lb.Service, old.Terminating(), fresh.Ready())
	check(fresh)
	t.health(lb.healthPort(), 503, 200, 503)

	t.setEndpoints(lb.Service, old.Terminating())
	check(old)
	t.health(lb.healthPort(), 503, 503, 503)

	// Neither Ready nor Serving, and then out of the slices: open connections still finish.
	for _, endpoints := range [][]lab.Endpoint{{old.NotReady()}, {}} {
		t.setEndpoints(lb.Service, endpoints...)
		for _, conn := range conns {
			t.stillReaches(conn, old)
		}
		t.fails(client.Host, lab.TCP, lb.clusterIP(lab.IPv4), lab.ErrRefused)
	}
}

func TestSingleStackHeadlessAndExternalName(tt *testing.T) {
	t := begin(tt)
	node := dc.Nodes[0]
	pod := t.Pod(node)
	t.settle()
	before, err := node.IPVS()
	t.Must(err)

	headless := dc.NewService(corev1.ServiceTypeClusterIP, lab.TCP)
	named := dc.NewService(corev1.ServiceTypeExternalName, lab.TCP)
	headless.Spec.ClusterIP = corev1.ClusterIPNone
	named.Spec.ExternalName, named.Spec.IPFamilies, named.Spec.IPFamilyPolicy = "example.com", nil, nil
	t.Service(headless, pod.Ready())
	t.Service(named)
	for _, family := range lab.Families {
		service := dc.NewService(corev1.ServiceTypeClusterIP, lab.TCP)
		service.Spec.IPFamilies = []lab.Family{family}
		service.Spec.IPFamilyPolicy = new(corev1.IPFamilyPolicySingleStack)
		t.Service(service, pod.Ready())
		t.settle()
		t.reaches(node.Host, lab.TCP, lab.ClusterIPs(service).AddrPort(family, lab.ServicePort), pod)
	}

	after, err := node.IPVS()
	t.Must(err)
	if len(after) != len(before)+2 {
		t.Errorf("the virtual servers went from %d to %d, want two more", len(before), len(after))
	}
}
