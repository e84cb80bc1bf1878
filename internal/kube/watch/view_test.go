package watch

import (
	"strconv"
	"testing"
	"time"

	"github.com/fairlead-lb/fairlead/internal/expect"
	"github.com/fairlead-lb/fairlead/internal/model"
)

var nodeA = model.NamespacedName{Name: "a"}

// These return new values each time, as the parser does, so no two pointers are equal.
func serviceOf(name model.NamespacedName) *model.Service {
	return &model.Service{Name: name, ClusterIPs: addrs("10.96.0.1")}
}

func sliceOf(name string, service model.NamespacedName) *model.Slice {
	return &model.Slice{Name: named(name), Service: service}
}

func stateOf(service model.NamespacedName, sliceNames ...string) model.ServiceState {
	state := model.ServiceState{Service: serviceOf(service)}
	for _, name := range sliceNames {
		state.Slices = append(state.Slices, sliceOf(name, service))
	}
	return state
}

func signalled(v *View) bool {
	select {
	case <-v.Changed():
		return true
	default:
		return false
	}
}

// settledView holds web with the slices one and two, db with none, and a Node, all already taken.
func settledView() *View {
	v := NewView()
	v.Services().Set(web, serviceOf(web))
	v.Services().Set(db, serviceOf(db))
	v.Slices().Set(named("one"), sliceOf("one", web))
	v.Slices().Set(named("two"), sliceOf("two", web))
	v.Nodes().Set(nodeA, &model.Node{Name: "a"})
	signalled(v)
	v.Take()
	return v
}

func TestUpdatesThatChangeNothingWakeNobody(t *testing.T) {
	for name, update := range map[string]func(*View){
		"an equal Service": func(v *View) { v.Services().Set(web, serviceOf(web)) },
		"an equal slice":   func(v *View) { v.Slices().Set(named("one"), sliceOf("one", web)) },
		"an equal Node":    func(v *View) { v.Nodes().Set(nodeA, &model.Node{Name: "a"}) },
		"an equal list": func(v *View) {
			v.Nodes().Replace(map[model.NamespacedName]*model.Node{nodeA: {Name: "a"}})
		},
		"a Service not proxied": func(v *View) { v.Services().Set(named("headless"), nil) },
		"a slice of no Service": func(v *View) { v.Slices().Set(named("stray"), sliceOf("stray", named("absent"))) },
	} {
		t.Run(name, func(t *testing.T) {
			v := settledView()
			update(v)
			expect.Alike(t, false, signalled(v))
			expect.Alike(t, model.ClusterChanges{}, v.Take())
		})
	}
}

func TestTakeGivesOnlyWhatChanged(t *testing.T) {
	type states = map[model.NamespacedName]model.ServiceState
	fresh := named("fresh")
	for _, c := range []struct {
		name   string
		update func(*View)
		want   model.ClusterChanges
	}{
		{"a removed Service is nil", func(v *View) {
			v.Services().Set(db, nil)
		}, model.ClusterChanges{Services: states{db: {}}}},
		{"a removed Node is nil", func(v *View) {
			v.Nodes().Set(nodeA, nil)
		}, model.ClusterChanges{Nodes: map[string]*model.Node{"a": nil}}},
		{"a removed slice leaves the others", func(v *View) { v.Slices().Set(named("one"), nil) },
			model.ClusterChanges{Services: states{web: stateOf(web, "two")}}},
		{"a slice that moves changes both Services", func(v *View) { v.Slices().Set(named("one"), sliceOf("one", db)) },
			model.ClusterChanges{Services: states{web: stateOf(web, "two"), db: stateOf(db, "one")}}},
		{"a slice may come before its Service", func(v *View) {
			v.Slices().Set(named("early"), sliceOf("early", fresh))
			v.Services().Set(fresh, serviceOf(fresh))
		}, model.ClusterChanges{Services: states{fresh: stateOf(fresh, "early")}}},
		{"Replace adds and removes, and passes over the rest", func(v *View) {
			v.Services().Replace(map[model.NamespacedName]*model.Service{
				web:               serviceOf(web),
				fresh:             serviceOf(fresh),
				named("headless"): nil,
			})
		}, model.ClusterChanges{Services: states{db: {}, fresh: stateOf(fresh)}}},
		{"Replace updates", func(v *View) {
			v.Nodes().Replace(map[model.NamespacedName]*model.Node{nodeA: {Name: "a", Zone: "east"}})
		},
			model.ClusterChanges{Nodes: map[string]*model.Node{"a": {Name: "a", Zone: "east"}}}},
	} {
		t.Run(c.name, func(t *testing.T) {
			v := settledView()
			c.update(v)
			if !signalled(v) || signalled(v) {
				t.Error("want exactly one signal")
			}
			expect.Alike(t, c.want, v.Take())
			expect.Alike(t, model.ClusterChanges{}, v.Take())
		})
	}
}

// The loop reads what it took while the watches go on writing.
func TestLaterUpdatesLeaveWhatWasTakenAlone(t *testing.T) {
	v := settledView()
	v.Slices().Set(named("three"), sliceOf("three", web))
	taken := v.Take()
	v.Slices().Set(named("one"), nil)
	expect.Alike(t, stateOf(web, "one", "two", "three"), taken.Services[web])
}

func TestEachTriggerSinceTheStartIsTakenOnce(t *testing.T) {
	v := NewView()
	v.Services().Set(web, serviceOf(web))
	later := time.Now().Add(time.Second)
	for i, c := range []struct {
		at   time.Time
		want int
	}{{later.Add(-time.Hour), 0}, {later, 1}, {later, 0}} {
		slice := sliceOf("one", web)
		slice.Triggered = c.at
		slice.Endpoints = make([]model.Endpoint, i)
		v.Slices().Set(slice.Name, slice)
		expect.Alike(t, c.want, len(v.Take().Triggers))
	}
}

// Nothing is taken while one watch has not synced, which may be for ever.
func TestWhatWaitsToBeTakenIsBounded(t *testing.T) {
	v := settledView()
	later := time.Now().Add(time.Second)
	for i := range 2 * maxTriggers {
		slice := sliceOf("one", web)
		slice.Triggered = later.Add(time.Duration(i))
		v.Slices().Set(slice.Name, slice)

		brief := named(strconv.Itoa(i))
		v.Services().Set(brief, serviceOf(brief))
		v.Services().Set(brief, nil)
		v.Nodes().Set(brief, &model.Node{})
		v.Nodes().Set(brief, nil)
	}
	taken := v.Take()
	expect.Alike(t, maxTriggers, len(taken.Triggers))
	expect.Alike(t, 1, len(taken.Services))
	expect.Alike(t, 0, len(taken.Nodes))
}

func TestRemovalIsTakenWhateverCameBetween(t *testing.T) {
	v := settledView()
	v.Services().Set(db, nil)
	v.Services().Set(db, serviceOf(db))
	v.Services().Set(db, nil)
	v.Slices().Set(named("one"), nil)
	v.Services().Set(web, nil)
	taken := v.Take().Services
	expect.Alike(t, 2, len(taken))
	expect.Alike(t, true, taken[db].Service == nil && taken[web].Service == nil)
}
