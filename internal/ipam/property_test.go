package ipam

import (
	"flag"
	"fmt"
	"maps"
	"net/netip"
	"os"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/fairlead-lb/fairlead/internal/model"
)

// TestMain fixes the seed. Pass -rapid.seed=0 -rapid.checks=N to search further.
func TestMain(m *testing.M) {
	for name, value := range map[string]string{
		"rapid.seed":       "1",
		"rapid.checks":     "1000",
		"rapid.steps":      "80",
		"rapid.nofailfile": "true",
	} {
		if err := flag.Set(name, value); err != nil {
			panic(err)
		}
	}
	os.Exit(m.Run())
}

var candidates = addrs("192.0.2.1", "192.0.2.2", "192.0.2.3", "192.0.2.4")

func (w *world) editService(t *rapid.T) {
	name := model.NamespacedName{Name: pick(t, "service", "a", "b", "c", "d")}
	old := w.services[name]
	if old == nil {
		s := w.newService(name.Name)
		shares(pick(t, "key", "", "", "k"), pick[uint16](t, "port", 80, 443))(s)
		s.Pool = pick(t, "pool", "", "", "p", "q")
		if pick(t, "dual-stack", false, false, true) {
			dual(pick(t, "required", false, true))(s)
		}
		w.store(name, s)
		return
	}
	s := *old
	s.Class = model.PoolClass
	switch pick(t, "edit", "pool alone", "pool alone", "pool", "address", "no address", "spelling", "type", "delete") {
	case "pool":
		s.Pool = pick(t, "pool", "", "p", "q")
	case "pool alone":
		s.Pool = pick(t, "pool", "p", "q")
		s.Requested = nil
	case "address":
		s.Requested = []netip.Addr{pick(t, "named", candidates...)}
	case "no address":
		s.Requested = nil
	case "spelling":
		pick(t, "spelling", misspelt, corrected, corrected)(&s)
	case "type":
		s.Class = model.OtherClass
		s.StatusIPs = nil // the API server clears the addresses, and leaves the conditions
	case "delete":
		w.store(name, nil)
		return
	}
	w.store(name, &s)
}

// nameEachOthers has the Services that hold IPv4 addresses name them in another order.
func (w *world) nameEachOthers(t *rapid.T) {
	var holders []*model.AllocatorService
	for _, s := range w.oldestFirst() {
		if len(ofFamily(s.StatusIPs, model.IPv4)) > 0 {
			holders = append(holders, s)
		}
	}
	for i, other := range rapid.Permutation(holders).Draw(t, "order") {
		s := *holders[i]
		s.Pool = ""
		s.Requested = ofFamily(other.StatusIPs, model.IPv4)
		w.store(s.Name, &s)
	}
}

func (w *world) editPool(t *rapid.T) {
	name := pick(t, "pool", "p", "q")
	ranges := pick(t, "ranges",
		[]string{"192.0.2.1-192.0.2.4", "2001:db8::1-2001:db8::2"},
		[]string{"192.0.2.1-192.0.2.2"},
		[]string{"192.0.2.3-192.0.2.4", "2001:db8::3-2001:db8::4"},
		nil)
	w.setPool(name, ranges...)
}

func (w *world) editReservation(t *rapid.T) {
	w.reserve(pick(t, "reserved", "", "", "192.0.2.1/32", "192.0.2.2/31"))
}

func TestNoAddressIsHeldTwiceAndNoneMovesUnasked(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		w := newWorld(t)
		if pick(t, "pools at the start", true, true, false) {
			w.setPool("p", "192.0.2.1-192.0.2.2", "2001:db8::1-2001:db8::2")
			w.setPool("q", "192.0.2.3-192.0.2.4")
		}
		t.Repeat(map[string]func(*rapid.T){
			"service": w.editService, "service again": w.editService, "another service": w.editService,
			"crash": w.newLeader, "work": w.workSome, "work again": w.workSome, "land": w.landSome, "rest": w.rest,
			"rare": func(t *rapid.T) {
				pick(t, "change", w.nameEachOthers, w.editPool, w.editReservation, w.upgrade)(t)
			},
		})
		w.rest(t)
		w.upgrade(t)
		w.settle(t)
	})
}

