package ipam

import (
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"time"

	"go4.org/netipx"
	"pgregory.net/rapid"

	"github.com/fairlead-lb/fairlead/internal/model"
)

// world is an API server, a leader whose watch lags, and a network that keeps
// writes for any time, those of dead leaders too. It judges each write as it is decided and as it lands.
type world struct {
	services map[model.NamespacedName]*model.AllocatorService
	version  int64
	actual   addressPlan

	leader   *State
	seen     addressPlan
	unseen   []worldEvent
	inFlight []sentWrite

	// What the judge remembers of each Service, apart from its status.
	poolEdited    map[model.NamespacedName]bool // since it got its addresses, or since the upgrade
	assignedUnder map[model.NamespacedName]int  // the version of the pools
}

// addressPlan is the pools and the reservation at one time.
type addressPlan struct {
	pools        map[model.NamespacedName]*model.Pool
	poolsVersion int
	reserved     model.Reservations
}

type worldEvent struct {
	changes model.AllocatorChanges
	plan    addressPlan
}

type sentWrite struct {
	model.StatusWrite
	poolsVersion int
}

// allows reports whether an address is in a pool that the Service may use. Of two, p is the older.
func (p addressPlan) allows(s *model.AllocatorService, addr netip.Addr) bool {
	for _, name := range []string{"p", "q"} {
		pool := p.pools[model.NamespacedName{Name: name}]
		if pool != nil && slices.ContainsFunc(pool.Ranges, func(r netipx.IPRange) bool { return r.Contains(addr) }) {
			return s.Pool == "" || s.Pool == name
		}
	}
	return false
}

func (p addressPlan) reserves(addr netip.Addr) bool {
	return len(p.reserved) > 0 && p.reserved[0].Prefix.Contains(addr)
}

func (p addressPlan) reservations() map[model.ReservationSource]*model.Reservations {
	return map[model.ReservationSource]*model.Reservations{{Resource: "any"}: &p.reserved}
}

func pick[T any](t *rapid.T, label string, from ...T) T {
	return rapid.SampledFrom(from).Draw(t, label)
}

func newWorld(t *rapid.T) *world {
	w := &world{
		services:      map[model.NamespacedName]*model.AllocatorService{},
		actual:        addressPlan{pools: map[model.NamespacedName]*model.Pool{}},
		poolEdited:    map[model.NamespacedName]bool{},
		assignedUnder: map[model.NamespacedName]int{},
	}
	w.newLeader(t)
	return w
}

func (w *world) newService(name string) *model.AllocatorService {
	return &model.AllocatorService{
		Object:    model.Object{Name: model.NamespacedName{Name: name}, UID: fmt.Sprint(w.version)},
		Created:   time.Unix(w.version, 0),
		Class:     model.PoolClass,
		Families:  []model.Family{model.IPv4},
		AllOrNone: true,
	}
}

func (w *world) publish(changes model.AllocatorChanges) {
	w.unseen = append(w.unseen, worldEvent{changes, w.actual})
}

func (w *world) store(name model.NamespacedName, s *model.AllocatorService) {
	w.version++
	old := w.services[name]
	if s != nil {
		s.Version = fmt.Sprint(w.version)
	}
	if old == nil || s == nil || len(s.StatusIPs) == 0 {
		delete(w.poolEdited, name)
	} else if old.Pool != s.Pool {
		w.poolEdited[name] = true
	}
	setOrDelete(w.services, name, s)
	w.publish(model.AllocatorChanges{Services: map[model.NamespacedName]*model.AllocatorService{name: s}})
}

// setPool deletes a pool that has no ranges.
func (w *world) setPool(name string, ranges ...string) {
	key := model.NamespacedName{Name: name}
	var p *model.Pool
	if len(ranges) > 0 {
		p = newPoolSpec(name, ranges...)
	}
	w.actual.pools = maps.Clone(w.actual.pools)
	w.actual.poolsVersion++
	setOrDelete(w.actual.pools, key, p)
	w.publish(model.AllocatorChanges{Pools: map[model.NamespacedName]*model.Pool{key: p}})
}

func (w *world) reserve(prefix string) {
	w.actual.reserved = nil
	if prefix != "" {
		w.actual.reserved = model.Reserve(model.UsedByPods, "the test", netip.MustParsePrefix(prefix))
	}
	w.publish(model.AllocatorChanges{Reserved: w.actual.reservations()})
}

func (w *world) oldestFirst() []*model.AllocatorService {
	return slices.SortedFunc(maps.Values(w.services), (*model.AllocatorService).CompareAge)
}

func (w *world) holders(addr netip.Addr) []*model.AllocatorService {
	return slices.DeleteFunc(w.oldestFirst(), func(s *model.AllocatorService) bool {
		return !slices.Contains(s.StatusIPs, addr)
	})
}

