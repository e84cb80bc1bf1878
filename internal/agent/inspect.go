package agent

import (
	"context"
	"errors"
	"maps"
	"net/netip"
	"slices"
	"time"

	"github.com/fairlead-lb/fairlead/internal/dataplane"
	"github.com/fairlead-lb/fairlead/internal/model"
	"github.com/fairlead-lb/fairlead/internal/plan"
)

// Why the loop takes no call.
var (
	ErrAwaitingCluster = errors.New("the agent is waiting for the API server; see its log")
	ErrAwaitingNode    = errors.New("the agent is waiting for its Node object; check --hostname-override")
	ErrFirstPass       = errors.New("the agent is making its first pass")
	ErrBusy            = errors.New("the agent's loop does not answer; see its log")
)

// Do calls f on the loop's goroutine, between two passes. Like the other
// methods in this file, it may be called from any goroutine.
func (a *Agent) Do(ctx context.Context, f func()) error {
	if err := a.unready.Load(); err != nil {
		return *err
	}
	done := make(chan struct{})
	select {
	case a.calls <- func() { defer close(done); f() }:
		<-done
		return nil
	case <-ctx.Done():
		return ErrBusy
	}
}

// Summary is how the loop stands.
type Summary struct {
	plan.Counts
	HealthPorts int
	Routes      map[model.RouteReason]int
	Repairs     map[dataplane.Damage]int
	RulesLoaded bool
	Failing     []Failure
	Problems    []model.Problem
}

// Failure is a frontend that the kernel would not take or give up.
type Failure struct {
	Key     model.FrontendKey
	Service model.NamespacedName // empty for one that is being removed
	Err     error
}

// InSync reports whether the kernel has the whole plan.
func (s Summary) InSync() bool { return s.RulesLoaded && len(s.Failing) == 0 }

// FailingServices counts the Services that have a failing frontend.
func (s Summary) FailingServices() int {
	names := map[model.NamespacedName]bool{}
	for _, failure := range s.Failing {
		names[failure.Service] = true
	}
	delete(names, model.NamespacedName{})
	return len(names)
}

// Summary costs in proportion to what is wrong, not to the cluster.
func (a *Agent) Summary(ctx context.Context) (s Summary, err error) {
	err = a.Do(ctx, func() {
		s = Summary{
			Counts: a.planner.Counts(), HealthPorts: len(a.checks), RulesLoaded: a.Dataplane.Ready(),
			Routes: maps.Clone(a.routes.counts), Repairs: maps.Clone(a.repairs), Problems: a.problems(),
		}
		for key, failure := range a.failing {
			s.Failing = append(s.Failing, Failure{Key: key, Err: failure.err})
			if f := a.planner.Frontend(key); f != nil {
				s.Failing[len(s.Failing)-1].Service = f.Service.Name
			}
		}
	})
	slices.SortFunc(s.Failing, func(a, b Failure) int { return a.Key.Compare(b.Key) })
	return s, err
}

// Programmed reports whether the loop runs and the kernel has its rules, and whether it has the whole plan too.
func (a *Agent) Programmed() (rules, all bool) {
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	s, _ := a.Summary(ctx) // it is empty after a failure
	return s.RulesLoaded, s.InSync()
}

// Routes returns the published decision on each address that a Service names.
func (a *Agent) Routes(ctx context.Context) (routes map[netip.Addr]Decision, err error) {
	err = a.Do(ctx, func() { routes = maps.Clone(a.routes.decisions) })
	return routes, err
}

// Owners returns the Service of each frontend.
func (a *Agent) Owners(ctx context.Context) (map[model.FrontendKey]model.NamespacedName, error) {
	owners := map[model.FrontendKey]model.NamespacedName{}
	return owners, a.Do(ctx, func() {
		for key := range a.planner.Keys() {
			owners[key] = a.planner.Frontend(key).Service.Name
		}
	})
}

// ServicesAt returns the Services at an address. Port 0 stands for any.
func (a *Agent) ServicesAt(ctx context.Context, at netip.AddrPort) (names []model.NamespacedName, err error) {
	err = a.Do(ctx, func() { names = a.planner.ServicesAt(at) })
	return names, err
}

// Dossier is the plan, the kernel and what is published, for one Service at one moment.
type Dossier struct {
	plan.ServicePlan
	Kernel    map[model.FrontendKey]dataplane.Inspection
	KernelErr error
	Routes    map[netip.Addr]Decision
	Check     *plan.HealthCheck // nil unless its health port is open
	Problems  []model.Problem
}

// Dossier returns nil for a Service that the agent does not know.
func (a *Agent) Dossier(ctx context.Context, name model.NamespacedName) (d *Dossier, err error) {
	err = a.Do(ctx, func() {
		if account, known := a.planner.ServicePlan(name); known {
			d = a.dossier(account)
		}
	})
	return d, err
}

func (a *Agent) dossier(account plan.ServicePlan) *Dossier {
	svc := account.Service
	d := &Dossier{ServicePlan: account, Kernel: map[model.FrontendKey]dataplane.Inspection{}, Routes: map[netip.Addr]Decision{}}
	for _, claim := range account.Claims {
		// After one failure the rest would each wait for the same deadline.
		if claim.Served() && d.KernelErr == nil {
			d.Kernel[claim.Key], d.KernelErr = a.Dataplane.Inspect(claim.Frontend)
		}
	}
	for _, addr := range svc.Addrs() {
		d.Routes[addr] = a.routes.decisions[addr]
	}
	if check := a.checks[svc.HealthPort]; check != nil && check.Service.Name == svc.Name {
		d.Check = check
	}
	d.Problems = slices.DeleteFunc(a.problems(), func(p model.Problem) bool { return p.Object != svc.Object() })
	return d
}
