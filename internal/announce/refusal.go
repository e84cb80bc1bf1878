package announce

import (
	"maps"
	"net/netip"
	"slices"

	"github.com/fairlead-lb/fairlead/internal/model"
)

// Refusals are the aggregates whose spare addresses the kernel is to refuse. It is never modified once made.
type Refusals struct {
	// Aggregates are sorted. Those that are withheld are among them, since routers
	// go on sending for a moment, and so that they can return at once.
	Aggregates []netip.Prefix
	// Problems tell of those that are left out, as refusing would cut pods off from a part of the cluster.
	Problems []model.Problem
}

// Refusals returns the same pointer until they may have changed.
func (d *Decider) Refusals() *Refusals {
	t := &d.aggregates
	if t.refusals != nil {
		return t.refusals
	}
	t.refusals = &Refusals{}
	for _, prefix := range slices.SortedFunc(maps.Keys(t.byPrefix), netip.Prefix.Compare) {
		a := t.byPrefix[prefix]
		if a.clusterUse == "" {
			t.refusals.Aggregates = append(t.refusals.Aggregates, prefix)
			continue
		}
		issue := model.Issuef(model.AddressRefused, "spec.bgp.aggregate: %s holds %s, "+
			"so its VIPs keep their host routes; give a longer prefix, or use other addresses", prefix, a.clusterUse)
		t.refusals.Problems = append(t.refusals.Problems, a.askedBy.Problems(issue)...)
	}
	return t.refusals
}

// SetRefused records the aggregates whose spare addresses the kernel refuses, sorted.
func (d *Decider) SetRefused(prefixes []netip.Prefix) {
	if !slices.Equal(prefixes, d.aggregates.refused) {
		d.aggregates.refused = prefixes
		d.aggregates.markAllDirty()
	}
}

// checkClusterUses looks at the aggregates again, after a change to the nodes, the routers or the links.
func (d *Decider) checkClusterUses() {
	for prefix, a := range d.aggregates.byPrefix {
		d.checkClusterUse(prefix, a)
	}
}

func (d *Decider) checkClusterUse(prefix netip.Prefix, a *aggregate) {
	use, _ := d.planner.ClusterUseOf(prefix)
	if use != a.clusterUse {
		a.clusterUse = use
		d.aggregates.dirty.Add(prefix)
		d.aggregates.refusals = nil
	}
}
