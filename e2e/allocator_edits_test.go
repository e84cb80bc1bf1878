package e2e

import (
	"fmt"
	"net/netip"
	"slices"
	"syscall"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/fairlead-lb/fairlead/e2e/lab"
	"github.com/fairlead-lb/fairlead/e2e/lab/labtest"
)

const (
	poolKey      = "fairlead.io/address-pool"
	misspeltKey  = "fairlead.io/adress-pool"
	addressesKey = "fairlead.io/addresses"
)

// annotated creates an IPv4 LoadBalancer Service on TCP port 80, with one annotation unless the key is empty.
func (t test) annotated(key, value string, endpoints ...lab.Endpoint) *corev1.Service {
	t.Helper()
	service := dc.NewService(corev1.ServiceTypeLoadBalancer, lab.TCP)
	service.Spec.IPFamilyPolicy = nil
	if key != "" {
		service.Annotations = map[string]string{key: value}
	}
	return t.Service(service, endpoints...)
}

// reannotate makes this the Service's only annotation, and waits for no agent.
func (t test) reannotate(service *corev1.Service, key, value string) {
	t.Helper()
	t.Must(dc.Cluster.UpdateService(t.Context(), service, func(s *corev1.Service) {
		s.Annotations = map[string]string{key: value}
	}))
}

func (t test) stopAllocator(allocator *lab.Process) {
	t.Helper()
	t.Must(allocator.Signal(syscall.SIGTERM))
	t.Must(allocator.Wait(labtest.Patience))
}

