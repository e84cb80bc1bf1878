package watch

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	apiwatch "k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"

	"github.com/fairlead-lb/fairlead/internal/expect"
	"github.com/fairlead-lb/fairlead/internal/model"
	"github.com/fairlead-lb/fairlead/internal/nodesummary"
)

// fakeSummary serves the summary's ConfigMaps.
type fakeSummary struct {
	mu      sync.Mutex
	failure error
	stored  map[string]*corev1.ConfigMap
	stream  *apiwatch.RaceFreeFakeWatcher
}

func (s *fakeSummary) list(context.Context, metav1.ListOptions) (runtime.Object, error) {
	return &corev1.ConfigMapList{}, s.failure // only the first request of each try is a list
}

func (s *fakeSummary) watch(context.Context, metav1.ListOptions) (apiwatch.Interface, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.stream = apiwatch.NewRaceFreeFake()
	for _, stored := range s.stored {
		s.stream.Add(stored)
	}
	end := metav1.ObjectMeta{Annotations: map[string]string{metav1.InitialEventsAnnotationKey: "true"}}
	s.stream.Action(apiwatch.Bookmark, &corev1.ConfigMap{ObjectMeta: end})
	return s.stream, nil
}

func (s *fakeSummary) write(documents ...nodesummary.Document) {
	s.mu.Lock()
	for _, document := range documents {
		s.stored[document.Name] = &corev1.ConfigMap{
			ObjectMeta: metav1.ObjectMeta{Name: document.Name},
			Data:       map[string]string{nodesummary.DataKey: document.Text},
		}
		if s.stream != nil {
			s.stream.Modify(s.stored[document.Name])
		}
	}
	s.mu.Unlock()
	synctest.Wait()
}

// otherNodesRig is the agent of the node "self". A watch of all Nodes shows it one other, "a".
type otherNodesRig struct {
	*otherNodes
	t       *testing.T
	own     *fakeServer
	direct  *fakeServer
	summary *fakeSummary
}

func newOtherNodesRig(t *testing.T) *otherNodesRig {
	return &otherNodesRig{t: t, direct: &fakeServer{}, summary: &fakeSummary{stored: map[string]*corev1.ConfigMap{}}}
}

func (rig *otherNodesRig) start() {
	add := func(r *reflectors, own source, kind *corev1.Node, parse func(*corev1.Node) *model.Node, view nodeSink) {
		into := view.(Collection[model.Node])
		addRequired(r, own, kind, parse, NewView().Nodes())
		into.Set(model.NamespacedName{Name: "self"}, &model.Node{Name: "self", Ready: true})
		nodes := &cache.ListWatch{ListWithContextFunc: rig.direct.list, WatchFuncWithContext: rig.direct.watch}
		summary := &cache.ListWatch{ListWithContextFunc: rig.summary.list, WatchFuncWithContext: rig.summary.watch}
		rig.otherNodes = addOtherNodes(r, source{"nodes", nodes}, source{"configmaps", summary},
			into.only(func(name model.NamespacedName) bool { return name.Name != "self" }))
	}
	rig.own = startFakeServer(rig.t, add, behaviour{})
}

// summaryOf returns the parts, and last the index.
func (rig *otherNodesRig) summaryOf(renewed time.Time, names ...string) []nodesummary.Document {
	nodes := []*model.Node{{Name: "self"}}
	for _, name := range names {
		nodes = append(nodes, &model.Node{Name: name})
	}
	encoded, encodeErr := nodesummary.Encode(nodes)
	index, err := encoded.Index(renewed)
	if err := errors.Join(encodeErr, err); err != nil {
		rig.t.Fatal(err)
	}
	return append(encoded.Parts[:], index)
}

func (rig *otherNodesRig) publish(names ...string) {
	rig.summary.write(rig.summaryOf(time.Now(), names...)...)
}

// knows also checks that the agent's own Node is as its own watch left it.
func (rig *otherNodesRig) knows(others ...string) {
	rig.t.Helper()
	view := rig.own.view
	view.mu.Lock()
	defer view.mu.Unlock()
	nodes := byName(view.nodes.objects)
	expect.Alike(rig.t, append(others, "self"), slices.Sorted(maps.Keys(nodes)))
	if !nodes["self"].Ready || !rig.own.isSynced() {
		rig.t.Errorf("its own Node is %+v, and the view is complete: %t", nodes["self"], rig.own.isSynced())
	}
}

func TestARenewedSummarySparesTheWatchOfAllNodes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		rig := newOtherNodesRig(t)
		rig.publish("b")
		rig.start()
		rig.knows("b")
		for range 30 {
			pass(nodesummary.RenewInterval)
			rig.publish("b")
		}

		next := rig.summaryOf(time.Now(), "c", "d")
		rig.summary.write(next[:len(next)-1]...)
		pass(time.Second)
		rig.knows("b")
		rig.summary.write(next[len(next)-1])
		rig.knows("c", "d")
		expect.Alike(t, 0, rig.direct.takeRequestCount())
		expect.Alike(t, model.Some(time.Second), rig.summaryAge())
	})
}

