package plan

import (
	"net/netip"
	"slices"

	"github.com/fairlead-lb/fairlead/internal/model"
)

// HealthCheck is what a healthCheckNodePort answers.
type HealthCheck struct {
	Service *model.Service
	// LocalReady counts the distinct addresses of Ready endpoints on this node.
	LocalReady model.PerFamily[int]
	// Applied says that the kernel holds every frontend that a load balancer may use.
	Applied model.PerFamily[bool]
	// Limited is set when only Addrs answer, rather than all the node's addresses.
	Limited bool
	Addrs   []netip.Addr
}

// HealthCheck returns what port answers, or nil when it is closed, with a
// problem for each Service that asks for the port and does not get it.
func (p *Planner) HealthCheck(port uint16, applied Applied) (*HealthCheck, []model.Problem) {
	owner, problems := p.healthPortOwner(port)
	if owner == nil {
		return nil, problems
	}
	check := &HealthCheck{Service: owner.Service}
	for _, family := range model.Families {
		check.LocalReady[family], check.Applied[family] = owner.endpoints[family].readyHere, p.primary[family].IsValid()
	}
	for _, f := range slices.Concat(owner.frontends, owner.blocked) {
		winner := p.Frontend(f.Key)
		won := winner != nil && winner.Service == f.Service
		if won && f.Kind.External() && !applied(f.Key) || !won && f.Kind == model.LoadBalancerIP && !f.Retiring {
			check.Applied[model.FamilyOf(f.Key.Addr())] = false
		}
	}
	if p.limitsNodePorts() {
		check.Limited, check.Addrs = true, slices.Concat(p.nodePortAddrs, owner.LoadBalancerIPs)
	}
	return check, problems
}

// healthPortOwner settles who has a port. A claim that the API server did not
// allocate loses to every other, NodePorts included.
func (p *Planner) healthPortOwner(port uint16) (*plannedService, []model.Problem) {
	claims := p.byHealthPort[port]
	rivals := filter(claims, func(sp *plannedService) bool { return !sp.HealthPortUnreserved })
	takenByNodePort := len(rivals) == 0 && len(p.byNodePort[port]) > 0
	if takenByNodePort {
		rivals = p.byNodePort[port]
	} else if len(rivals) == 0 {
		rivals = claims
	}
	if len(rivals) == 0 {
		return nil, nil
	}

	holder := slices.MinFunc(rivals, func(a, b *plannedService) int { return a.CompareAge(b.Service) })
	owner := holder
	if takenByNodePort {
		owner = nil
	}
	var problems []model.Problem
	for _, sp := range claims {
		if sp != owner {
			problems = append(problems, sp.Problem(model.Issuef(model.PortConflict,
				"health check port %d is not served, as Service %s has that port; use another", port, holder.Name)))
		}
	}
	return owner, problems
}

// NodeEligible reports whether external load balancers should use this node.
func (p *Planner) NodeEligible() bool {
	node := p.Self()
	return node != nil && !node.Deleting && !node.ScalingDown
}

// Drained reports whether the operator has asked that this node draw no traffic.
func (p *Planner) Drained() bool { return p.drained(p.Self()) }

// Meet returns a check that promises no more than either c or next does, for
// the time in which the kernel changes from one to the other.
func (c *HealthCheck) Meet(next *HealthCheck) *HealthCheck {
	if next == nil {
		return nil
	}
	met := *next
	for _, family := range model.Families {
		met.LocalReady[family] = min(c.LocalReady[family], next.LocalReady[family])
		met.Applied[family] = c.Applied[family] && next.Applied[family] && c.Service.UID == next.Service.UID
	}
	return &met
}