// recorded waits until a Service's status records the pool that it names, by the condition's reason.
func (t test) recorded(service *corev1.Service, reason string) {
	t.Helper()
	t.Eventually(func() error {
		stored, err := dc.Cluster.Core.Services(service.Namespace).Get(t.Context(), service.Name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		record := meta.FindStatusCondition(stored.Status.Conditions, "fairlead.io/PoolRequest")
		if record == nil || record.Reason != reason {
			return fmt.Errorf("%s has the record %v, want %s", service.Name, record, reason)
		}
		return nil
	})
}

func TestMisspeltPoolKeyGetsNoAddressAndAnEditMoves(tt *testing.T) {
	t := begin(tt)
	t.install()
	public, internal, pod := t.VIP().V4, t.VIP().V4, t.Pod(dc.Nodes[0])
	t.pool("public", fmt.Sprintf("addresses: [%s]", public))
	t.pool("internal", fmt.Sprintf("addresses: [%s], autoAssign: false", internal))
	allocator := t.allocator()
	service := t.annotated(misspeltKey, "internal", pod.Ready())
	servedOnlyAt := func(vip, other netip.Addr) {
		t.Helper()
		t.holds(service, vip)
		t.routedIn(vip, dc.Nodes...)
		t.routedIn(other)
		t.reaches(dc.Client, lab.TCP, netip.AddrPortFrom(vip, lab.ServicePort), pod)
	}
	t.event(service, "InvalidService", "No new address is assigned")
	t.holds(service)

	t.reannotate(service, poolKey, "internal")
	servedOnlyAt(internal, public)
	t.reannotate(service, poolKey, "public")
	servedOnlyAt(public, internal)
	t.reannotate(service, poolKey, "nonesuch")
	t.event(service, "AddressOutsidePool", "until it can move")
	t.holds(service, public)

	t.stopAllocator(allocator)
	t.reannotate(service, poolKey, "internal")
	t.allocator()
	servedOnlyAt(internal, public)
}

func TestUpgradeOfTheAllocatorMovesNoAddress(tt *testing.T) {
	t := newTest(tt)
	public := func(n byte) netip.Addr { return netip.AddrFrom4([4]byte{198, 19, 0, n}) }
	internal := func(n byte) netip.Addr { return netip.AddrFrom4([4]byte{198, 19, 1, n}) }
	release := t.allocatorFrom(lab.ReleasedBinary())
	t.pool("public", "addresses: [198.19.0.1-198.19.0.9]")
	t.pool("internal", "addresses: [198.19.1.1-198.19.1.9], autoAssign: false")
	corrected := t.annotated(misspeltKey, "internal")
	t.holds(corrected, public(1))
	t.reannotate(corrected, poolKey, "internal")
	t.event(corrected, "AddressOutsidePool", "keeps 198.19.0.1")
	misspelt := t.annotated(misspeltKey, "internal")
	t.holds(misspelt, public(2))
	t.stopAllocator(release)

	// A new Service's address shows that the allocator is at work.
	keepsAll := func(program string, next netip.Addr) *lab.Process {
		t.Helper()
		allocator := t.allocatorFrom(program)
		t.holds(t.annotated(addressesKey, next.String()), next)
		t.holds(corrected, public(1))
		t.holds(misspelt, public(2))
		return allocator
	}
	upgraded := keepsAll(lab.Binary(), public(3))
	t.recorded(corrected, "PoolNamed")
	t.recorded(misspelt, "NoPoolNamed")
	t.event(corrected, "AddressOutsidePool", "add it again")
	t.stopAllocator(upgraded)
	t.stopAllocator(keepsAll(lab.ReleasedBinary(), public(4)))
	keepsAll(lab.Binary(), public(5))

	t.reannotate(misspelt, poolKey, "internal")
	t.holds(misspelt, internal(1))
	t.reannotate(corrected, "example.com/other", "")
	t.recorded(corrected, "NoPoolNamed")
	t.reannotate(corrected, poolKey, "internal")
	t.holds(corrected, internal(2))
}

func TestServicesSwapAddressesAndNeverShareOne(tt *testing.T) {
	t := begin(tt)
	t.install()
	vips := []netip.Addr{t.VIP().V4, t.VIP().V4, t.VIP().V4}
	t.pool("full", fmt.Sprintf("addresses: [%s, %s, %s]", vips[0], vips[1], vips[2]))
	t.allocator()
	var services []*corev1.Service
	var pods []*lab.Pod
	for i, vip := range vips {
		pods = append(pods, t.Pod(dc.Nodes[i]))
		services = append(services, t.annotated(addressesKey, vip.String(), pods[i].Ready()))
		t.holds(services[i], vip)
	}
	t.event(t.annotated("", ""), "PoolExhausted", "") // it would take any address that came free
	changes, err := dc.Cluster.Core.Services(metav1.NamespaceDefault).Watch(t.Context(), metav1.ListOptions{})
	t.Must(err)
	defer changes.Stop()

	held := map[string][]netip.Addr{}
	for _, order := range [][]int{{1, 0, 2}, {2, 1, 0}} { // two swap, and then all three go round
		want := map[string]netip.Addr{}
		for i, service := range services {
			want[service.Name] = vips[order[i]]
			t.reannotate(service, addressesKey, want[service.Name].String())
		}
		t.followUntil(changes, held, want)
		t.settle()
		for i, service := range services {
			t.routedIn(want[service.Name], dc.Nodes...)
			t.reaches(dc.Client, lab.TCP, netip.AddrPortFrom(want[service.Name], lab.ServicePort), pods[i])
		}
	}
}

// followUntil applies each version of each Service to held until they have what is wanted.
// It fails if two ever have the same address.
func (t test) followUntil(changes watch.Interface, held map[string][]netip.Addr, want map[string]netip.Addr) {
	t.Helper()
	reached := func() bool {
		for name, addr := range want {
			if !slices.Contains(held[name], addr) {
				return false
			}
		}
		return true
	}
	timeout := time.After(labtest.Patience)
	for !reached() {
		select {
		case <-timeout:
			t.Fatalf("the Services have %v, want %v", held, want)
		case change := <-changes.ResultChan():
			service, ok := change.Object.(*corev1.Service)
			if !ok {
				t.Fatalf("the watch gave %v", change)
			}
			delete(held, service.Name)
			for other, addrs := range held {
				for _, addr := range lab.Ingress(service) {
					if slices.Contains(addrs, addr) {
						t.Fatalf("%s and %s both have %s", service.Name, other, addr)
					}
				}
			}
			held[service.Name] = lab.Ingress(service)
		}
	}
}

func TestSharersOfOnePortGetAnAddressEach(tt *testing.T) {
	const key = "metallb.universe.tf/allow-shared-ip"
	t := newTest(tt)
	t.allocator()
	t.pool("two", "addresses: [198.19.0.1-198.19.0.2]")
	first := netip.MustParseAddr("198.19.0.1")
	t.holds(t.annotated(key, "true"), first)
	t.holds(t.annotated(key, "true"), first.Next())

	third := t.annotated(key, "true")
	t.event(third, "PoolExhausted", "add addresses")
	t.Must(dc.Cluster.UpdateService(t.Context(), third, func(s *corev1.Service) { s.Spec.Ports[0].Port = 443 }))
	_, err := dc.Cluster.WaitIngress(t.Context(), labtest.Patience, third) // the pool is full, so it shares
	t.Must(err)
}
