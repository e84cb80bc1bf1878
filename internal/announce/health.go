package announce

import (
	"cmp"
	"slices"

	"github.com/fairlead-lb/fairlead/internal/model"
	"github.com/fairlead-lb/fairlead/internal/plan"
)

// HealthDecision is a new decision on a healthCheckNodePort.
type HealthDecision struct {
	Port     uint16
	Answer   *model.HealthAnswer // nil to close the port
	Problems []model.Problem
}

// healthPort is what is kept of a port that a Service has.
type healthPort struct {
	answer     *model.HealthAnswer
	serviceUID string
	// wantedAt is the generation since which a 200 has waited for the kernel, or 0.
	wantedAt model.PerFamily[model.Generation]
}

// HealthAnswer returns what a port answers, or nil if no Service has it.
func (d *Decider) HealthAnswer(number uint16) *model.HealthAnswer {
	if port := d.ports[number]; port != nil {
		return port.answer
	}
	return nil
}

// PassingHealthPorts returns those that say 200 in a family, in order.
func (d *Decider) PassingHealthPorts(family model.Family) []uint16 {
	var passing []uint16
	for number, port := range d.ports {
		if port.answer.Families[family].Passes() {
			passing = append(passing, number)
		}
	}
	slices.Sort(passing)
	return passing
}

// HealthPortCount counts the ports that Services have.
func (d *Decider) HealthPortCount() int { return len(d.ports) }

func (d *Decider) updateHealthPort(number uint16) HealthDecision {
	if d.options.Plan.SpeakerOnly {
		return HealthDecision{Port: number}
	}
	planned, problems := d.planner.HealthPort(number)
	decision := HealthDecision{Port: number, Problems: problems}
	if planned == nil {
		delete(d.ports, number)
		return decision
	}

	old := d.ports[number]
	if old == nil || old.serviceUID != planned.Service.UID || old.answer.Service != planned.Service.Name {
		old = &healthPort{answer: &model.HealthAnswer{}}
	}
	port := &healthPort{
		answer:     &model.HealthAnswer{Service: planned.Service.Name, Limited: planned.Limited, Addrs: planned.Addrs},
		serviceUID: planned.Service.UID,
	}
	for _, family := range model.Families {
		part := planned.Families[family]
		passed := old.answer.Families[family].Passes()
		need := requirement{
			// Without endpoints it fails anyway, and a change that waits is no fault of the proxy.
			goingOn:  part.ReadyHere == 0 || passed && d.frontends.anyServed(part.Frontends),
			wantedAt: cmp.Or(old.wantedAt[family], d.frontends.generation),
		}
		health := model.FamilyHealth{LocalEndpoints: part.ReadyHere, Reason: d.healthReason(family, part, need)}
		port.answer.Families[family] = health
		if part.ReadyHere > 0 && health.Reason == model.NotApplied {
			port.wantedAt[family] = need.wantedAt
		}
	}
	d.ports[number] = port

	// A load balancer may take a 503 more seriously than a port that is closed for a moment longer.
	if d.conditions.adopted {
		decision.Answer = port.answer
	}
	return decision
}

func (d *Decider) healthReason(family model.Family, part plan.HealthFamily, need requirement) model.RouteReason {
	if d.conditions.drained.Set {
		return d.conditions.drained.Value
	}
	if obstacle, obstructed := d.conditions.familyObstacle(family); obstructed {
		return obstacle
	}
	if part.Incomplete {
		return model.NotApplied
	}
	if obstacle, obstructed := d.obstacle(part.Frontends, need); obstructed {
		return obstacle
	}
	switch {
	case part.ReadyHere == 0:
		return model.NoLocalEndpoints
	case d.conditions.viewStale:
		return model.StaleView
	}
	return model.LocalEndpoints
}
