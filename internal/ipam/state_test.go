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

// fixture is a State whose writes land at once.
type fixture struct {
	testing.TB
	*State
	stored   map[string]*model.AllocatorService
	reasons  map[string][]model.EventReason
	messages map[string]string
	clock    int64
}

func newFixture(t testing.TB) *fixture {
	return newFixtureWith(t,
		model.AllocatorSettings{NodeAddresses: true, RefusedPorts: []model.PortRange{{First: 22, Last: 22}}})
}

func newFixtureWith(t testing.TB, settings model.AllocatorSettings) *fixture {
	f := &fixture{
		TB:       t,
		stored:   map[string]*model.AllocatorService{},
		reasons:  map[string][]model.EventReason{},
		messages: map[string]string{},
	}
	f.State = New(settings, func(o model.Object, issues []model.Issue) {
		f.reasons[o.Name.Name] = nil
		f.messages[o.Name.Name] = ""
		for _, issue := range issues {
			f.reasons[o.Name.Name] = append(f.reasons[o.Name.Name], issue.Reason)
			f.messages[o.Name.Name] += issue.Message + "\n"
		}
	})
	f.observe(model.AllocatorChanges{Namespaces: map[model.NamespacedName]*labels.Set{{Name: "shop"}: {"team": "a"}}})
	return f
}

func (f *fixture) observe(changes model.AllocatorChanges) {
	f.Observe(changes)
	for {
		w, ok := f.Next()
		if !ok {
			return
		}
		f.land(w)
	}
}

func (f *fixture) land(w model.StatusWrite) {
	next := *w.Service
	next.StatusIPs = w.Addrs
	next.Record = w.Record
	next.UsesNodeAddrs = next.Class == model.NodeAddressClass
	next.Granted = next.Ports
	f.Observe(f.store(&next))
}

// says asserts that an object's Events have all the words.
func (f *fixture) says(name string, words ...string) {
	f.Helper()
	for _, word := range words {
		if !strings.Contains(f.messages[name], word) {
			f.Errorf("the Events of %s do not say %q:\n%s", name, word, f.messages[name])
		}
	}
}

func (f *fixture) store(s *model.AllocatorService) model.AllocatorChanges {
	f.clock++
	s.Version = fmt.Sprint(f.clock)
	f.stored[s.Name.Name] = s
	return model.AllocatorChanges{Services: map[model.NamespacedName]*model.AllocatorService{s.Name: s}}
}

// service creates a Service, or changes it.
func (f *fixture) service(name string, changes ...func(*model.AllocatorService)) {
	s := model.AllocatorService{
		Object:    model.Object{Name: model.NamespacedName{Namespace: "shop", Name: name}},
		Created:   time.Unix(f.clock, 0),
		Class:     model.PoolClass,
		Families:  []model.Family{model.IPv4},
		AllOrNone: true,
		Ports:     []model.ProtocolPort{{Protocol: model.TCP, Number: 80}},
	}
	if old := f.stored[name]; old != nil {
		s = *old
	}
	for _, change := range changes {
		change(&s)
	}
	f.observe(f.store(&s))
}

func (f *fixture) remove(name string) {
	f.observe(model.AllocatorChanges{
		Services: map[model.NamespacedName]*model.AllocatorService{f.stored[name].Name: nil},
	})
}

func (f *fixture) node(name string, node *model.AllocatorNode) {
	f.observe(model.AllocatorChanges{Nodes: map[model.NamespacedName]*model.AllocatorNode{{Name: name}: node}})
}

func newPoolSpec(name string, ranges ...string) *model.Pool {
	p := &model.Pool{
		Object:     model.Object{Name: model.NamespacedName{Name: name}},
		AutoAssign: true,
		Namespaces: labels.Everything(),
		Services:   labels.Everything(),
	}
	for _, text := range ranges {
		p.Ranges = append(p.Ranges, netipx.MustParseIPRange(text))
	}
	return p
}

func (f *fixture) pool(p *model.Pool) {
	p.Created = time.Unix(f.clock, 0)
	f.clock++
	f.observe(model.AllocatorChanges{Pools: map[model.NamespacedName]*model.Pool{p.Name: p}})
}

