package bgp

import (
	"net/netip"
	"slices"
	"sync"

	"github.com/fairlead-lb/fairlead/internal/model"
)

// earlyWithdrawals are those that a relay sends ahead of GoBGP, several to an UPDATE. GoBGP takes one route
// at a time and makes an UPDATE of each, which on a busy node takes seconds when a fault hits every VIP.
//
// GoBGP is still told of each afterwards, so it has the last word on every route. A route that returns always
// gets an UPDATE of GoBGP's, and the relay sends what waits here before any of those, so no withdrawal is too late.
type earlyWithdrawals struct {
	mu      sync.Mutex
	waiting model.PerFamily[prefixQueue]

	// withdrawn belongs to the relay. It has the routes of which GoBGP has said nothing since.
	withdrawn map[netip.Prefix]bool
}

func (e *earlyWithdrawals) add(prefix netip.Prefix) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.waiting[model.FamilyOf(prefix.Addr())].push(prefix)
}

// take returns the UPDATEs for all that waits, in the families that the router has negotiated.
func (e *earlyWithdrawals) take(negotiated model.PerFamily[bool]) []message {
	e.mu.Lock()
	waiting := e.waiting
	e.waiting = model.PerFamily[prefixQueue]{}
	e.mu.Unlock()

	var updates []message
	for _, family := range model.Families {
		if !negotiated[family] {
			continue
		}
		for _, prefix := range waiting[family].order {
			if e.withdrawn == nil {
				e.withdrawn = map[netip.Prefix]bool{}
			}
			e.withdrawn[prefix] = true
		}
		updates = append(updates, packWithdrawals(family, waiting[family].order)...)
	}
	return updates
}

// reconcile must see each UPDATE of GoBGP's. It reports whether that only repeats an early withdrawal.
func (e *earlyWithdrawals) reconcile(update message) (repeats bool) {
	if len(e.withdrawn) == 0 {
		e.withdrawn = nil // a map never shrinks
		return false
	}
	advertised, withdrawn := advertisedBy(update), withdrawnBy(update)
	repeats = len(advertised) == 0 && len(withdrawn) == 1 && e.withdrawn[withdrawn[0]]
	for _, prefix := range slices.Concat(advertised, withdrawn) {
		delete(e.withdrawn, prefix)
	}
	return repeats
}
