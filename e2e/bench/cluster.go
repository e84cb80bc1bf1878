package main

import (
	"context"
	"encoding/binary"
	"fmt"
	"net/netip"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fairlead-lb/fairlead/e2e/lab"
)

const (
	endpointsEach = 5
	// Every tenth Service is a LoadBalancer. The last two of each hundred, one of each kind, have
	// real pods, one of them on the node.
	balancerEvery = 10
	sampleEvery   = 100
)

// bench is a cluster that grows, and the node and the client whose turn it is.
type bench struct {
	*lab.Lab
	ctx     context.Context
	node    *lab.Node
	client  *lab.Pod
	clients []*lab.Pod // one on each node
	near    []*lab.Pod // only the first backs the population
	far     []*lab.Pod

	proxy  proxy
	wiped  map[*lab.Node]time.Time // when real servers were last deleted there
	size   int
	probes int
}

func newBench(ctx context.Context, l *lab.Lab) (*bench, error) {
	b := &bench{Lab: l, ctx: ctx, node: l.Nodes[0], wiped: map[*lab.Node]time.Time{}}
	var pods []*lab.Pod
	for _, node := range []int{2, 1, 0, 0, 0, 0, 2, 2, 2, 2} {
		pod, err := l.Nodes[node].NewPod(l.Name("pod"))
		if err != nil {
			return nil, err
		}
		pods = append(pods, pod)
	}
	b.clients, b.near, b.far = pods[:3], pods[3:6], pods[6:]
	// So that a VIP which is not served yet fails at once.
	_, err := l.Router.Run("nft", "table ip bench { chain in { type filter hook prerouting priority 0; "+
		"ip daddr { 10.96.0.0/16, 198.18.0.0/16 } ip protocol tcp reject with tcp reset; }; }")
	return b, err
}

func (b *bench) moveTo(node *lab.Node) {
	b.node = node
	b.client = b.clients[slices.IndexFunc(b.clients, func(client *lab.Pod) bool { return client.Node == node })]
}

func nth(first string, n int) netip.Addr {
	bytes := netip.MustParseAddr(first).As4()
	return netip.AddrFrom4([4]byte(binary.BigEndian.AppendUint32(nil, binary.BigEndian.Uint32(bytes[:])+uint32(n))))
}

func clusterIP(i int) netip.AddrPort { return netip.AddrPortFrom(nth("10.96.4.0", i), lab.ServicePort) }

func balancerIP(i int) netip.AddrPort {
	return netip.AddrPortFrom(nth("198.18.0.1", i/balancerEvery), lab.ServicePort)
}

func (b *bench) newService(kind corev1.ServiceType, protocol lab.Protocol, at netip.Addr) *corev1.Service {
	service := b.NewService(kind, protocol)
	service.Spec.IPFamilyPolicy, service.Spec.IPFamilies = nil, []lab.Family{lab.IPv4}
	service.Spec.ClusterIP = at.String()
	if kind == corev1.ServiceTypeLoadBalancer {
		service.Spec.AllocateLoadBalancerNodePorts = new(false)
	}
	return service
}

// newProbe returns a Service outside the population, for one measurement.
func (b *bench) newProbe(kind corev1.ServiceType, protocol lab.Protocol) (*corev1.Service, netip.AddrPort) {
	b.probes++
	at := nth("10.96.240.0", b.probes)
	return b.newService(kind, protocol, at), netip.AddrPortFrom(at, lab.ServicePort)
}

func imaginaryAddr(i int) netip.Addr { return nth("10.128.0.1", i) }

// imaginary returns endpoints that no packet is sent to.
func imaginary(first, count int) []discoveryv1.Endpoint {
	var endpoints []discoveryv1.Endpoint
	for i := range count {
		endpoints = append(endpoints, discoveryv1.Endpoint{
			Addresses: []string{imaginaryAddr(first + i).String()},
			NodeName:  new("elsewhere"),
		})
	}
	return endpoints
}

func (b *bench) grow(size int) error {
	if size == b.size {
		return nil
	}
	progress("growing the cluster to %d Services", size)
	from := b.size
	b.size = size
	return lab.Each(size-from, func(i int) error { return b.createService(from + i) })
}

func (b *bench) realEndpoints() []lab.Endpoint {
	return []lab.Endpoint{b.near[0].Ready(), b.far[0].Ready(), b.far[1].Ready(), b.far[2].Ready(), b.far[3].Ready()}
}

// dnsAddr is above those of the population, so that no order of addresses puts it first.
var dnsAddr = netip.MustParseAddrPort("10.96.239.10:53")

func (b *bench) createDNS() error {
	service := b.newService(corev1.ServiceTypeClusterIP, lab.TCP, dnsAddr.Addr())
	service.Spec.Ports[0].Port = int32(dnsAddr.Port())
	if err := b.Cluster.CreateService(b.ctx, service); err != nil {
		return err
	}
	return b.Cluster.SetEndpoints(b.ctx, service, b.realEndpoints()...)
}

func (b *bench) createService(i int) error {
	kind := corev1.ServiceTypeClusterIP
	if i%balancerEvery == balancerEvery-1 {
		kind = corev1.ServiceTypeLoadBalancer
	}
	service := b.newService(kind, lab.TCP, clusterIP(i).Addr())
	slice := lab.NewSlice(service, lab.IPv4, b.realEndpoints()...)
	if i%sampleEvery < sampleEvery-2 {
		slice.Endpoints = imaginary(i*endpointsEach, endpointsEach)
	}
	_, err := b.Cluster.Discovery.EndpointSlices(slice.Namespace).Create(b.ctx, slice, metav1.CreateOptions{})
	if err != nil {
		return err
	}
	if err := b.Cluster.CreateService(b.ctx, service); err != nil {
		return err
	}
	if kind != corev1.ServiceTypeLoadBalancer {
		return nil
	}
	return b.Cluster.SetIngress(b.ctx, service, balancerIP(i).Addr())
}

// sampled returns ClusterIPs that have real pods and no load balancer IP, evenly spread up to the last.
func (b *bench) sampled() []netip.AddrPort {
	const most = 20
	var all []netip.AddrPort
	for i := b.size - 2; i >= 0; i -= sampleEvery * max(1, b.size/sampleEvery/most) {
		all = append(all, clusterIP(i))
	}
	slices.Reverse(all)
	return all
}

// awaitServed waits until the last load balancer IP answers, and each of the sampled.
func (b *bench) awaitServed() error {
	return b.awaitAnswers(append([]netip.AddrPort{balancerIP(b.size - 1)}, b.sampled()...)...)
}

func (b *bench) awaitAnswers(frontends ...netip.AddrPort) error {
	const patience = 100 * time.Millisecond // a SYN that meets a half-written frontend may get no answer
	for _, at := range frontends {
		if err := await(b.client.Connects(at, lab.Within(patience))); err != nil {
			return fmt.Errorf("the Service at %s: %w", at, err)
		}
	}
	return nil
}