// has asserts a Service's addresses, and the reasons of its Events.
func (f *fixture) has(name, want string) {
	f.Helper()
	var held []netip.Addr
	if s := f.stored[name]; s != nil {
		held = s.StatusIPs
	}
	words := strings.NewReplacer("[", "", "]", "").Replace(fmt.Sprint(held, f.reasons[name]))
	if got := strings.Join(strings.Fields(words), " "); got != want {
		f.Errorf("%s has %q, want %q", name, got, want)
	}
}

func requests(texts ...string) func(*model.AllocatorService) {
	return func(s *model.AllocatorService) { s.Requested = addrs(texts...) }
}

func namesPool(name string) func(*model.AllocatorService) {
	return func(s *model.AllocatorService) { s.Pool = name }
}

// holds gives a Service addresses as another program would, with no record.
func holds(texts ...string) func(*model.AllocatorService) {
	return func(s *model.AllocatorService) { s.StatusIPs = addrs(texts...) }
}

func misspelt(s *model.AllocatorService)  { s.Issues = []model.Issue{{Reason: model.InvalidService}} }
func corrected(s *model.AllocatorService) { s.Issues = nil }

func shares(key string, port uint16) func(*model.AllocatorService) {
	return func(s *model.AllocatorService) {
		s.SharingKey = key
		s.Ports = []model.ProtocolPort{{Protocol: model.TCP, Number: port}}
	}
}

func dual(required bool) func(*model.AllocatorService) {
	return func(s *model.AllocatorService) {
		s.Families = []model.Family{model.IPv6, model.IPv4}
		s.AllOrNone = required
	}
}

func TestWaitingServicesAreServedOldestFirst(t *testing.T) {
	f := newFixture(t)
	f.service("z")
	f.has("z", "NoAddressSource")
	f.pool(newPoolSpec("p", "192.0.2.1-192.0.2.1"))
	f.service("y")
	f.service("x")
	f.has("z", "192.0.2.1")
	f.has("y", "PoolExhausted")
	f.service("z", func(s *model.AllocatorService) {
		s.Class = model.OtherClass
		s.StatusIPs = nil
	})
	f.has("y", "192.0.2.1")
	f.has("x", "PoolExhausted")
	f.remove("y")
	f.has("x", "192.0.2.1")
}

func TestOthersAddressesArePassedOver(t *testing.T) {
	f := newFixture(t)
	f.node("n", &model.AllocatorNode{Addrs: addrs("192.0.2.254")})
	f.service("other", func(s *model.AllocatorService) {
		s.Class = model.OtherClass
		s.StatusIPs = addrs("192.0.3.1")
		s.ClusterIPs = addrs("192.0.3.2")
		s.ExternalIPs = addrs("192.0.3.3")
	})
	f.service("old")
	f.service("named", requests("192.0.3.4"))
	pool := newPoolSpec("p", "192.0.2.254-192.0.3.6")
	pool.AvoidBuggy = true
	f.pool(pool)
	f.has("old", "192.0.3.5")
	f.has("named", "192.0.3.4")
	f.has("other", "192.0.3.1")
	for addr, want := range map[string]string{
		"192.0.2.254": "AddressTaken",
		"192.0.3.1":   "AddressTaken",
		"192.0.3.0":   "AddressOutsidePool",
	} {
		f.service("late", requests(addr))
		f.has("late", want)
	}
	if got := f.Usage()[0]; got.Used[model.IPv4] != 5 || got.Free != (model.PerFamily[string]{"2", ""}) {
		t.Errorf("the usage is %+v", got)
	}
}

func TestAnAddressMovesWhenAnotherIsNamedAndFree(t *testing.T) {
	f := newFixture(t)
	f.pool(newPoolSpec("p", "192.0.2.1-192.0.2.2"))
	f.service("a")
	f.service("b")
	f.service("a", requests("192.0.2.2"))
	f.has("a", "192.0.2.1 AddressTaken")
	f.remove("b")
	f.has("a", "192.0.2.2")
	f.service("a", requests())
	f.pool(newPoolSpec("q", "192.0.9.1-192.0.9.1"))
	f.has("a", "192.0.2.2")
	f.observe(model.AllocatorChanges{Pools: map[model.NamespacedName]*model.Pool{{Name: "p"}: nil}})
	f.has("a", "192.0.2.2 AddressOutsidePool")
}

