package plan

import (
	"slices"
	"time"

	"github.com/fairlead-lb/fairlead/internal/model"
)

// retiringFrontends is the frontends on this node's address that a Service's status no
// longer lists. The allocator drops a node as soon as its last pod terminates,
// and open connections, and clients that have cached the address, need longer.
type retiringFrontends struct {
	keys  []model.FrontendKey
	until time.Time // zero until the first call of Age
}

// noteRetiring compares a Service's new plan with its last, and reports whether it must be planned again.
func (p *Planner) noteRetiring(old, next *plannedService) bool {
	if old == nil || next == nil || !old.UsesNodeAddrs || !next.UsesNodeAddrs || old.UID != next.UID {
		if old != nil {
			delete(p.retiring, old.Name)
		}
		return false
	}
	var dropped []model.FrontendKey
	for _, f := range old.frontends {
		listed := slices.ContainsFunc(next.frontends, func(g *model.Frontend) bool { return g.Key == f.Key })
		if f.Kind == model.LoadBalancerIP && !f.Retiring && !listed {
			dropped = append(dropped, f.Key)
		}
	}
	if len(dropped) > 0 {
		p.retiring[old.Name] = retiringFrontends{keys: slices.Concat(dropped, p.retiring[old.Name].keys)}
	}
	return len(dropped) > 0
}

// retiringAddrs returns the addresses at which a port lingers.
func (h *host) retiringAddrs(svc *model.Service, port model.Port, family model.Family, listed []placement) []placement {
	var at []placement
	for _, key := range h.retiring[svc.Name].keys {
		addr := key.Addr()
		known := slices.ContainsFunc(slices.Concat(listed, at), func(p placement) bool { return p.addr == addr })
		if key.Port() == port.Port && key.Protocol == port.Protocol && model.FamilyOf(addr) == family && h.onLink(addr) && !known {
			at = append(at, placement{addr: addr, retiring: true})
		}
	}
	return at
}

// ExpireRetiring ends the frontends that have lingered for grace since their last
// terminating endpoint here, and reports whether there were any.
func (p *Planner) ExpireRetiring(now time.Time, grace time.Duration) (ended bool) {
	for name, l := range p.retiring {
		sp := p.services[name]
		terminating := slices.ContainsFunc(sp.frontends, func(f *model.Frontend) bool { return f.Retiring && f.Readiness.Here == model.ServingOnly })
		if terminating || l.until.IsZero() {
			p.retiring[name] = retiringFrontends{l.keys, now.Add(grace)}
		} else if !now.Before(l.until) {
			delete(p.retiring, name)
			p.reconsiderService(sp)
			ended = true
		}
	}
	return ended
}
