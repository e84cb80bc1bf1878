package agent

import (
	"cmp"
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

// OtherSpeakers finds the sessions that are another BGP speaker's.
type OtherSpeakers interface {
	// Objection says why a router would not be dialled. It is empty if it would be.
	Objection(model.Peer) string
}

// PreviewDeps are what [Preview] reads.
type PreviewDeps struct {
	Cluster       Cluster
	Network       Network
	Kernel        DryRun
	OtherSpeakers OtherSpeakers
	Log           *zap.Logger
	// OtherProxyErr is the result of a speaker-only agent's health check.
	OtherProxyErr error
}

type noEvents struct{}

func (noEvents) Raise(model.Problem)   {}
func (noEvents) Clear([]model.Problem) {}

// Preview returns what an agent would do if it started now. It takes every session that is dialled to come up.
func Preview(ctx context.Context, options Options, deps PreviewDeps) (status.Preview, error) {
	reads := Deps{Cluster: deps.Cluster, Network: deps.Network, Events: noEvents{}, Log: deps.Log, Now: time.Now}
	a := newAgent(options, reads, true)
	a.decider.AssumeOtherProxy(deps.OtherProxyErr)
	if !a.awaitInputs(ctx) {
		return status.Preview{}, *a.unready.Load()
	}
	foreign, err := deps.Kernel.Survey(a.forwardingNode(), a.changes(a.decideAll(), 0))
	if err != nil {
		return status.Preview{}, err
	}
	for _, key := range foreign {
		a.planner.SetForeign(key, true)
	}
	a.decideAll()
	a.submitRouting() // to nobody, but it finds problems
	a.reportSetupProblems()
	sessions := a.previewSessions(deps.OtherSpeakers)

	wanted := map[model.FrontendKey]*model.Frontend{}
	for key := range a.planner.Keys() {
		wanted[key] = a.planner.Frontend(key)
	}
	found, err := deps.Kernel.Compare(wanted)
	if err != nil {
		return status.Preview{}, err
	}
	preview := status.Preview{
		Changes:   describeChanges(found.Changes, wanted),
		Unchanged: found.Unchanged,
		Foreign:   []string{},
		Routes:    a.previewRoutes(sessions),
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

// previewSessions makes a problem of each session that would be held back.
func (a *Agent) previewSessions(others OtherSpeakers) []model.SessionStatus {
	var sessions []model.SessionStatus
	var problems []model.Problem
	for _, peer := range a.peers.resolved.Peers {
		objection := cmp.Or(peer.Withheld, others.Objection(peer))
		sessions = append(sessions, model.SessionStatus{Peer: peer, Up: objection == ""})
		if objection != "" {
			issue := model.Issuef(model.SessionFailed, "router %s: %s", peer.Address.Addr(), objection)
			problems = append(problems, peer.Origin.Problems(issue)...)
		}
	}
	a.problems.Set(problemSource{kind: fromSessions}, problems)
	return sessions
}

func (a *Agent) previewRoutes(sessions []model.SessionStatus) []status.Route {
	routes := a.decider.Routes()
	// Every ClusterIP would bury the few that matter.
	maps.DeleteFunc(routes, func(_ netip.Addr, route announce.Route) bool { return !route.Reason.Routable() })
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