func TestFamilies(t *testing.T) {
	f := newFixture(t)
	f.pool(newPoolSpec("four", "192.0.2.1-192.0.2.9"))
	f.service("require", dual(true))
	f.service("prefer", dual(false))
	f.has("require", "NoAddressSource")
	f.has("prefer", "192.0.2.2")
	f.pool(newPoolSpec("six", "2001:db8::-2001:db8::ffff:ffff:ffff:ffff"))
	f.has("require", "2001:db8:: 192.0.2.1")
	f.has("prefer", "192.0.2.2 2001:db8::1")
	f.service("prefer", func(s *model.AllocatorService) { s.Families = s.Families[:1] })
	f.has("prefer", "2001:db8::1")
	if got := f.Usage()[1].Free[model.IPv6]; got != "18446744073709551614" {
		t.Errorf("%s are free", got)
	}
}

func TestSharing(t *testing.T) {
	f := newFixture(t)
	f.pool(newPoolSpec("p", "192.0.2.1-192.0.2.9"))
	f.service("a", shares("k", 80))
	f.service("b", shares("k", 443))
	f.service("c", shares("k", 443))
	f.service("d", shares("other", 25), requests("192.0.2.1"))
	f.has("b", "192.0.2.1")
	f.has("c", "192.0.2.2")
	f.has("d", "AddressTaken")
	f.remove("b")
	f.has("c", "192.0.2.2")

	// As after a restore from a backup: the older has only the key.
	f = newFixture(t)
	f.service("a", shares("k", 80))
	f.service("b", shares("k", 443), requests("192.0.2.5"))
	f.pool(newPoolSpec("p", "192.0.2.1-192.0.2.9"))
	f.has("a", "192.0.2.5")
	f.has("b", "192.0.2.5")
}

func TestSharerWhosePortIsTakenGetsAnotherAddress(t *testing.T) {
	f := newFixture(t)
	f.service("older", shares("true", 80))
	f.service("named", shares("true", 80), requests("192.0.2.1"))
	f.pool(newPoolSpec("p", "192.0.2.1-192.0.2.2"))
	f.has("named", "192.0.2.1")
	f.has("older", "192.0.2.2")
	f.service("third", shares("true", 80))
	f.has("third", "PoolExhausted")
	f.service("named", shares("true", 443))
	f.has("third", "192.0.2.1")
}

func TestMetalLBsKeyJoinsLocalServicesOnlyWithTheSamePods(t *testing.T) {
	local := func(selector string, metalLB bool) func(*model.AllocatorService) {
		return func(s *model.AllocatorService) {
			s.LocalSelector = selector
			s.MetalLBKey = metalLB
		}
	}
	f := newFixture(t)
	f.pool(newPoolSpec("p", "192.0.2.1-192.0.2.9"))
	f.service("web", shares("k", 80), local("app=web", true))
	f.service("tls", shares("k", 443), local("app=web", true))
	f.service("mail", shares("k", 25), local("app=mail", true))
	f.service("ours", shares("k", 53), local("app=dns", false))
	f.has("tls", "192.0.2.1")
	f.has("mail", "192.0.2.2")
	f.has("ours", "192.0.2.1")
}

func TestBadInputKeepsOnlyANewServiceOffTheNodes(t *testing.T) {
	onNodes := func(s *model.AllocatorService) { s.Class = model.NodeAddressClass }
	f := newFixture(t)
	f.node("one", &model.AllocatorNode{Public: model.PerFamily[netip.Addr]{netip.MustParseAddr("10.0.0.1")}})
	f.service("a", onNodes, misspelt)
	f.has("a", "InvalidService")
	f.service("a", corrected)
	f.has("a", "10.0.0.1")
	f.service("a", misspelt)
	f.node("one", &model.AllocatorNode{Public: model.PerFamily[netip.Addr]{netip.MustParseAddr("10.0.0.2")}})
	f.has("a", "10.0.0.2")
}

