package status

import (
	"net/netip"
	"time"

	"github.com/fairlead-lb/fairlead/internal/model"
)

// Summary is how an agent stands, in numbers.
type Summary struct {
	Counts
	// OutOfSync says why the kernel does not have the whole plan. It is empty if it does.
	OutOfSync string
	// Withholding is as in [Status].
	Withholding string
	Drain       *Drain // nil unless the node is drained
	RulesLoaded bool

	// RoutesByReason counts the node's decisions. Of the VIPs that it can serve, AdvertisedByReason
	// has those that someone hears of, and Undelivered the rest.
	RoutesByReason     map[model.RouteReason]int
	AdvertisedByReason map[model.RouteReason]int
	Undelivered        map[model.RouteCode]int

	RepairsByDrift model.PerDrift[int]
	// These count the Services with a Local policy that have endpoints, but none on this node.
	NoLocalInternal, NoLocalExternal model.PerFamily[int]

	// WaitingRouters have sessions that a change will end at the node's Turn.
	WaitingRouters []netip.Addr
	Turn           time.Time

	Failing  []Failure
	Problems []Problem
}
