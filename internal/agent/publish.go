package agent

import (
	"net/netip"

	"go.uber.org/zap"

	"github.com/fairlead-lb/fairlead/internal/announce"
	"github.com/fairlead-lb/fairlead/internal/model"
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

	var withdrawn, offered []announce.RouteDecision
	for _, decision := range decisions.Routes {
		a.offeredByBGP.Put(decision.VIP, decision.Reason.Advertised() && !decision.Layer2Only())
		switch {
		case decision.Layer2Only(): // the responder logs what it answers for
		case decision.WasAdvertised && !decision.Reason.Advertised():
			withdrawn = append(withdrawn, decision)
		case !decision.WasAdvertised && decision.Reason.Advertised():
			offered = append(offered, decision)
		}
	}
	a.logStuck(health.Stuck)
	if len(a.peers.resolved.Peers) > 0 {
		a.logRoutes(describeWithdrawn(withdrawn), "Withdrawing a VIP", "Withdrawing many VIPs")
		a.logOffered(offered)
	}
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

// loggedRoute is a change to a route, with its reason.
type loggedRoute struct {
	vip    netip.Addr
	reason string
}

func describeWithdrawn(decisions []announce.RouteDecision) []loggedRoute {
	return convert(decisions, func(decision announce.RouteDecision) loggedRoute {
		return loggedRoute{decision.VIP, decision.Reason.String()}
	})
}

// logOffered says "advertising" only of what a session takes now. One that comes up later logs that itself.
func (a *Agent) logOffered(decisions []announce.RouteDecision) {
	if len(decisions) == 0 {
		return
	}
	sessions := a.Sessions.Status()
	var sent, unsent []loggedRoute
	for _, decision := range decisions {
		outcome := a.decider.Route(decision.VIP).Outcome(decision.VIP, sessions, nil)
		switch {
		case outcome.Advertised():
			sent = append(sent, loggedRoute{decision.VIP, decision.Reason.String()})
		case len(sessions) == 0: // they are about to be opened
			unsent = append(unsent, loggedRoute{decision.VIP, model.CodeSessionsDown.Meaning()})
		default:
			unsent = append(unsent, loggedRoute{decision.VIP, outcome.Code.Meaning()})
		}
	}
	a.logRoutes(sent, "Advertising a VIP", "Advertising many VIPs")
	a.logRoutes(unsent, "Serving a VIP that no router is sent", "Serving many VIPs that no router is sent")
}

func (a *Agent) logRoutes(routes []loggedRoute, one, many string) {
	level := zap.InfoLevel
	switch {
	case !a.forwarder.Started:
		level = zap.DebugLevel // a start has every route
	case len(routes) > maxLoggedRoutes:
		level = zap.DebugLevel
		a.Log.Info(many, zap.Int("count", len(routes)),
			zap.Stringer("first", routes[0].vip), zap.String("reason", routes[0].reason))
	}
	for _, route := range routes {
		a.Log.Log(level, one, zap.Stringer("vip", route.vip), zap.String("reason", route.reason))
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
