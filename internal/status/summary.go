package status

import (
	"net/netip"
	"time"

	"github.com/fairlead-lb/fairlead/internal/model"
)

// Summary is how an agent stands, in numbers. It costs in proportion to what is wrong, not to the cluster.
type Summary struct {
	Counts
	// OutOfSync says why the kernel does not have the whole plan. It is empty if it does.
	OutOfSync string
	// Withholding is as in [Status].
	Withholding string
	Drain       *Drain // nil unless the node is drained
	RulesLoaded bool

	RoutesByReason map[model.RouteReason]int
	RepairsByDrift model.PerDrift[int]
	// These count the Services with a Local policy that have endpoints, but none on this node.
	NoLocalInternal, NoLocalExternal model.PerFamily[int]

	// WaitingRouters have sessions that a change will end at the node's Turn.
	WaitingRouters []netip.Addr
	Turn           time.Time

	Failing  []Failure
	Problems []Problem
}
