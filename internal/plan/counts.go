package plan

import "github.com/fairlead-lb/fairlead/internal/model"

// Counts are the sizes of a plan.
type Counts struct {
	Services, Frontends int
	// ServicesIn counts the Services that have a frontend in each family.
	ServicesIn model.PerFamily[int]
	// WithIPv6 counts the Services that have an IPv6 ClusterIP, whether or not this node has IPv6.
	WithIPv6 int
	// These count the Services with a Local policy that have endpoints, but none on this node.
	NoLocalInternal, NoLocalExternal model.PerFamily[int]
}

// Counts returns the present sizes.
func (p *Planner) Counts() Counts {
	counts := p.counts
	counts.Services = len(p.services)
	counts.Frontends = p.byKey.Len()
	return counts
}

// count enters a Service with a step of 1, and takes it out with -1.
func (c *Counts) count(service *plannedService, step int) {
	if len(addrsOf(model.IPv6, service.ClusterIPs)) > 0 {
		c.WithIPv6 += step
	}
	var present, internal, external model.PerFamily[int]
	for _, f := range service.claims {
		family := model.FamilyOf(f.Key.Addr())
		present[family] = step
		switch {
		case f.Verdict == model.Drop && f.Kind.External():
			external[family] = step
		case f.Verdict == model.Drop:
			internal[family] = step
		}
	}
	for _, family := range model.Families {
		c.ServicesIn[family] += present[family]
		c.NoLocalInternal[family] += internal[family]
		c.NoLocalExternal[family] += external[family]
	}
}
