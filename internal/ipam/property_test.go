package ipam

import (
	"flag"
	"fmt"
	"maps"
	"os"
	"slices"
	"testing"
	"time"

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

var candidates = addrs("192.0.2.1", "192.0.2.2", "192.0.2.3")

// world is an API server, a leader whose watch lags, and a network that keeps
// writes for any time, those of dead leaders too.
type world struct {
	services map[model.NamespacedName]*model.AllocatorService
	pools    map[model.NamespacedName]*model.Pool
	version  int64

	leader   *State
	unseen   []model.AllocatorChanges
	inFlight []model.StatusWrite
}

func pick[T any](t *rapid.T, label string, from ...T) T {
	return rapid.SampledFrom(from).Draw(t, label)
}

func (w *world) store(name model.NamespacedName, s *model.AllocatorService) {
	w.version++
	if s != nil {
		s.Version = fmt.Sprint(w.version)
	}
	setOrDelete(w.services, name, s)
	w.unseen = append(w.unseen, model.AllocatorChanges{
		Services: map[model.NamespacedName]*model.AllocatorService{name: s},
	})
}

func (w *world) editService(t *rapid.T) {
	name := model.NamespacedName{Name: pick(t, "service", "a", "b", "c", "d")}
	if pick(t, "deleted", false, false, true) {
		w.store(name, nil)
		return
	}
	s := model.AllocatorService{
		Object:     model.Object{Name: name, UID: fmt.Sprint(w.version)},
		Created:    time.Unix(w.version, 0),
		Class:      model.PoolClass,
		Families:   []model.Family{model.IPv4},
		SharingKey: pick(t, "key", "", "", "k"),
		Ports:      []model.ProtocolPort{{Protocol: model.TCP, Number: pick[uint16](t, "port", 80, 443)}},
	}
	if old := w.services[name]; old != nil {
		s = *old
	}
	if pick(t, "other type", false, false, false, true) {
		s.Class = model.OtherClass
		s.StatusIPs = nil // the API server clears the status
		w.store(name, &s)
		return
	}
	s.Class = model.PoolClass
	s.Pool = pick(t, "pool", "", "", "p", "q")
	s.Requested = nil
	if i := pick(t, "named", -1, -1, -1, 0, 1, 2); i >= 0 {
		s.Requested = candidates[i : i+1]
	}
	w.store(name, &s)
}

func (w *world) editPool(t *rapid.T) {
	name := model.NamespacedName{Name: pick(t, "pool", "p", "q")}
	var p *model.Pool
	if text := pick(t, "range", "192.0.2.1-192.0.2.3", "192.0.2.1-192.0.2.1", "192.0.2.2-192.0.2.3", ""); text != "" {
		p = newPoolSpec(name.Name, text)
	}
	setOrDelete(w.pools, name, p)
	w.unseen = append(w.unseen, model.AllocatorChanges{Pools: map[model.NamespacedName]*model.Pool{name: p}})
}

func (w *world) newLeader(*rapid.T) {
	w.leader = New(model.AllocatorSettings{}, func(model.Object, []model.Issue) {})
	w.unseen = nil
	w.leader.Observe(model.AllocatorChanges{Services: maps.Clone(w.services), Pools: maps.Clone(w.pools)})
	fences := w.leader.Fences()
	slices.SortFunc(fences, func(a, b model.StatusWrite) int { return a.Service.CompareAge(b.Service) })
	w.inFlight = append(w.inFlight, fences...)
}

// work lets the leader see some events, and decide all that it can.
func (w *world) work(events int) {
	events = min(events, len(w.unseen))
	for _, changes := range w.unseen[:events] {
		w.leader.Observe(changes)
	}
	w.unseen = w.unseen[events:]
	for {
		write, ok := w.leader.Next()
		if !ok {
			return
		}
		w.inFlight = append(w.inFlight, write)
	}
}

func (w *world) land(t *rapid.T, i int) {
	write := w.inFlight[i]
	w.inFlight = slices.Delete(w.inFlight, i, i+1)
	old := w.services[write.Service.Name]
	if old == nil || old.Version != write.Service.Version {
		return
	}
	moved := len(old.StatusIPs) > 0 && !slices.Equal(write.Addrs, old.StatusIPs)
	requested := len(old.Requested) > 0 && slices.Equal(write.Addrs, old.Requested)
	if moved && !requested {
		t.Fatalf("%s moved from %v to %v unasked", old.Name, old.StatusIPs, write.Addrs)
	}
	next := *old
	next.StatusIPs = write.Addrs
	w.store(next.Name, &next)
	for _, other := range w.services {
		same := other != &next && len(other.StatusIPs) > 0 && slices.Equal(other.StatusIPs, next.StatusIPs)
		if same && (next.SharingKey == "" || other.SharingKey != next.SharingKey || other.Ports[0] == next.Ports[0]) {
			t.Fatalf("%s and %s both have %v", next.Name, other.Name, next.StatusIPs)
		}
	}
}

func TestNoAddressIsHeldTwiceAndNoneMoves(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		w := &world{
			services: map[model.NamespacedName]*model.AllocatorService{},
			pools:    map[model.NamespacedName]*model.Pool{},
		}
		w.newLeader(t)
		work := func(t *rapid.T) { w.work(pick(t, "events", 100, 1, 0)) }
		t.Repeat(map[string]func(*rapid.T){
			"service": w.editService, "pool": w.editPool, "crash": w.newLeader, "work": work, "work again": work,
			"land": func(t *rapid.T) {
				for n := pick(t, "writes", 1, 3); n > 0 && len(w.inFlight) > 0; n-- {
					w.land(t, len(w.inFlight)-1-rapid.IntRange(0, len(w.inFlight)-1).Draw(t, "age"))
				}
			},
		})

		// Left in peace, it serves all that a new leader could.
		w.settle(t)
		settled := maps.Clone(w.services)
		w.newLeader(t)
		w.settle(t)
		for name, s := range w.services {
			if !slices.Equal(s.StatusIPs, settled[name].StatusIPs) {
				t.Fatalf("%s was left with %v, though it could have %v", name, settled[name].StatusIPs, s.StatusIPs)
			}
		}
	})
}

func (w *world) settle(t *rapid.T) {
	for range 100 + len(w.inFlight) {
		w.work(len(w.unseen))
		if len(w.inFlight) == 0 {
			return
		}
		w.land(t, 0)
	}
	t.Fatalf("it never comes to rest")
}
