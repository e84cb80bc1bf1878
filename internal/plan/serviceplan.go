package plan

import (
	"iter"
	"net/netip"
	"slices"

	"github.com/fairlead-lb/fairlead/internal/model"
)

// ServicePlan is all that the planner has decided about one Service, for people to read.
type ServicePlan struct {
	Service   *model.Service
	Claims    []Claim
	Unmatched []UnmatchedEndpoint
	Nodes     map[netip.Addr]string // where each endpoint is
}

// Claim is a frontend that a Service asks for.
type Claim struct {
	*model.Frontend
	LostTo  *model.Service // has a better right to it
	Blocked bool           // another program has the virtual server
}

// Served reports whether the kernel should have the frontend.
func (c Claim) Served() bool { return c.LostTo == nil && !c.Blocked }

// UnmatchedEndpoint is an endpoint that a port cannot use, whatever its conditions.
type UnmatchedEndpoint struct {
	Addr  netip.Addr
	Slice *model.Slice
	// Lacks is the port that its slice does not list. With none, the Service is not served in its family.
	Lacks *model.Port
}

// ServicePlan returns that of a Service, if it is known.
func (p *Planner) ServicePlan(name model.NamespacedName) (ServicePlan, bool) {
	service := p.services[name]
	if service == nil {
		return ServicePlan{}, false
	}
	found := ServicePlan{Service: service.Service, Nodes: map[netip.Addr]string{}}
	for _, c := range service.claims {
		// The third case is an address that the Service lists twice.
		switch winner := p.winner(c.Key); {
		case winner == c:
			found.Claims = append(found.Claims, Claim{Frontend: c.Frontend})
		case winner.owner != c.owner:
			found.Claims = append(found.Claims, Claim{Frontend: c.Frontend, LostTo: winner.owner})
		}
	}
	for _, c := range service.blocked {
		found.Claims = append(found.Claims, Claim{Frontend: c.Frontend, Blocked: true})
	}
	for _, slice := range service.slices {
		lacking := p.lackingPorts(service.Service, slice)
		for _, e := range slice.Endpoints {
			found.Nodes[e.Addr] = e.State().Node
			for _, port := range lacking {
				found.Unmatched = append(found.Unmatched, UnmatchedEndpoint{Addr: e.Addr, Slice: slice, Lacks: port})
			}
		}
	}
	return found, true
}

// lackingPorts returns the Service's ports that a slice does not list, or one nil if its family rules out all.
func (h *host) lackingPorts(service *model.Service, slice *model.Slice) []*model.Port {
	if len(addrsOf(slice.Family, service.ClusterIPs)) == 0 || slice.Family == model.IPv6 && h.settings.NoIPv6 {
		return []*model.Port{nil}
	}
	var lacking []*model.Port
	for _, port := range service.Ports {
		if !slices.ContainsFunc(slice.Ports, port.Matches) {
			lacking = append(lacking, &port)
		}
	}
	return lacking
}

// KeysOf yields the keys of the frontends that a Service claims.
func (p *Planner) KeysOf(name model.NamespacedName) iter.Seq[model.FrontendKey] {
	return func(yield func(model.FrontendKey) bool) {
		service := p.services[name]
		if service == nil {
			return
		}
		for _, c := range service.claims {
			if !yield(c.Key) {
				return
			}
		}
	}
}

// ServicesAt returns the Services that name an address or, with a port other than 0, that ask for that port of it.
func (p *Planner) ServicesAt(at netip.AddrPort) []model.NamespacedName {
	var names []model.NamespacedName
	for service := range p.byAddr.Values(at.Addr()) {
		hasPort := slices.ContainsFunc(service.Ports, func(port model.Port) bool { return port.Port == at.Port() })
		if hasPort || at.Port() == 0 || at.Port() == service.HealthPort {
			names = append(names, service.Name)
		}
	}
	for _, protocol := range model.Protocols {
		for c := range p.byKey.Values(model.KeyOf(at, protocol)) {
			names = append(names, c.Service)
		}
	}
	if p.onLink(at.Addr()) {
		for service := range p.byHealthPort.Values(at.Port()) {
			names = append(names, service.Name)
		}
	}
	slices.SortFunc(names, model.NamespacedName.Compare)
	return slices.Compact(names)
}