func TestAStartWithoutAGoodSummaryWatchesAllNodes(t *testing.T) {
	configMaps := corev1.Resource("configmaps")
	tooFar := nodesummary.ValidFor + time.Second
	for name, prepare := range map[string]func(*otherNodesRig){
		"none":      func(*otherNodesRig) {},
		"forbidden": func(rig *otherNodesRig) { rig.summary.failure = apierrors.NewForbidden(configMaps, "", nil) },
		"failing":   func(rig *otherNodesRig) { rig.summary.failure = apierrors.NewServiceUnavailable("no") },
		"old":       func(rig *otherNodesRig) { rig.summary.write(rig.summaryOf(time.Now().Add(-tooFar), "b")...) },
		"future":    func(rig *otherNodesRig) { rig.summary.write(rig.summaryOf(time.Now().Add(tooFar), "b")...) },
		"partial":   func(rig *otherNodesRig) { rig.summary.write(rig.summaryOf(time.Now(), "b")[1:]...) },
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				rig := newOtherNodesRig(t)
				prepare(rig)
				rig.start()
				rig.knows("a")
				if err := cmp.Or(rig.own.checkCurrent(""), rig.checkCurrent()); err != nil || rig.summaryAge().Set {
					t.Errorf("the view has the fault %v, and the summary's age is %v", err, rig.summaryAge())
				}
			})
		})
	}
}

func TestAnAgentWatchesAllNodesWhileTheSummaryIsNotRenewed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		rig := newOtherNodesRig(t)
		rig.publish("b")
		rig.start()
		pass(nodesummary.ValidFor)
		rig.knows("b")
		expect.Alike(t, time.Duration(0), rig.watchAge())

		pass(nodesummary.ValidFor + summaryCheckInterval)
		rig.knows("a")
		expect.Alike(t, 1, rig.own.logs.FilterMessageSnippet("Watching every Node").Len())
		expect.Alike(t, false, rig.summaryAge().Set)

		rig.publish("b")
		rig.knows("b")
		expect.Alike(t, true, rig.direct.stream.IsStopped())
	})
}

func TestOnlyAWatchThatHasListedAgesTheView(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		rig := newOtherNodesRig(t)
		overloaded := failing(apierrors.NewServiceUnavailable("no"))
		rig.direct.change(overloaded, nil)
		rig.publish("b")
		rig.start()
		pass(5 * time.Minute)
		rig.knows("b")
		expect.Alike(t, time.Duration(0), rig.watchAge())
		expect.Alike(t, model.Some(5*time.Minute), rig.summaryAge())

		rig.direct.change(behaviour{}, nil)
		pass(time.Minute)
		rig.knows("a")
		rig.direct.change(overloaded, nil)
		pass(time.Minute)
		expect.Alike(t, time.Minute, rig.watchAge())
		if rig.checkCurrent() == nil {
			t.Error("the view passes for current")
		}
	})
}

func TestOnlyTheTimeOfAnOutageIsExcused(t *testing.T) {
	for _, outage := range []time.Duration{25 * time.Second, 10 * time.Minute} {
		synctest.Test(t, func(t *testing.T) {
			const slack = 15 * time.Second // a watch's back-off, and the interval of the checks
			rig := newOtherNodesRig(t)
			rig.publish("b")
			rig.start()
			pass(nodesummary.RenewInterval)
			rig.own.change(failing(apierrors.NewServiceUnavailable("no")), nil)
			pass(outage)
			rig.own.change(behaviour{}, nil)
			pass(rig.patience - nodesummary.RenewInterval - 2*summaryCheckInterval)
			expect.Alike(t, 0, rig.direct.takeRequestCount())
			pass(2*summaryCheckInterval + slack)
			rig.knows("a")
		})
	}
}

func TestAStartWaitsForTheIndexToFollowTheParts(t *testing.T) {
	for _, follows := range []bool{true, false} {
		synctest.Test(t, func(t *testing.T) {
			rig := newOtherNodesRig(t)
			rig.publish("b")
			next := rig.summaryOf(time.Now(), "c")
			rig.summary.write(next[:len(next)-1]...)
			rig.start()
			if !follows {
				pass(summaryCheckInterval)
				rig.knows("a")
				return
			}
			rig.summary.write(next[len(next)-1])
			rig.knows("c")
			expect.Alike(t, 0, rig.direct.takeRequestCount())
		})
	}
}

func TestAStoppedWatchChangesNothing(t *testing.T) {
	view := NewView()
	w := &directWatch{cancel: func() {}, into: view.Nodes()}
	w.stop()
	w.Set(web, &model.Node{})
	w.Replace(map[model.NamespacedName]*model.Node{db: {}})
	expect.Alike(t, 0, len(view.Take().Nodes))
}
