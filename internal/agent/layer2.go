package agent

import (
	"net/netip"

	"github.com/fairlead-lb/fairlead/internal/announce"
	"github.com/fairlead-lb/fairlead/internal/model"
	"github.com/fairlead-lb/fairlead/internal/status"
)

// Responder answers ARP and NDP for the VIPs that this node wins.
type Responder interface {
	Set(netip.Addr, model.Layer2VIP)
	// Begin says that every VIP has been set.
	Begin()
	Owners(netip.Addr) []model.Layer2Owner
	Segments() []model.Layer2Segment
	Problems() []model.Layer2Problem
}

// publishLayer2 lets the responder speak once it is known what the kernel still serves, as the sessions do.
func (a *Agent) publishLayer2(decisions []announce.RouteDecision) {
	if a.Responder == nil {
		return
	}
	for _, decision := range decisions {
		a.Responder.Set(decision.VIP, model.Layer2VIP{Links: decision.Layer2, Served: decision.Reason.Advertised()})
	}
	if a.forwarder.Adopted {
		a.Responder.Begin()
	}
}

func (a *Agent) reportLayer2Problems() {
	if a.Responder == nil {
		return
	}
	node := a.options.Plan.NodeName
	var problems []model.Problem
	for _, found := range a.Responder.Problems() {
		if !found.VIP.IsValid() {
			issue := model.Issuef(model.Layer2Failed, "node %s: %s", node, found.Message)
			problems = append(problems, a.peers.input.Node.Object().Problems(issue)...)
		} else if service := a.decider.Route(found.VIP).Service; service != nil {
			issue := model.Issuef(model.Layer2Failed, "node %s, for %s: %s", node, found.VIP, found.Message)
			problems = append(problems, service.Problem(issue))
		}
	}
	a.problems.Set(problemSource{kind: fromLayer2}, problems)
}

// describeRoutes words the decisions, with who answers for each layer 2 VIP.
func (r *Reporter) describeRoutes(routes map[netip.Addr]announce.Route) []status.Route {
	described := describeRoutes(routes, r.Agent.Sessions.Status())
	for i, route := range described {
		decision := routes[route.VIP]
		if !decision.Layer2.IsZero() && r.Agent.Responder != nil {
			decision.AddOwners(&described[i], r.Agent.Responder.Owners(route.VIP))
		}
	}
	return described
}

// Layer2Links says how each link that carries VIPs stands. It may be called from any goroutine.
func (a *Agent) Layer2Links() []status.Layer2Link {
	if a.Responder == nil {
		return nil
	}
	var links []status.Layer2Link
	for _, s := range a.Responder.Segments() {
		links = append(links, status.Layer2Link{Link: s.Link, OtherNodes: s.Members, VIPs: s.VIPs, Owned: s.Owned})
	}
	return links
}
