package announce

import (
	"maps"
	"net/netip"
	"slices"

	"github.com/fairlead-lb/fairlead/internal/model"
	"github.com/fairlead-lb/fairlead/internal/plan"
	"github.com/fairlead-lb/fairlead/internal/policy"
)

// Route is why an address is advertised or withheld. The zero value is that of one that no Service names.
type Route struct {
	Reason  model.RouteReason
	Service *model.Service // the one that Reason is about, if any
	Rank    Rank
	// Layer2 is where the Advertisements have this node answer for the VIP, whether or not it can serve it.
	Layer2 model.Layer2Links

	// lacking is set if the node's own state is the Reason, and its endpoints would withhold the VIP as well.
	lacking      model.Optional[model.RouteReason]
	onHost       bool                 // see [model.Offer]
	announcement *policy.Announcement // nil unless an Advertisement selects it
	delivery     *Delivery            // only in a copy, and only of a VIP that is selected and served
}

// RouteDecision is a new decision on an address.
type RouteDecision struct {
	Route
	VIP           netip.Addr
	WasAdvertised bool
	Attributes    model.Attributes
	Problems      []model.Problem

	wasWithheldForNode bool
}

// ownReason prefers the Service's own reason to the node's.
func (r Route) ownReason() model.RouteReason {
	if r.lacking.Set {
		return r.lacking.Value
	}
	return r.Reason
}

// routableVIP is what is kept of an address that the flags and a Service would have advertised.
type routableVIP struct {
	// followsOtherNodes says that it is shared or ranked, so the decision depends on which nodes may advertise.
	followsOtherNodes bool
	// hasEndpoints says that its endpoints would let this node advertise it.
	hasEndpoints bool
	// wantedAt is the generation since which it has waited for the kernel alone, or 0.
	wantedAt model.Generation

	announcement   *policy.Announcement
	needsHostRoute bool // beside any aggregate
	membership
}

// unroutedAddr is all that there is to the [Route] of any other address that a Service names.
type unroutedAddr struct {
	reason  model.RouteReason
	service *model.Service
}

func (d *Decider) decided(addr netip.Addr) Route {
	if route := d.routes[addr]; route != nil {
		return *route
	}
	return Route{Reason: d.unrouted[addr].reason, Service: d.unrouted[addr].service}
}

// Route returns the present decision on an address.
func (d *Decider) Route(addr netip.Addr) Route {
	route := d.decided(addr)
	if route.announcement != nil && route.Reason.Advertised() {
		route.delivery = d.deliveryOf(addr, route.onHost)
	}
	return route
}

// Routes returns the present decision on each address that a Service names.
func (d *Decider) Routes() map[netip.Addr]Route {
	routes := make(map[netip.Addr]Route, len(d.routes)+len(d.unrouted))
	for addr := range d.routes {
		routes[addr] = d.Route(addr)
	}
	for addr := range d.unrouted {
		routes[addr] = d.Route(addr)
	}
	return routes
}

// OfferedRoutes returns the decisions on the VIPs that this node can serve, and wants to announce.
func (d *Decider) OfferedRoutes() map[netip.Addr]Route {
	routes := map[netip.Addr]Route{}
	for addr, vip := range d.routable {
		if vip.served {
			routes[addr] = d.Route(addr)
		}
	}
	return routes
}

// ReportedRoutes returns the decisions for the node's report, without the ClusterIPs that are not to be advertised.
//
// Where the node lacks endpoints, that is the reason, even if it is drained too. Otherwise a reader
// would take any drained node for the cause of a dead VIP, which it could not have served anyway.
func (d *Decider) ReportedRoutes() map[netip.Addr]Route {
	routes := make(map[netip.Addr]Route, len(d.routable))
	for addr, unrouted := range d.unrouted {
		if unrouted.reason != model.KindNotAdvertised || !slices.Contains(unrouted.service.ClusterIPs, addr) {
			routes[addr] = d.Route(addr)
		}
	}
	for addr := range d.routes {
		route := d.Route(addr)
		route.Reason = route.ownReason()
		routes[addr] = route
	}
	return routes
}

// Revision differs from an earlier one if any route may.
type Revision uint64

// Revision returns that of the present decisions.
func (d *Decider) Revision() Revision { return d.revision }

// RouteCounts counts the decisions by their reasons.
func (d *Decider) RouteCounts() map[model.RouteReason]int { return maps.Clone(d.routeCounts) }

func (d *Decider) updateRoute(addr netip.Addr) RouteDecision {
	old := d.decided(addr)
	decision := RouteDecision{
		VIP:                addr,
		WasAdvertised:      old.Reason.Advertised(),
		wasWithheldForNode: old.ownReason().OfNode(),
	}
	address := d.planner.Address(addr)
	route, routable := d.routeOwner(address)
	decision.Route = route
	if vip := d.routable[addr]; vip != nil {
		d.aggregates.count(addr, vip.membership, -1)
	}
	if routable {
		d.decideVIP(&decision, address.Users)
		d.aggregates.count(addr, d.routable[addr].membership, +1)
	} else {
		delete(d.routable, addr)
	}

	if old.Reason != model.NoService {
		d.routeCounts[old.Reason]--
		delete(d.routes, addr)
		delete(d.unrouted, addr)
	}
	if decision.Reason == model.NoService {
		return decision
	}
	d.routeCounts[decision.Reason]++
	if routable {
		d.routes[addr] = new(decision.Route)
	} else {
		d.unrouted[addr] = unroutedAddr{reason: decision.Reason, service: decision.Service}
	}
	return decision
}

