package agent

import (
	"net/netip"

	"github.com/fairlead-lb/fairlead/internal/announce"
	"github.com/fairlead-lb/fairlead/internal/model"
	"github.com/fairlead-lb/fairlead/internal/status"
)

// outcome says who hears of a VIP. It may be called from any goroutine.
func (a *Agent) outcome(vip netip.Addr, route announce.Route, sessions []model.SessionStatus) model.Outcome {
	var owners []model.Layer2Owner
	if !route.Layer2.IsZero() && a.Responder != nil {
		owners = a.Responder.Owners(vip)
	}
	return route.Outcome(vip, sessions, owners)
}

// countRoutes counts as advertised only those of the offered routes that a router or a neighbour hears of.
func (a *Agent) countRoutes(s *status.Summary, offered map[netip.Addr]announce.Route) {
	s.AdvertisedByReason = map[model.RouteReason]int{}
	s.Undelivered = map[model.RouteCode]int{}
	sessions := a.Sessions.Status()
	for vip, route := range offered {
		outcome := a.outcome(vip, route, sessions)
		if outcome.Advertised() {
			s.AdvertisedByReason[route.Reason]++
			s.RoutesAdvertised++
		} else {
			s.Undelivered[outcome.Code]++
		}
	}
	for _, count := range s.RoutesByReason {
		s.RoutesWithheld += count
	}
	s.RoutesWithheld -= s.RoutesAdvertised
}

// reportNoPeer is silent until a VIP needs a peer, since a node at layer 2 or behind a load balancer has none.
func (a *Agent) reportNoPeer() {
	var issues []model.Issue
	settled := a.forwarder.Adopted && !a.peers.resolved.Pending
	if settled && len(a.peers.resolved.Peers) == 0 && len(a.offeredByBGP) > 0 {
		issues = append(issues, model.Issuef(model.NoPeer, "node %s has VIPs to advertise, and no BGP peer; "+
			"create or correct a BGPPeer that selects it, or announce them at layer 2. If it is to advertise none, "+
			"label it node.kubernetes.io/exclude-from-external-load-balancers, or pass "+
			"--advertise-loadbalancer-ip=false",
			a.options.Plan.NodeName))
	}
	a.problems.Set(problemSource{kind: fromNoPeer}, a.peers.input.Node.Object().Problems(issues...))
}
