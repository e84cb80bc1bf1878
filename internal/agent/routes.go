package agent

import (
	"net/netip"

	"github.com/fairlead-lb/fairlead/internal/model"
	"github.com/fairlead-lb/fairlead/internal/plan"
)

// Decision is why an address is advertised or withheld. The zero value is that of one that no Service names.
type Decision struct {
	Reason  model.RouteReason
	Service *model.Service // the one that Reason is about, if any
}

// routes is the last decision on each address.
type routes struct {
	decisions map[netip.Addr]Decision
	counts    map[model.RouteReason]int
}

func newRoutes() routes { return routes{map[netip.Addr]Decision{}, map[model.RouteReason]int{}} }

func (r routes) advertised(addr netip.Addr) bool { return r.decisions[addr].Reason.Advertised() }

func (r routes) set(addr netip.Addr, route plan.Route) {
	if old, known := r.decisions[addr]; known {
		r.counts[old.Reason]--
		delete(r.decisions, addr)
	}
	if route.Reason != model.NoService {
		r.counts[route.Reason]++
		r.decisions[addr] = Decision{route.Reason, route.Service}
	}
}
