package ipam

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"go4.org/netipx"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/fairlead-lb/fairlead/internal/model"
)

func addrs(texts ...string) (all []netip.Addr) {
	for _, text := range texts {
		all = append(all, netip.MustParseAddr(text))
	}
	return all
}

// desk is a Book whose writes land at once.
type desk struct {
	testing.TB
	*State
	stored map[string]*model.AllocatorService
	causes map[string][]model.EventReason
	clock  int64
}

func newDesk(t testing.TB) *desk {
	d := &desk{TB: t, stored: map[string]*model.AllocatorService{}, causes: map[string][]model.EventReason{}}
	d.State = New(model.AllocatorSettings{NodeAddresses: true, RefusedPorts: []model.PortRange{{First: 22, Last: 22}}}, func(o model.Object, faults []model.Issue) {
		d.causes[o.Name.Name] = nil
		for _, fault := range faults {
			d.causes[o.Name.Name] = append(d.causes[o.Name.Name], fault.Reason)
		}
	})
	d.observe(model.AllocatorChanges{Namespaces: map[model.NamespacedName]*labels.Set{{Name: "shop"}: {"team": "a"}}})
	return d
}

func (d *desk) observe(changes model.AllocatorChanges) {
	d.Observe(changes)
	for w, ok := d.Next(); ok; w, ok = d.Next() {
		next := *w.Service
		next.StatusIPs, next.UsesNodeAddrs = w.Addrs, next.Class == model.NodeAddressClass
		next.Granted = next.Ports
		d.Observe(d.store(&next))
	}
}

func (d *desk) store(s *model.AllocatorService) model.AllocatorChanges {
	d.clock++
	s.Version, d.stored[s.Name.Name] = fmt.Sprint(d.clock), s
	return model.AllocatorChanges{Services: map[model.NamespacedName]*model.AllocatorService{s.Name: s}}
}

// service creates a Service, or changes it.
func (d *desk) service(name string, changes ...func(*model.AllocatorService)) {
	s := model.AllocatorService{
		Object:  model.Object{Name: model.NamespacedName{Namespace: "shop", Name: name}},
		Created: time.Unix(d.clock, 0), Class: model.PoolClass, Families: []model.Family{model.IPv4}, AllOrNone: true, Ports: []model.ProtocolPort{{Protocol: model.TCP, Number: 80}},
	}
	if old := d.stored[name]; old != nil {
		s = *old
	}
	for _, change := range changes {
		change(&s)
	}
	d.observe(d.store(&s))
}

func (d *desk) remove(name string) {
	d.observe(model.AllocatorChanges{Services: map[model.NamespacedName]*model.AllocatorService{d.stored[name].Name: nil}})
}

func newPoolSpec(name string, ranges ...string) *model.Pool {
	p := &model.Pool{Object: model.Object{Name: model.NamespacedName{Name: name}}, AutoAssign: true, Namespaces: labels.Everything(), Services: labels.Everything()}
	for _, text := range ranges {
		p.Ranges = append(p.Ranges, netipx.MustParseIPRange(text))
	}
	return p
}

func (d *desk) pool(p *model.Pool) {
	p.Created = time.Unix(d.clock, 0)
	d.clock++
	d.observe(model.AllocatorChanges{Pools: map[model.NamespacedName]*model.Pool{p.Name: p}})
}

// has asserts a Service's addresses, and the causes of its Events.
func (d *desk) has(name, want string) {
	d.Helper()
	var held []netip.Addr
	if s := d.stored[name]; s != nil {
		held = s.StatusIPs
	}
	if got := strings.Join(strings.Fields(strings.NewReplacer("[", "", "]", "").Replace(fmt.Sprint(held, d.causes[name]))), " "); got != want {
		d.Errorf("%s has %q, want %q", name, got, want)
	}
}

func asks(texts ...string) func(*model.AllocatorService) {
	return func(s *model.AllocatorService) { s.Requested = addrs(texts...) }
}

func shares(key string, port uint16) func(*model.AllocatorService) {
	return func(s *model.AllocatorService) {
		s.SharingKey, s.Ports = key, []model.ProtocolPort{{Protocol: model.TCP, Number: port}}
	}
}

func dual(required bool) func(*model.AllocatorService) {
	return func(s *model.AllocatorService) {
		s.Families, s.AllOrNone = []model.Family{model.IPv6, model.IPv4}, required
	}
}