// routeOwner returns the oldest Service that may have a route to the address, and wants one. With none, it says why.
func (d *Decider) routeOwner(address plan.Address) (route Route, routable bool) {
	switch {
	case !address.Named:
		return Route{Reason: model.NoService}, false
	case address.OfNode:
		return Route{Reason: model.NodeAddress}, false
	case len(address.Users) == 0:
		return Route{Reason: model.NotServed}, false
	}
	route = Route{Reason: model.KindNotAdvertised, Service: address.Users[0].Service}
	for _, user := range address.Users {
		if !d.options.Plan.Advertises(user.Service, user.Kind) {
			continue
		}
		switch user.Service.AdvertiseRequests[user.Kind] {
		case model.AdvertiseDeclined:
			route.Reason = model.OptedOut
		case model.AdvertiseBarredByClass:
			route.Reason = model.ClassNotAdvertised
		default:
			return Route{Service: user.Service}, true
		}
	}
	return route, false
}

// decideVIP completes a decision whose Service owns the route. Every user has a
// say: one that wants no route gets traffic by the others' all the same.
func (d *Decider) decideVIP(decision *RouteDecision, users []plan.VIPUser) {
	family := model.FamilyOf(decision.VIP)
	need := d.requirementOf(decision, users)
	vip := &routableVIP{followsOtherNodes: len(users) > 1 || slices.ContainsFunc(users, plan.VIPUser.SingleNode)}
	d.routable[decision.VIP] = vip
	d.applyPolicy(vip, decision.VIP, users)

	// A user with no endpoint is down wherever the route leads, so it has no veto.
	users = slices.DeleteFunc(users, func(u plan.VIPUser) bool { return u.Readiness.Anywhere == model.NotServing })
	vip.hasEndpoints = slices.ContainsFunc(users, func(u plan.VIPUser) bool { return d.endpointReason(u).Advertised() })
	hasEndpoints := vip.hasEndpoints

	obstacle, obstructed := d.conditions.familyObstacle(family)
	switch {
	case vip.announcement != nil && vip.announcement.Withheld.Set:
		decision.Reason = vip.announcement.Withheld.Value
		vip.hasEndpoints = false
	case d.conditions.withheld.Set:
		decision.Reason = d.conditions.withheld.Value
	case obstructed:
		decision.Reason = obstacle
	case len(users) == 0:
		decision.Reason = model.NoEndpoints
	default:
		rank := d.rankAt(decision.VIP, users)
		decision.Attributes = rank.applyTo(decision.Service.RouteAttributes())
		decision.Attributes.Weight = weight(users)
		decision.Route, decision.Problems = d.decideShared(decision.VIP, users, need)
		decision.Rank = rank
		lacking := slices.ContainsFunc(users, func(u plan.VIPUser) bool { return !d.endpointReason(u).Advertised() })
		if decision.Reason == model.NotApplied && !lacking {
			vip.wantedAt = need.wantedAt
		}
	}

	if !hasEndpoints && (decision.Reason.OfNode() || decision.Reason == model.NodeNotSelected) {
		decision.lacking = model.Some(model.NoLocalEndpoints)
		if len(users) == 0 {
			decision.lacking = model.Some(model.NoEndpoints)
		}
	}
	decision.onHost = slices.ContainsFunc(users, func(u plan.VIPUser) bool { return u.OnHost })
	vip.served = decision.Reason.Advertised()
	vip.hindrance = d.hindranceOf(decision.Reason, users)
	if vip.announcement != nil {
		decision.announcement = vip.announcement
		decision.Layer2 = vip.announcement.Layer2
	}
}

func (d *Decider) requirementOf(decision *RouteDecision, users []plan.VIPUser) requirement {
	need := requirement{wantedAt: d.frontends.generation}
	if vip := d.routable[decision.VIP]; vip != nil && vip.wantedAt != 0 {
		need.wantedAt = vip.wantedAt
	}
	if decision.WasAdvertised || d.resuming {
		// A VIP whose frontends are all new has nothing to go on with.
		need.goingOn = slices.ContainsFunc(users, func(u plan.VIPUser) bool {
			return d.frontends.anyServed(u.Frontends)
		})
	}
	return need
}

// userReason decides for one Service that has endpoints.
func (d *Decider) userReason(user plan.VIPUser, need requirement) model.RouteReason {
	reason := d.endpointReason(user)
	switch {
	case !reason.Advertised():
		return reason
	case user.Local() && d.conditions.viewStale:
		return model.StaleView
	case user.Blocked:
		return model.NotApplied
	}
	if obstacle, obstructed := d.obstacle(user.Frontends, need); obstructed {
		return obstacle
	}
	return reason
}

// endpointReason decides by the endpoints alone.
func (d *Decider) endpointReason(user plan.VIPUser) model.RouteReason {
	switch {
	case !user.Local():
		return model.ClusterEndpoints
	case user.Readiness.Here == model.NotServing:
		return model.NoLocalEndpoints
	case user.Readiness.Here == model.Ready:
		return model.LocalEndpoints
	case user.Readiness.Anywhere != model.Ready:
		return model.LastEndpoints
	case d.options.Plan.AdvertiseTerminating:
		return model.KeptWhileTerminating
	}
	return model.LocalTerminating
}

// weight counts the Ready endpoints here of the oldest Local user. A node that has
// only terminating ones counts one: a router ignores all weights if a path has none.
func weight(users []plan.VIPUser) int {
	for _, user := range users {
		if user.Local() {
			return max(1, user.ReadyHere)
		}
	}
	return 0
}