// rest leaves the leader in peace. It must then do all that is due, and all that a new leader could.
func (w *world) rest(t *rapid.T) {
	w.settle(t)
	for _, s := range w.services {
		w.checkServed(t, s)
		w.checkInNoCycle(t, s)
	}
	settled := maps.Clone(w.services)
	w.newLeader(t)
	w.settle(t)
	for name, s := range w.services {
		if !slices.Equal(s.StatusIPs, settled[name].StatusIPs) {
			t.Fatalf("%s was left with %v, though it could have %v", name, settled[name].StatusIPs, s.StatusIPs)
		}
	}
}

// checkServed finds a Service that names no address, and lacks one of its pool though one is free.
func (w *world) checkServed(t *rapid.T, s *model.AllocatorService) {
	if s.Class != model.PoolClass || len(s.Issues) > 0 || len(s.Requested) > 0 || len(s.Families) > 1 {
		return
	}
	if len(s.StatusIPs) > 0 {
		// If the pools have not changed since it got the address, only an edit can have put that outside its pool.
		editedOut := w.assignedUnder[s.Name] == w.actual.poolsVersion && !w.actual.allows(s, s.StatusIPs[0])
		if !editedOut {
			return
		}
	}
	for _, addr := range candidates {
		if w.actual.allows(s, addr) && !w.actual.reserves(addr) && !w.inUse(addr) {
			t.Fatalf("%s names the pool %q and has %v, though %s is free", s.Name, s.Pool, s.StatusIPs, addr)
		}
	}
}

// checkInNoCycle finds single-stack Services that wait for nothing but each other.
func (w *world) checkInNoCycle(t *rapid.T, first *model.AllocatorService) {
	s := first
	for range w.services {
		if len(s.Issues) > 0 || len(s.Requested) == 0 || len(s.Families) > 1 || s.Record.Swapping {
			return
		}
		wanted := s.Requested[0]
		holders := w.holders(wanted)
		if len(holders) != 1 || holders[0] == s || !w.actual.allows(s, wanted) || w.actual.reserves(wanted) {
			return
		}
		s = holders[0]
		if s == first && !w.anySwapping() {
			t.Fatalf("%s was left in a cycle", first.Name)
		}
	}
}

// Services name each other's addresses in any order, in both families and in pairs that share,
// while older and younger ones name the same addresses or want any. Leaders die and writes come late.
func TestEverySwapFinishes(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		count := rapid.IntRange(2, 5).Draw(t, "addresses")
		w := newWorld(t)
		w.setPool("p", fmt.Sprintf("192.0.2.1-192.0.2.%d", count), fmt.Sprintf("2001:db8::1-2001:db8::%d", count))
		var v4, v6 []netip.Addr
		for i := range count {
			v4 = append(v4, netip.MustParseAddr(fmt.Sprint("192.0.2.", i+1)))
			v6 = append(v6, netip.MustParseAddr(fmt.Sprint("2001:db8::", i+1)))
		}
		addRivals := func(age string) {
			for i := range pick(t, age+" rivals", 0, 1, 2) {
				s := w.newService(fmt.Sprint(age, i))
				s.Requested = pick(t, "named", nil, v4[:1], v4[1:2])
				misspelt(s) // until the others have their addresses
				w.store(s.Name, s)
			}
		}
		addRivals("older")
		want := map[model.NamespacedName][]netip.Addr{}
		newV4 := rapid.Permutation(v4).Draw(t, "IPv4")
		newV6 := rapid.Permutation(v6).Draw(t, "IPv6")
		for i := range count {
			for port := range pick[uint16](t, "sharers", 1, 1, 2) {
				s := w.newService(fmt.Sprint("member", i, port))
				dual(pick(t, "required", false, true))(s)
				shares(fmt.Sprint("key", i), 1+port)(s)
				s.StatusIPs = []netip.Addr{v4[i], v6[i]}
				want[s.Name] = []netip.Addr{newV4[i], newV6[i]}
				w.store(s.Name, s)
			}
		}
		addRivals("younger")

		for _, old := range w.oldestFirst() {
			s := *old
			corrected(&s)
			if named, member := want[s.Name]; member {
				s.Requested = named
			}
			w.store(s.Name, &s)
		}
		w.newLeader(t)
		t.Repeat(map[string]func(*rapid.T){
			"crash": w.newLeader, "work": w.workSome, "work again": w.workSome, "land": w.landSome,
			"land again": w.landSome,
		})
		w.settle(t)
		for name, named := range want {
			s := w.services[name]
			if len(without(named, s.StatusIPs)) > 0 || s.Record.Swapping {
				t.Fatalf("%s has %v and %+v, want %v", name, s.StatusIPs, s.Record, named)
			}
		}
	})
}
