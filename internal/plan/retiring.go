package plan

import (
	"slices"
	"time"

	"github.com/fairlead-lb/fairlead/internal/model"
)

// retiringFrontends are those on this node's address that a Service's status no
// longer lists. The allocator drops a node as soon as its last pod terminates,
// and open connections, and clients that have cached the address, need longer.
type retiringFrontends struct {
	keys  []model.FrontendKey
	until time.Time // zero until the first call of ExpireRetiring
}

// noteRetiring compares a Service's new plan with its last, and reports whether it must be planned again.
func (p *Planner) noteRetiring(old, next *plannedService) bool {
	if old == nil {
		return false
	}
	if next == nil || !old.UsesNodeAddrs || !next.UsesNodeAddrs || old.UID != next.UID {
		delete(p.retiring, old.Name)
		return false
	}
	var dropped []model.FrontendKey
	for _, c := range old.claims {
		if c.Kind != model.LoadBalancerIP || c.retiring {
			continue
		}
		if !slices.ContainsFunc(next.claims, func(other *claim) bool { return other.Key == c.Key }) {
			dropped = append(dropped, c.Key)
		}
	}
	if len(dropped) == 0 {
		return false
	}
	p.retiring[old.Name] = retiringFrontends{keys: slices.Concat(dropped, p.retiring[old.Name].keys)}
	return true
}

// retiringAddrs returns the addresses, other than those listed, at which a port is retiring.
func (h *host) retiringAddrs(
	service model.NamespacedName, port model.Port, family model.Family, listed []placement,
) []placement {
	var at []placement
	for _, key := range h.retiring[service].keys {
		addr := key.Addr()
		if key.Port() != port.Port || key.Protocol != port.Protocol || model.FamilyOf(addr) != family {
			continue
		}
		known := slices.ContainsFunc(slices.Concat(listed, at), func(p placement) bool { return p.addr == addr })
		if h.onLink(addr) && !known {
			at = append(at, placement{addr: addr, binding: model.OnLink, retiring: true})
		}
	}
	return at
}

// ExpireRetiring ends the frontends that have been retiring for grace since their last terminating endpoint here.
func (p *Planner) ExpireRetiring(now time.Time, grace time.Duration) {
	for name, frontends := range p.retiring {
		service := p.services[name]
		terminating := slices.ContainsFunc(service.claims, func(c *claim) bool {
			return c.retiring && c.readiness.Here == model.ServingOnly
		})
		switch {
		case terminating || frontends.until.IsZero():
			p.retiring[name] = retiringFrontends{keys: frontends.keys, until: now.Add(grace)}
		case !now.Before(frontends.until):
			delete(p.retiring, name)
			p.markDirty(service)
		}
	}
}
