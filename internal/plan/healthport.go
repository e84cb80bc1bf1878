package plan

import (
	"iter"
	"net/netip"
	"slices"

	"github.com/fairlead-lb/fairlead/internal/model"
)

// HealthPort is what a healthCheckNodePort speaks for.
type HealthPort struct {
	Service  *model.Service
	Families model.PerFamily[HealthFamily]
	// Limited is set when only Addrs answer, rather than all the node's addresses.
	Limited bool
	Addrs   []netip.Addr
}

// HealthFamily is the part of a [HealthPort] that is in one family.
type HealthFamily struct {
	ReadyHere int // distinct addresses
	// Frontends are those that a load balancer may send traffic to.
	Frontends []model.FrontendKey
	// Incomplete says that there are more, which the plan leaves out.
	Incomplete bool
}

// HealthPort returns what a port speaks for, or nil when it is closed, with a
// problem for each Service that asks for the port and does not get it.
func (p *Planner) HealthPort(number uint16) (*HealthPort, []model.Problem) {
	owner, problems := p.healthPortOwner(number)
	if owner == nil {
		return nil, problems
	}
	port := &HealthPort{Service: owner.Service}
	for _, family := range model.Families {
		port.Families[family].ReadyHere = owner.endpoints[family].readyHere
		port.Families[family].Incomplete = owner.incomplete[family]
	}
	for _, c := range slices.Concat(owner.claims, owner.blocked) {
		family := &port.Families[model.FamilyOf(c.Key.Addr())]
		winner := p.winner(c.Key)
		switch won := winner != nil && winner.owner == c.owner; {
		case won && c.Kind.External():
			family.Frontends = append(family.Frontends, c.Key)
		case !won && c.Kind == model.LoadBalancerIP && !c.retiring:
			family.Incomplete = true
		}
	}
	if p.limitsNodePorts() {
		port.Limited = true
		port.Addrs = slices.Concat(p.nodePortAddrs, owner.LoadBalancerIPs)
	}
	return port, problems
}

// HealthPortsOf yields the health ports of the Services that claim a frontend.
func (p *Planner) HealthPortsOf(key model.FrontendKey) iter.Seq[uint16] {
	return func(yield func(uint16) bool) {
		for c := range p.byKey.Values(key) {
			if c.owner.HealthPort != 0 && !yield(c.owner.HealthPort) {
				return
			}
		}
	}
}

// healthPortOwner settles who has a port. A claim that the API server did not
// allocate loses to every other, NodePorts included.
func (p *Planner) healthPortOwner(number uint16) (*plannedService, []model.Problem) {
	claimants := p.byHealthPort.Get(number)
	if len(claimants) == 0 {
		return nil, nil
	}
	oldest := func(services []*plannedService) *plannedService {
		return slices.MinFunc(services, func(a, b *plannedService) int { return a.CompareAge(b.Service) })
	}
	var owner, holder *plannedService
	reserved := filter(claimants, func(s *plannedService) bool { return !s.HealthPortUnreserved })
	switch {
	case len(reserved) > 0:
		owner = oldest(reserved)
		holder = owner
	case p.byNodePort.Count(number) > 0:
		holder = oldest(p.byNodePort.Get(number))
	default:
		owner = oldest(claimants)
		holder = owner
	}

	var problems []model.Problem
	for _, service := range claimants {
		if service != owner {
			problems = append(problems, service.Problem(model.Issuef(model.PortConflict,
				"health check port %d is not served, as Service %s has that port; use another", number, holder.Name)))
		}
	}
	return owner, problems
}
