package bgp

import (
	"net/netip"

	"github.com/fairlead-lb/fairlead/internal/model"
)

// staleRoutes are those that an earlier agent sent on this connection, and that we have not sent again.
// GoBGP does not know that the router has them, so the relay withdraws what is left when GoBGP's table ends.
type staleRoutes map[netip.Prefix]bool

func newStaleRoutes(passed *PassedSession) staleRoutes {
	stale := make(staleRoutes, len(passed.VIPs)+len(passed.Aggregates))
	for _, vip := range passed.VIPs {
		stale[model.HostPrefix(vip)] = true
	}
	for _, aggregate := range passed.Aggregates {
		stale[aggregate] = true
	}
	return stale
}

// refresh takes out the routes that an UPDATE of GoBGP's advertises.
func (s staleRoutes) refresh(update message) {
	if len(s) == 0 {
		return
	}
	for _, prefix := range advertisedBy(update) {
		delete(s, prefix)
	}
}

// withdrawals returns the UPDATEs that withdraw all that is left of a family, and forgets those routes.
func (s staleRoutes) withdrawals(family model.Family) []message {
	var left []netip.Prefix
	for prefix := range s {
		if model.FamilyOf(prefix.Addr()) == family {
			left = append(left, prefix)
			delete(s, prefix)
		}
	}
	return packWithdrawals(family, left)
}