func TestWaitingServicesAreServedOldestFirst(t *testing.T) {
	d := newDesk(t)
	d.service("z")
	d.has("z", "NoAddressSource")
	d.pool(newPoolSpec("p", "192.0.2.1-192.0.2.1"))
	d.service("y")
	d.service("x")
	d.has("z", "192.0.2.1")
	d.has("y", "PoolExhausted")
	d.service("z", func(s *model.AllocatorService) { s.Class, s.StatusIPs = model.OtherClass, nil })
	d.has("y", "192.0.2.1")
	d.has("x", "PoolExhausted")
	d.remove("y")
	d.has("x", "192.0.2.1")
}

func TestOthersAddressesArePassedOver(t *testing.T) {
	d := newDesk(t)
	d.observe(model.AllocatorChanges{Nodes: map[model.NamespacedName]*model.AllocatorNode{{Name: "n"}: {Addrs: addrs("192.0.2.254")}}})
	d.service("other", func(s *model.AllocatorService) {
		s.Class, s.StatusIPs, s.ClusterIPs, s.ExternalIPs = model.OtherClass, addrs("192.0.3.1"), addrs("192.0.3.2"), addrs("192.0.3.3")
	})
	d.service("old")
	d.service("named", asks("192.0.3.4"))
	pool := newPoolSpec("p", "192.0.2.254-192.0.3.6")
	pool.AvoidBuggy = true
	d.pool(pool)
	d.has("old", "192.0.3.5")
	d.has("named", "192.0.3.4")
	d.has("other", "192.0.3.1")
	for addr, want := range map[string]string{"192.0.2.254": "AddressTaken", "192.0.3.1": "AddressTaken", "192.0.3.0": "AddressOutsidePool"} {
		d.service("late", asks(addr))
		d.has("late", want)
	}
	if got := d.Usage()[0]; got.Used[model.IPv4] != 5 || got.Free != (model.PerFamily[string]{"2", ""}) {
		t.Errorf("the usage is %+v", got)
	}
}

func TestAnAddressMovesOnlyWhenAnotherIsNamedAndFree(t *testing.T) {
	d := newDesk(t)
	d.pool(newPoolSpec("p", "192.0.2.1-192.0.2.2"))
	d.service("a")
	d.service("b")
	d.service("a", asks("192.0.2.2"))
	d.has("a", "192.0.2.1 AddressTaken")
	d.remove("b")
	d.has("a", "192.0.2.2")
	d.service("a", asks(), func(s *model.AllocatorService) { s.Pool = "q" })
	d.pool(newPoolSpec("q", "192.0.9.1-192.0.9.1"))
	d.has("a", "192.0.2.2 AddressOutsidePool")
	d.observe(model.AllocatorChanges{Pools: map[model.NamespacedName]*model.Pool{{Name: "p"}: nil}})
	d.has("a", "192.0.2.2 AddressOutsidePool")
}

func TestFamilies(t *testing.T) {
	d := newDesk(t)
	d.pool(newPoolSpec("four", "192.0.2.1-192.0.2.9"))
	d.service("require", dual(true))
	d.service("prefer", dual(false))
	d.has("require", "NoAddressSource")
	d.has("prefer", "192.0.2.2")
	d.pool(newPoolSpec("six", "2001:db8::-2001:db8::ffff:ffff:ffff:ffff"))
	d.has("require", "2001:db8:: 192.0.2.1")
	d.has("prefer", "192.0.2.2 2001:db8::1")
	d.service("prefer", func(s *model.AllocatorService) { s.Families = s.Families[:1] })
	d.has("prefer", "2001:db8::1")
	if got := d.Usage()[1].Free[model.IPv6]; got != "18446744073709551614" {
		t.Errorf("%s are free", got)
	}
}

func TestSharing(t *testing.T) {
	d := newDesk(t)
	d.pool(newPoolSpec("p", "192.0.2.1-192.0.2.9"))
	d.service("a", shares("k", 80))
	d.service("b", shares("k", 443))
	d.service("c", shares("k", 443))
	d.service("d", shares("other", 25), asks("192.0.2.1"))
	d.has("b", "192.0.2.1")
	d.has("c", "AddressTaken")
	d.has("d", "AddressTaken")
	d.remove("b")
	d.has("c", "192.0.2.1")

	// As after a restore from a backup: the older has only the key.
	d = newDesk(t)
	d.service("a", shares("k", 80))
	d.service("b", shares("k", 443), asks("192.0.2.5"))
	d.pool(newPoolSpec("p", "192.0.2.1-192.0.2.9"))
	d.has("a", "192.0.2.5")
	d.has("b", "192.0.2.5")
}