func TestSelectorsAndOverlap(t *testing.T) {
	f := newFixture(t)
	manual := newPoolSpec("manual", "192.0.2.1-192.0.2.1")
	guarded := newPoolSpec("guarded", "192.0.2.1-192.0.2.3")
	manual.AutoAssign = false
	guarded.Namespaces = labels.SelectorFromSet(labels.Set{"team": "b"})
	guarded.Services = labels.SelectorFromSet(labels.Set{"public": "yes"})
	f.pool(manual)
	f.pool(guarded)
	f.has("guarded", "PoolOverlap")
	f.service("a", func(s *model.AllocatorService) { s.Labels = labels.Set{"public": "yes"} })
	f.service("b")
	f.has("a", "NoAddressSource")
	f.observe(model.AllocatorChanges{Namespaces: map[model.NamespacedName]*labels.Set{{Name: "shop"}: {"team": "b"}}})
	f.has("a", "192.0.2.2")
	f.has("b", "NoAddressSource")
	f.service("b", func(s *model.AllocatorService) { s.Pool = "manual" })
	f.has("b", "192.0.2.1")
}

func TestNodeAddresses(t *testing.T) {
	f := newFixture(t)
	node := func(name, addr string) {
		f.node(name, &model.AllocatorNode{Public: model.PerFamily[netip.Addr]{netip.MustParseAddr(addr)}})
	}
	on := func(ports ...uint16) func(*model.AllocatorService) {
		return func(s *model.AllocatorService) {
			s.Class = model.NodeAddressClass
			s.Ports = nil
			for _, port := range ports {
				s.Ports = append(s.Ports, model.ProtocolPort{Protocol: model.TCP, Number: port})
			}
		}
	}
	node("one", "10.0.0.1")
	f.service("a", on(80))
	f.service("b", on(80, 443))
	f.service("c", on(443), func(s *model.AllocatorService) { s.Local = true })
	f.service("ssh", on(22))
	node("two", "10.0.0.2")
	f.has("a", "10.0.0.1 10.0.0.2")
	f.has("b", "PortConflict")
	f.has("c", "")
	f.has("ssh", "PortConflict")
	f.observe(model.AllocatorChanges{
		Slices: map[model.NamespacedName]*model.AllocatorSlice{
			{Name: "s"}: {Service: f.stored["c"].Name, Nodes: []string{"two", "gone"}},
		},
	})
	f.has("c", "10.0.0.2")
	f.remove("a")
	f.has("b", "10.0.0.1 10.0.0.2")
	f.has("c", "PortConflict")
	f.service("earlier", on(8080), func(s *model.AllocatorService) { s.StatusIPs = addrs("192.0.2.1") })
	f.has("earlier", "192.0.2.1 AddressOutsidePool")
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
				f := newFixture(b)
				f.pool(newPoolSpec("p", c.addresses))
				for i := range c.services {
					f.service(fmt.Sprint(i), func(s *model.AllocatorService) {
						s.Families = []model.Family{model.IPv6}
					})
				}
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*c.services), "ns/assignment")
		})
	}
}

func TestSharingKeyDoesNotOpenAPoolThatMustBeNamed(t *testing.T) {
	f := newFixture(t)
	public := newPoolSpec("public", "192.0.2.1-192.0.2.9")
	public.AutoAssign = false
	f.pool(public)
	f.pool(newPoolSpec("internal", "10.9.0.1-10.9.0.9"))
	f.service("web", shares("true", 80), namesPool("public"))
	f.service("db", shares("true", 5432))
	f.service("tls", shares("true", 443), namesPool("public"))
	f.has("db", "10.9.0.1")
	f.has("tls", "192.0.2.1")
}

func TestWithheldServiceTakesNoPortOnTheNodes(t *testing.T) {
	f := newFixture(t)
	node := &model.AllocatorNode{Addrs: addrs("10.0.1.11")}
	node.Public[model.IPv4] = node.Addrs[0]
	f.node("n", node)
	onNodes := func(s *model.AllocatorService) { s.Class = model.NodeAddressClass }
	f.service("older", onNodes, misspelt)
	f.service("younger", onNodes)
	f.has("younger", "10.0.1.11")
	f.service("older", corrected)
	f.has("older", "10.0.1.11")
	f.has("younger", "PortConflict")
}
