package policy

import (
	"net/netip"
	"slices"

	"go4.org/netipx"

	"github.com/fairlead-lb/fairlead/internal/model"
)

// Reach is the VIPs whose announcement an edit may have changed.
type Reach struct {
	all       bool
	addresses *netipx.IPSet
}

// IsEmpty reports whether the edit changes nothing.
func (r Reach) IsEmpty() bool { return !r.all && len(r.addresses.Ranges()) == 0 }

// Contains reports whether a VIP must be decided again.
func (r Reach) Contains(vip netip.Addr) bool { return r.all || r.addresses.Contains(vip) }

// reachOf compares two policies.
func reachOf(before, after Policy) Reach {
	var reach Reach
	var builder netipx.IPSetBuilder
	addChanged := func(of, other Policy) {
		for _, r := range of.rules {
			if of.isAlikeIn(other, r) {
				continue
			}
			reach.all = reach.all || !r.SelectsByPool() || r.lacksPool || of.poolsUnknown
			builder.AddSet(r.addresses)
		}
	}
	addChanged(before, after)
	addChanged(after, before)
	reach.addresses, _ = builder.IPSet() // the sets are valid
	return reach
}

// isAlikeIn reports whether another policy has a rule that selects and announces just as r does in this one.
func (p *Policy) isAlikeIn(other Policy, r *rule) bool {
	i := slices.IndexFunc(other.rules, func(twin *rule) bool { return twin.Advertisement == r.Advertisement })
	if i < 0 {
		return false
	}
	twin := other.rules[i]
	aggregates := r.BGP != nil && r.BGP.Aggregate != model.PerFamily[int]{}
	switch {
	case !r.SelectsByPool() && !aggregates:
		return true
	case p.poolsUnknown != other.poolsUnknown, r.lacksPool != twin.lacksPool:
		return false
	case r.lacksPool && !p.pooled.Equal(other.pooled):
		return false
	}
	return r.addresses.Equal(twin.addresses)
}
