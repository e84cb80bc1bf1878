package agent

import (
	"slices"

	"go.uber.org/zap"

	"github.com/fairlead-lb/fairlead/internal/announce"
)

// maxLoggedRoutes is how many routes may change in one step and each get a line. Thousands would hold the loop.
const maxLoggedRoutes = 32

// publish tells routers and load balancers what has been decided, the bad news first.
func (a *Agent) publish(decisions announce.Decisions) {
	health := a.decider.AgentHealth()
	a.Probes.Set(health)
	for _, decision := range decisions.HealthPorts {
		a.HealthPorts.Set(decision.Port, decision.Answer)
	}
	for _, decision := range decisions.Prefixes {
		a.publishPrefix(decision)
	}
	a.publishLayer2(decisions.Routes)

	var withdrawn, advertised []announce.RouteDecision
	for _, decision := range decisions.Routes {
		switch {
		case decision.WasAdvertised && !decision.Reason.Advertised():
			withdrawn = append(withdrawn, decision)
		case !decision.WasAdvertised && decision.Reason.Advertised():
			advertised = append(advertised, decision)
		}
	}
	a.logStuck(health.Stuck)
	a.logRoutes(withdrawn, "Withdrawing a VIP", "Withdrawing many VIPs")
	a.logRoutes(advertised, "Advertising a VIP", "Advertising many VIPs")
	a.reportDecisionProblems(decisions)
}

func (a *Agent) publishPrefix(decision announce.PrefixDecision) {
	switch decision.Change {
	case announce.Withdrawn:
		a.Announcer.Withdraw(decision.Prefix, decision.Reason)
	case announce.Superseded:
		a.Announcer.Supersede(decision.Prefix)
	default:
		a.Announcer.Advertise(decision.Prefix, decision.Offer)
	}
}

func (a *Agent) logRoutes(decisions []announce.RouteDecision, one, many string) {
	// The responder logs what it answers for.
	decisions = slices.DeleteFunc(decisions, announce.RouteDecision.Layer2Only)
	if len(a.peers.resolved.Peers) == 0 {
		return
	}
	level := zap.InfoLevel
	switch {
	case !a.forwarder.Started:
		level = zap.DebugLevel // a start has every route
	case len(decisions) > maxLoggedRoutes:
		level = zap.DebugLevel
		a.Log.Info(many, zap.Int("count", len(decisions)),
			zap.Stringer("first", decisions[0].VIP), zap.Stringer("reason", decisions[0].Reason))
	}
	for _, decision := range decisions {
		a.Log.Log(level, one, zap.Stringer("vip", decision.VIP), zap.Stringer("reason", decision.Reason))
	}
}

func (a *Agent) logStuck(stuck bool) {
	switch {
	case stuck && !a.stuck:
		a.Log.Error("The kernel is not keeping up; withdrawing what waits for it",
			zap.Duration("stuckAfter", a.options.StuckAfter),
			zap.String("remedy", "see the node's kernel log; the kubelet restarts the agent"))
	case !stuck && a.stuck:
		a.Log.Info("The kernel has caught up")
	}
	a.stuck = stuck
}