func TestSelectorsAndOverlap(t *testing.T) {
	d := newDesk(t)
	manual, guarded := newPoolSpec("manual", "192.0.2.1-192.0.2.1"), newPoolSpec("guarded", "192.0.2.1-192.0.2.3")
	manual.AutoAssign = false
	guarded.Namespaces, guarded.Services = labels.SelectorFromSet(labels.Set{"team": "b"}), labels.SelectorFromSet(labels.Set{"public": "yes"})
	d.pool(manual)
	d.pool(guarded)
	d.has("guarded", "PoolOverlap")
	d.service("a", func(s *model.AllocatorService) { s.Labels = labels.Set{"public": "yes"} })
	d.service("b")
	d.has("a", "NoAddressSource")
	d.observe(model.AllocatorChanges{Namespaces: map[model.NamespacedName]*labels.Set{{Name: "shop"}: {"team": "b"}}})
	d.has("a", "192.0.2.2")
	d.has("b", "NoAddressSource")
	d.service("b", func(s *model.AllocatorService) { s.Pool = "manual" })
	d.has("b", "192.0.2.1")
}

func TestNodeAddresses(t *testing.T) {
	d := newDesk(t)
	node := func(name, addr string) {
		d.observe(model.AllocatorChanges{Nodes: map[model.NamespacedName]*model.AllocatorNode{{Name: name}: {Public: model.PerFamily[netip.Addr]{netip.MustParseAddr(addr)}}}})
	}
	on := func(ports ...uint16) func(*model.AllocatorService) {
		return func(s *model.AllocatorService) {
			s.Class, s.Ports = model.NodeAddressClass, nil
			for _, port := range ports {
				s.Ports = append(s.Ports, model.ProtocolPort{Protocol: model.TCP, Number: port})
			}
		}
	}
	node("one", "10.0.0.1")
	d.service("a", on(80))
	d.service("b", on(80, 443))
	d.service("c", on(443), func(s *model.AllocatorService) { s.Local = true })
	d.service("ssh", on(22))
	node("two", "10.0.0.2")
	d.has("a", "10.0.0.1 10.0.0.2")
	d.has("b", "PortConflict")
	d.has("c", "")
	d.has("ssh", "PortConflict")
	d.observe(model.AllocatorChanges{Slices: map[model.NamespacedName]*model.AllocatorSlice{{Name: "s"}: {Service: d.stored["c"].Name, Nodes: []string{"two", "gone"}}}})
	d.has("c", "10.0.0.2")
	d.remove("a")
	d.has("b", "10.0.0.1 10.0.0.2")
	d.has("c", "PortConflict")
	d.service("earlier", on(8080), func(s *model.AllocatorService) { s.StatusIPs = addrs("192.0.2.1") })
	d.has("earlier", "192.0.2.1 AddressOutsidePool")
}

func TestBuggyAddressesAreCountedAsTheyAreSkipped(t *testing.T) {
	ends := addrs("10.0.0.0", "10.0.0.1", "10.0.0.254", "10.0.0.255", "10.0.1.0", "10.0.1.1", "10.0.2.255")
	p := &pool{Pool: &model.Pool{AvoidBuggy: true}}
	for i, from := range ends {
		for _, to := range ends[i:] {
			var want int64
			for addr := from; !to.Less(addr); addr = addr.Next() {
				if !slices.Contains([]byte{0, 255}, addr.As4()[3]) {
					want++
				}
			}
			if got := p.size(netipx.IPRangeFrom(from, to)); got.Int64() != want {
				t.Errorf("%s-%s has %s, want %d", from, to, got, want)
			}
		}
	}
}

// BenchmarkAssign reports the time and the memory for each assignment.
func BenchmarkAssign(b *testing.B) {
	for _, c := range []struct {
		name, addresses string
		services        int
	}{
		{"200 in a /120", "2001:db8::-2001:db8::ff", 200},
		{"200 in a /64", "2001:db8::-2001:db8::ffff:ffff:ffff:ffff", 200},
		{"500 in a /64", "2001:db8::-2001:db8::ffff:ffff:ffff:ffff", 500},
		{"5000 in a /64", "2001:db8::-2001:db8::ffff:ffff:ffff:ffff", 5000},
	} {
		b.Run(c.name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				d := newDesk(b)
				d.pool(newPoolSpec("p", c.addresses))
				for i := range c.services {
					d.service(fmt.Sprint(i), func(s *model.AllocatorService) { s.Families = []model.Family{model.IPv6} })
				}
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*c.services), "ns/assignment")
		})
	}
}