func (w *world) inUse(addr netip.Addr) bool {
	return slices.ContainsFunc(w.oldestFirst(), func(s *model.AllocatorService) bool {
		return slices.Contains(s.StatusIPs, addr) || slices.Contains(s.Requested, addr)
	})
}

func (w *world) anySwapping() bool {
	return slices.ContainsFunc(w.oldestFirst(), func(s *model.AllocatorService) bool {
		return s.Class == model.PoolClass && s.Record.Swapping
	})
}

func (w *world) newLeader(*rapid.T) {
	w.leader = New(model.AllocatorSettings{}, func(model.Object, []model.Issue) {})
	w.unseen = nil
	w.seen = w.actual
	w.leader.Observe(model.AllocatorChanges{
		Services: maps.Clone(w.services),
		Pools:    w.actual.pools,
		Reserved: w.actual.reservations(),
	})
	fences := w.leader.Fences()
	slices.SortFunc(fences, func(a, b model.StatusWrite) int { return a.Service.CompareAge(b.Service) })
	for _, fence := range fences {
		w.inFlight = append(w.inFlight, sentWrite{StatusWrite: fence})
	}
}

// upgrade takes the present addresses for those that an allocator left which kept no record.
func (w *world) upgrade(t *rapid.T) {
	for _, old := range w.oldestFirst() {
		s := *old
		s.Record = model.AllocationRecord{}
		w.store(s.Name, &s)
	}
	clear(w.poolEdited)
	for name := range w.services {
		w.assignedUnder[name] = -1
	}
	w.newLeader(t)
}

func (w *world) workSome(t *rapid.T) { w.work(t, pick(t, "events", 100, 1, 0)) }

// work lets the leader see some events, and decide all that it can.
func (w *world) work(t *rapid.T, events int) {
	events = min(events, len(w.unseen))
	for _, event := range w.unseen[:events] {
		w.leader.Observe(event.changes)
		w.seen = event.plan
	}
	w.unseen = w.unseen[events:]
	for {
		write, ok := w.leader.Next()
		if !ok {
			return
		}
		s := write.Service
		for _, addr := range without(write.Addrs, s.StatusIPs) {
			if len(s.Issues) > 0 || !w.seen.allows(s, addr) || w.seen.reserves(addr) {
				t.Fatalf("%s may not have %s", s.Name, addr)
			}
		}
		w.inFlight = append(w.inFlight, sentWrite{write, w.seen.poolsVersion})
	}
}

func (w *world) landSome(t *rapid.T) {
	for n := pick(t, "writes", 1, 3); n > 0 && len(w.inFlight) > 0; n-- {
		w.land(t, len(w.inFlight)-1-rapid.IntRange(0, len(w.inFlight)-1).Draw(t, "age"))
	}
}

func (w *world) land(t *rapid.T, i int) {
	write := w.inFlight[i]
	w.inFlight = slices.Delete(w.inFlight, i, i+1)
	old := w.services[write.Service.Name]
	if old == nil || old.Version != write.Service.Version {
		return
	}
	for _, lost := range without(old.StatusIPs, write.Addrs) {
		w.checkLoss(t, old, lost, write.StatusWrite)
	}
	if len(without(write.Addrs, old.StatusIPs)) > 0 {
		w.assignedUnder[old.Name] = write.poolsVersion
	}
	next := *old
	next.StatusIPs = write.Addrs
	next.Record = write.Record
	w.store(next.Name, &next)
	for _, addr := range next.StatusIPs {
		for _, other := range w.holders(addr) {
			shared := next.SharingKey != "" && other.SharingKey == next.SharingKey && other.Ports[0] != next.Ports[0]
			if other != &next && !shared {
				t.Fatalf("%s and %s both have %s", next.Name, other.Name, addr)
			}
		}
	}
}

// checkLoss wants a reason for each address that a Service loses.
func (w *world) checkLoss(t *rapid.T, s *model.AllocatorService, lost netip.Addr, write model.StatusWrite) {
	named := ofFamily(s.Requested, model.FamilyOf(lost))
	namesAnother := len(named) > 0 && named[0] != lost
	switch {
	case len(s.Issues) > 0:
	case namesAnother && (slices.Contains(write.Addrs, named[0]) || write.Record.Swapping):
		return
	case w.poolEdited[s.Name] && s.Pool != "" && len(write.Addrs) > 0:
		return
	}
	t.Fatalf("%s went from %v to %v unasked", s.Name, s.StatusIPs, write.Addrs)
}

func (w *world) settle(t *rapid.T) {
	for range 200 + len(w.inFlight) {
		w.work(t, len(w.unseen))
		if len(w.inFlight) == 0 {
			return
		}
		w.land(t, 0)
	}
	t.Fatalf("it never comes to rest")
}
