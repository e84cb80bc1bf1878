package agent

import (
	"context"
	"maps"
	"net/netip"
	"time"

	"go.uber.org/zap"

	"github.com/fairlead-lb/fairlead/internal/announce"
	"github.com/fairlead-lb/fairlead/internal/model"
	"github.com/fairlead-lb/fairlead/internal/plan"
	"github.com/fairlead-lb/fairlead/internal/status"
)

// DryRun stands in for a [Forwarder], and only reads.
type DryRun interface {
	// Survey returns the virtual servers that are other programs'.
	Survey(model.ForwardingNode, []model.FrontendChange) ([]model.FrontendKey, error)
	Compare(map[model.FrontendKey]*model.Frontend) (status.KernelPreview, error)
}

type noEvents struct{}

func (noEvents) Raise(model.Problem) {}

// Preview returns what an agent would do if it started now. It takes every session to come up.
func Preview(
	ctx context.Context, options Options, cluster Cluster, network Network, kernel DryRun, log *zap.Logger,
) (status.Preview, error) {
	a := newAgent(options, Deps{Cluster: cluster, Network: network, Events: noEvents{}, Log: log, Now: time.Now}, true)
	if !a.awaitInputs(ctx) {
		return status.Preview{}, *a.unready.Load()
	}
	foreign, err := kernel.Survey(a.forwardingNode(), a.changes(a.decideAll(), 0))
	if err != nil {
		return status.Preview{}, err
	}
	for _, key := range foreign {
		a.planner.SetForeign(key, true)
	}
	a.decideAll()
	a.reportSetupProblems()

	wanted := map[model.FrontendKey]*model.Frontend{}
	for key := range a.planner.Keys() {
		wanted[key] = a.planner.Frontend(key)
	}
	found, err := kernel.Compare(wanted)
	if err != nil {
		return status.Preview{}, err
	}
	preview := status.Preview{
		Changes:   describeChanges(found.Changes, wanted),
		Unchanged: found.Unchanged,
		Foreign:   []string{},
		Routes:    a.previewRoutes(),
		Problems:  describeProblems(a.problems.All()),
	}
	for _, key := range foreign {
		if wanted[key] == nil {
			preview.Foreign = append(preview.Foreign, key.String())
		}
	}
	return preview, nil
}

// decideAll plans and decides everything, and tells nobody.
func (a *Agent) decideAll() plan.Delta {
	delta := a.planner.ReplanAll()
	a.decider.Replanned(delta, a.Now())
	a.reportDecisionProblems(a.decider.Decide())
	a.reportPlanProblems(delta)
	return delta
}

func (a *Agent) previewRoutes() []status.Route {
	routes := a.decider.Routes()
	// Every ClusterIP would bury the few that matter.
	maps.DeleteFunc(routes, func(_ netip.Addr, route announce.Route) bool { return !route.Reason.Routable() })
	sessions := convert(a.peers.resolved.Peers, func(peer model.Peer) model.SessionStatus {
		return model.SessionStatus{Peer: peer, Up: true}
	})
	return describeRoutes(routes, sessions)
}

func describeChanges(servers []status.ServerChange, wanted map[model.FrontendKey]*model.Frontend) []status.Change {
	changes := []status.Change{}
	for _, server := range servers {
		change := status.Change{Frontend: server.Key.String()}
		if f := wanted[server.Key]; f != nil {
			change.Service = f.Service.String()
		}
		for _, mismatch := range server.Mismatches {
			change.Difference = mismatch.Difference
			change.Reason = mismatch.Why
			changes = append(changes, change)
		}
	}
	return changes
}
