package allocator

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/zap"
	"go4.org/netipx"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/tools/leaderelection/resourcelock"

	"github.com/fairlead-lb/fairlead/internal/model"
	"github.com/fairlead-lb/fairlead/internal/timetest"
)

// server is an API server with one pool. It fails the writes for the Services in failing.
type server struct {
	changed chan struct{}

	mu      sync.Mutex
	changes model.AllocatorChanges
	failing map[string]error
	held    map[string][]netip.Addr
	events  []model.EventReason
	cleared []string
}

func start(t *testing.T, failing map[string]error, services ...string) *server {
	s := &server{changed: make(chan struct{}, 1), failing: failing, held: map[string][]netip.Addr{}}
	s.changes.Pools = map[model.NamespacedName]*model.Pool{{Name: "p"}: {
		Ranges:     []netipx.IPRange{netipx.MustParseIPRange("192.0.2.1-192.0.2.2")},
		AutoAssign: true,
		Namespaces: labels.Everything(),
		Services:   labels.Everything(),
	}}
	for _, name := range services {
		s.create(name)
	}
	var running sync.WaitGroup
	t.Cleanup(running.Wait)
	running.Go(func() {
		deps := Deps{Cluster: s, Writer: s, Events: s, Observer: &Decisions{}, Log: zap.NewNop()}
		_ = New(model.AllocatorSettings{}, deps).Run(t.Context())
	})
	synctest.Wait()
	return s
}

func (s *server) create(name string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.store(model.AllocatorService{
		Object:   model.Object{Name: model.NamespacedName{Name: name}},
		Class:    model.PoolClass,
		Families: []model.Family{model.IPv4},
	})
}

func (s *server) store(service model.AllocatorService) {
	service.Version += "+"
	if s.changes.Services == nil {
		s.changes.Services = map[model.NamespacedName]*model.AllocatorService{}
	}
	s.changes.Services[service.Name] = &service
	s.held[service.Name.Name] = service.StatusIPs
	select {
	case s.changed <- struct{}{}:
	default:
	}
}

func (s *server) Changed() <-chan struct{} { return s.changed }

func (*server) Synced() <-chan struct{} { return alreadySynced() }

func alreadySynced() <-chan struct{} {
	done := make(chan struct{})
	close(done)
	return done
}

func (s *server) Take() model.AllocatorChanges {
	s.mu.Lock()
	defer s.mu.Unlock()
	changes := s.changes
	s.changes = model.AllocatorChanges{}
	return changes
}

func (s *server) WriteAddresses(_ context.Context, w model.StatusWrite) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.failing[w.Service.Name.Name]; err != nil {
		return err
	}
	next := *w.Service
	next.StatusIPs = w.Addrs
	next.Record = w.Record
	s.store(next)
	return nil
}

func (*server) WriteUsage(context.Context, model.PoolUsage) error { return nil }

func (s *server) Clear(past []model.Problem) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.cleared = append(s.cleared, past[0].Object.Name.Name)
}

func (s *server) Raise(problem model.Problem) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.events = append(s.events, problem.Reason)
}

func (s *server) after(t *testing.T, d time.Duration, want string) {
	t.Helper()
	time.Sleep(d)
	synctest.Wait()
	s.mu.Lock()
	defer s.mu.Unlock()
	if got := fmt.Sprint(s.held, slices.Compact(slices.Clone(s.events))); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

var errTimeout = errors.New("timed out")

func TestUnsureWriteKeepsItsAddressAndIsRetried(t *testing.T) {
	timetest.Test(t, func(t *testing.T) {
		s := start(t, map[string]error{"a": errTimeout})
		s.create("a")
		s.create("b")
		s.after(t, time.Minute, "map[a:[] b:[192.0.2.2]] []")
		s.mu.Lock()
		clear(s.failing)
		s.mu.Unlock()
		s.after(t, time.Minute, "map[a:[192.0.2.1] b:[192.0.2.2]] []")
	})
}

func TestFenceThatCannotLandHoldsOthersUpOnlyForATime(t *testing.T) {
	timetest.Test(t, func(t *testing.T) {
		s := start(t, map[string]error{"a": errTimeout}, "a", "b")
		s.after(t, time.Minute, "map[a:[] b:[]] []")
		s.after(t, time.Minute, "map[a:[] b:[192.0.2.2]] [StatusRefused]")
	})
}

func TestRefusedFenceHoldsNobodyUp(t *testing.T) {
	timetest.Test(t, func(t *testing.T) {
		s := start(t, map[string]error{"a": model.ErrRefused}, "a", "b")
		s.after(t, 0, "map[a:[] b:[192.0.2.2]] [StatusRefused]")
	})
}

func TestStandingProblemIsRaisedAgain(t *testing.T) {
	timetest.Test(t, func(t *testing.T) {
		s := start(t, nil, "a", "b", "c")
		s.after(t, time.Hour, "map[a:[192.0.2.1] b:[192.0.2.2] c:[]] [PoolExhausted]")
		if len(s.events) < 3 {
			t.Errorf("the Events are %v", s.events)
		}
	})
}

type lock struct{ resourcelock.Interface }

func (lock) Identity() string                                                { return "us" }
func (lock) Update(context.Context, resourcelock.LeaderElectionRecord) error { return nil }

func TestOnlyAFreshLeaseLetsAWriteThrough(t *testing.T) {
	timetest.Test(t, func(t *testing.T) {
		election := NewElection(lock{}, 15*time.Second)
		writer := election.CheckLease(&server{held: map[string][]netip.Addr{}})
		for _, step := range []struct {
			holder  string // of a renewal, if there is one
			pause   time.Duration
			allowed bool
		}{
			{"", 0, false},
			{"us", 9 * time.Second, true},
			{"", 2 * time.Second, false},
			{"us", 0, true},
			{"nobody", 0, false},
		} {
			if step.holder != "" {
				_ = election.Update(t.Context(), resourcelock.LeaderElectionRecord{HolderIdentity: step.holder})
			}
			time.Sleep(step.pause)
			err := writer.WriteAddresses(t.Context(), model.StatusWrite{Service: &model.AllocatorService{}})
			if (err == nil) != step.allowed {
				t.Errorf("%+v gave %v", step, err)
			}
		}
	})
}
