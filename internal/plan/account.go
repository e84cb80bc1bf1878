package plan

import (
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
	sp := p.services[name]
	if sp == nil {
		return ServicePlan{}, false
	}
	account := ServicePlan{Service: sp.Service, Nodes: map[netip.Addr]string{}}
	for _, f := range sp.frontends {
		claim := Claim{Frontend: f}
		if winner := p.Frontend(f.Key); winner.Service != f.Service {
			claim.LostTo = winner.Service
		} else if winner != f {
			continue // it lists the address twice
		}
		account.Claims = append(account.Claims, claim)
	}
	for _, f := range sp.blocked {
		account.Claims = append(account.Claims, Claim{Frontend: f, Blocked: true})
	}
	for _, slice := range sp.slices {
		lacks := p.lacks(sp.Service, slice)
		for _, e := range slice.Endpoints {
			account.Nodes[e.Addr] = e.Node
			for _, port := range lacks {
				account.Unmatched = append(account.Unmatched, UnmatchedEndpoint{e.Addr, slice, port})
			}
		}
	}
	return account, true
}

// lacks returns the Service's ports that a slice does not list, or one nil if its family rules out all.
func (h *host) lacks(svc *model.Service, slice *model.Slice) []*model.Port {
	if len(addrsOf(slice.Family, svc.ClusterIPs)) == 0 || slice.Family == model.IPv6 && h.opts.NoIPv6 {
		return []*model.Port{nil}
	}
	var lacking []*model.Port
	for _, port := range svc.Ports {
		if !slices.ContainsFunc(slice.Ports, port.Matches) {
			lacking = append(lacking, &port)
		}
	}
	return lacking
}

// ServicesAt returns the Services that name an address, or with a port other than 0, that ask for that port of it.
func (p *Planner) ServicesAt(at netip.AddrPort) []model.NamespacedName {
	var names []model.NamespacedName
	for _, sp := range p.byAddr[at.Addr()] {
		if at.Port() == 0 || at.Port() == sp.HealthPort || slices.ContainsFunc(sp.Ports, func(port model.Port) bool { return port.Port == at.Port() }) {
			names = append(names, sp.Name)
		}
	}
	for _, protocol := range model.Protocols {
		for _, f := range p.byKey[model.FrontendKey{at, protocol}] {
			names = append(names, f.Service.Name)
		}
	}
	if p.onLink(at.Addr()) {
		for _, sp := range p.byHealthPort[at.Port()] {
			names = append(names, sp.Name)
		}
	}
	slices.SortFunc(names, model.NamespacedName.Compare)
	return slices.Compact(names)
}

// Counts are the sizes of a plan.
type Counts struct {
	Services, Frontends int
	// These count the Services with a Local policy that have endpoints, but none on this node.
	NoLocalInternal, NoLocalExternal model.PerFamily[int]
}

// Counts returns the present sizes.
func (p *Planner) Counts() Counts {
	counts := p.counts
	counts.Services, counts.Frontends = len(p.services), len(p.byKey)
	return counts
}

// count enters a Service with a step of 1, and takes it out with -1.
func (c *Counts) count(sp *plannedService, step int) {
	var internal, external model.PerFamily[int]
	for _, f := range sp.frontends {
		if f.Verdict == model.Drop && f.Kind.External() {
			external[model.FamilyOf(f.Key.Addr())] = step
		} else if f.Verdict == model.Drop {
			internal[model.FamilyOf(f.Key.Addr())] = step
		}
	}
	for _, family := range model.Families {
		c.NoLocalInternal[family] += internal[family]
		c.NoLocalExternal[family] += external[family]
	}
}
