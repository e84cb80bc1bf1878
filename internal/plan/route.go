package plan

import (
	"cmp"
	"net/netip"
	"slices"
	"strings"

	"github.com/fairlead-lb/fairlead/internal/model"
)

// Route is the decision on one address.
type Route struct {
	Reason     model.RouteReason
	Service    *model.Service // the one that Reason is about; nil if it is about none
	Attributes model.Attributes
	Problems   []model.Problem
}

// sharer is a Service that has a say in an address's route.
type sharer struct {
	*plannedService
	kind      model.FrontendKind
	best      model.MaxReadiness // of the ports that it has won
	bestNodes []string
	applied   bool
}

// Route decides whether this node advertises addr.
func (p *Planner) Route(addr netip.Addr, applied Applied) Route {
	if len(p.byAddr[addr]) == 0 {
		return Route{Reason: model.NoService}
	}
	if p.onLink(addr) || p.nodeAddrs[addr] > 0 {
		return Route{Reason: model.NodeAddress}
	}
	sharers := p.sharers(addr, applied)
	if len(sharers) == 0 {
		return Route{Reason: model.NotServed}
	}
	oldest := sharers[0]
	allowed := func(s sharer) bool { return p.advertises(s.Service, s.kind) }
	if !slices.ContainsFunc(sharers, allowed) {
		return Route{Reason: model.KindNotAdvertised, Service: oldest.Service}
	}
	// One that wants no route gets traffic by the others' all the same, so it keeps its say.
	wanting := slices.IndexFunc(sharers, func(s sharer) bool { return allowed(s) && s.AdvertiseRequests[s.kind] != model.AdvertiseDeclined })
	if wanting < 0 {
		return Route{Reason: model.OptedOut, Service: oldest.Service}
	}
	oldest = sharers[wanting]
	if reason, withheld := p.withheld(p.Self()); withheld {
		return Route{Reason: reason, Service: oldest.Service}
	}
	if !p.primary[model.FamilyOf(addr)].IsValid() {
		return Route{Reason: model.NoNodeAddress, Service: oldest.Service}
	}
	// A sharer with no endpoint is down wherever the route leads, so it has no veto.
	sharers = filter(sharers, func(s sharer) bool { return s.best.Anywhere != model.NotServing })
	if len(sharers) == 0 {
		return Route{Reason: model.NoEndpoints, Service: oldest.Service}
	}
	route := p.agree(addr, sharers)
	route.Attributes = oldest.Attributes
	route.Attributes.Weight = weight(sharers, model.FamilyOf(addr))
	return route
}

// weight counts the Ready endpoints here of the oldest Local sharer. A node that
// has only terminating ones counts one: a router ignores all weights if a path has none.
func weight(sharers []sharer, family model.Family) int {
	for _, s := range sharers {
		if s.Policy(s.kind) == model.PolicyLocal {
			return max(1, s.endpoints[family].readyHere)
		}
	}
	return 0
}

// agree advertises where every sharer can be served or, if that is nowhere, where any can.
func (p *Planner) agree(addr netip.Addr, sharers []sharer) Route {
	split := len(sharers) > 1 && !p.meet(sharers)
	decider := sharers[0]
	if i := slices.IndexFunc(sharers, func(s sharer) bool { return p.reason(s).Advertised() == split }); i >= 0 {
		decider = sharers[i]
	}
	route := Route{Reason: p.reason(decider), Service: decider.Service}
	if split {
		route.Problems = splitProblems(addr, sharers)
	}
	return route
}

// sharers returns the Services with the strongest kind of claim on a VIP,
// oldest first. So an external IP, which anyone can write, never moves the
// route of a load balancer IP.
func (p *Planner) sharers(addr netip.Addr, applied Applied) []sharer {
	var all []sharer
	for _, sp := range p.byAddr[addr] {
		s, serves := sharer{sp, model.ExternalIP, model.MaxReadiness{}, sp.endpoints[model.FamilyOf(addr)].readiestNodes, true}, false
		for f := range p.won(sp) {
			if f.Key.Addr() == addr {
				s.kind, s.best, serves = min(s.kind, f.Kind), s.best.Max(f.Readiness), true
				s.applied = s.applied && applied(f.Key)
			}
		}
		for _, f := range sp.blocked {
			// Unlike a port lost to another Service, this one may work on other nodes.
			if f.Key.Addr() == addr {
				s.kind, s.best, s.applied, serves = min(s.kind, f.Kind), s.best.Max(f.Readiness), false, true
			}
		}
		if serves {
			all = append(all, s)
		}
	}
	slices.SortFunc(all, func(a, b sharer) int { return cmp.Or(cmp.Compare(a.kind, b.kind), a.CompareAge(b.Service)) })
	return filter(all, func(s sharer) bool { return s.kind == all[0].kind })
}

// advertises reports whether the flags allow a route to this kind of the Service's addresses.
func (h *host) advertises(svc *model.Service, kind model.FrontendKind) bool {
	return svc.AdvertiseRequests[kind] == model.AdvertiseRequested && slices.Contains(h.opts.AdvertiseOnRequest, kind) ||
		kind == model.ClusterIP && h.opts.AdvertiseClusterIP ||
		kind == model.LoadBalancerIP && h.opts.AdvertiseLoadBalancerIP ||
		kind == model.ExternalIP && h.opts.AdvertiseExternalIP
}

// reason decides for one Service that has endpoints.
func (h *host) reason(s sharer) model.RouteReason {
	reason := model.LocalTerminating
	switch {
	case s.Policy(s.kind) == model.PolicyCluster:
		reason = model.ClusterEndpoints
	case s.best.Here == model.NotServing:
		reason = model.NoLocalEndpoints
	case s.best.Here == model.Ready:
		reason = model.LocalEndpoints
	case s.best.Anywhere != model.Ready:
		reason = model.LastEndpoints
	case h.opts.AdvertiseTerminating:
		reason = model.KeptWhileTerminating
	}
	if reason.Advertised() && !s.applied {
		return model.NotApplied
	}
	return reason
}

// meet reports whether some node that may advertise can serve all the sharers.
func (h *host) meet(sharers []sharer) bool {
	local := filter(sharers, func(s sharer) bool { return s.Policy(s.kind) == model.PolicyLocal })
	if len(local) == 0 {
		return true
	}
	return slices.ContainsFunc(local[0].bestNodes, func(node string) bool {
		_, withheld := h.withheld(h.nodes[node])
		return !withheld && !slices.ContainsFunc(local, func(s sharer) bool {
			_, found := slices.BinarySearch(s.bestNodes, node)
			return !found
		})
	})
}

func splitProblems(addr netip.Addr, sharers []sharer) []model.Problem {
	const mostNamed = 5
	var names []string
	for _, s := range sharers[:min(len(sharers), mostNamed)] {
		names = append(names, s.Name.String())
	}
	if len(sharers) > mostNamed {
		names = append(names, "others")
	}
	fault := model.Issuef(model.SharedAddressSplit,
		"no node can serve all the Services that share %s (%s), so some connections reach a node that drops them; "+
			"run their pods on the same nodes, set externalTrafficPolicy to Cluster, or give each its own address",
		addr, strings.Join(names, ", "))
	var problems []model.Problem
	for _, s := range sharers {
		problems = append(problems, s.Problem(fault))
	}
	return problems
}
