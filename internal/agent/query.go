package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"time"

	"github.com/fairlead-lb/fairlead/internal/announce"
	"github.com/fairlead-lb/fairlead/internal/model"
	"github.com/fairlead-lb/fairlead/internal/status"
)

// Why the loop answers no query.
var (
	ErrAwaitingCluster = errors.New("the agent is waiting for the API server; see its log")
	ErrAwaitingNode    = errors.New("the agent is waiting for its Node object; check --hostname-override")
	ErrFirstPass       = errors.New("the agent is making its first pass")
	ErrBusy            = errors.New("the agent's loop does not answer; see its log")
)

// maxSyncLag is how long a change may wait while the node still counts as in sync. Some change always does.
const maxSyncLag = 2 * time.Second

// changeWaits lacks the time, which would make each NodeReport differ from the last.
const changeWaits = "a change has waited for the kernel"

// query has the loop copy something out of its state, between two steps. It may be called from any goroutine.
func query[T any](ctx context.Context, a *Agent, read func() T) (T, error) {
	var none T
	if err := a.unready.Load(); err != nil {
		return none, *err
	}
	answer := make(chan T, 1)
	select {
	case a.queries <- func() { answer <- read() }:
		return <-answer, nil
	case <-ctx.Done():
		return none, ErrBusy
	}
}

// Summary returns how the agent stands.
func (a *Agent) Summary(ctx context.Context) (status.Summary, error) {
	var offered map[netip.Addr]announce.Route
	summary, err := query(ctx, a, func() status.Summary {
		offered = a.decider.OfferedRoutes()
		return a.summary()
	})
	if err == nil {
		a.countRoutes(&summary, offered)
	}
	return summary, err
}

// Owners returns the Service of each frontend.
func (a *Agent) Owners(ctx context.Context) (map[model.FrontendKey]model.NamespacedName, error) {
	return query(ctx, a, func() map[model.FrontendKey]model.NamespacedName {
		owners := make(map[model.FrontendKey]model.NamespacedName, a.planner.Counts().Frontends)
		for key := range a.planner.Keys() {
			owners[key] = a.planner.Frontend(key).Service
		}
		return owners
	})
}

func (a *Agent) summary() status.Summary {
	counts := a.planner.Counts()
	s := status.Summary{
		Counts: status.Counts{
			Services:    counts.Services,
			Frontends:   counts.Frontends,
			HealthPorts: a.decider.HealthPortCount() - len(a.unbound),
			// A Service that is not planned yet counts as one.
			Waiting: a.forwarder.Waiting + a.planner.Pending(),
		},
		OutOfSync:       a.outOfSync(),
		RulesLoaded:     a.forwarder.RulesLoaded && !a.stuck,
		RoutesByReason:  a.decider.RouteCounts(),
		RepairsByDrift:  a.forwarder.Repairs,
		NoLocalInternal: counts.NoLocalInternal,
		NoLocalExternal: counts.NoLocalExternal,
		Drain:           a.drainStatus(),
		Failing:         []status.Failure{},
		Problems:        describeProblems(a.problems.All()),
	}
	if s.OutOfSync == changeWaits {
		s.OutOfSync += fmt.Sprint(" for ", a.Now().Sub(a.decider.OldestChange()).Round(time.Second))
	}
	s.WaitingRouters, s.Turn = a.peers.stagger.Waiting()
	if reason, withholding := a.decider.Withholding(); withholding {
		s.Withholding = reason.String()
	}
	for _, count := range s.RepairsByDrift {
		s.Repairs += count
	}
	services := map[model.NamespacedName]bool{}
	for key, err := range a.failing {
		failure := status.Failure{Frontend: key.String(), Error: err.Error()}
		if f := a.planner.Frontend(key); f != nil {
			failure.Service = f.Service.String()
			services[f.Service] = true
		}
		s.Failing = append(s.Failing, failure)
	}
	slices.SortFunc(s.Failing, func(a, b status.Failure) int { return cmp.Compare(a.Frontend, b.Frontend) })
	s.FailingServices = len(services)
	return s
}

// outOfSync says why the kernel does not have the whole plan, or nothing if it does.
func (a *Agent) outOfSync() string {
	oldest := a.decider.OldestChange()
	switch {
	case a.forwarder.OtherProxyErr != nil:
		return a.forwarder.OtherProxyErr.Error()
	case a.stuck:
		return "the kernel has not kept up for longer than --stuck-after"
	case a.forwarder.Staging && len(a.failing) > 0:
		return "the previous proxy's rules stay in force, since some frontends cannot be programmed"
	case len(a.failing) > 0:
		return "some frontends cannot be programmed"
	case !a.forwarder.Started && a.forwarder.RulesErr == nil:
		return ErrFirstPass.Error()
	case !a.forwarder.RulesLoaded:
		return "the nftables rules are not loaded"
	case a.forwarder.RulesErr != nil:
		return "the nftables rules cannot be brought up to date"
	case a.forwarder.Repairing:
		return "something else changed the kernel, and the repair is under way"
	case !oldest.IsZero() && a.Now().Sub(oldest) > maxSyncLag:
		return changeWaits
	}
	for _, family := range model.Families {
		if err := a.forwardingErr(family); err != nil {
			return fmt.Sprintf("the node cannot forward %s", family)
		}
	}
	return ""
}

func describeProblems(all []model.Problem) []status.Problem {
	problems := convert(all, func(p model.Problem) status.Problem {
		return status.Problem{Object: p.Object.String(), Reason: p.Reason, Message: p.Message}
	})
	slices.SortFunc(problems, func(a, b status.Problem) int {
		return cmp.Or(cmp.Compare(a.Object, b.Object), cmp.Compare(a.Message, b.Message))
	})
	return slices.Compact(problems)
}

// convert never returns nil, so that an empty list is [] in JSON.
func convert[A, B any](items []A, to func(A) B) []B {
	converted := make([]B, len(items))
	for i, item := range items {
		converted[i] = to(item)
	}
	return converted
}
