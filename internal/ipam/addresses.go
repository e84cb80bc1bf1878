package ipam

import (
	"cmp"
	"maps"
	"net/netip"
	"slices"

	"go4.org/netipx"

	"github.com/fairlead-lb/fairlead/internal/model"
)

// addresses knows what each address is used for. Its size follows the Services and Nodes, never the pools.
type addresses struct {
	uses    map[netip.Addr]*addrUse
	specs   map[model.NamespacedName]*model.Pool
	pools   []*pool // oldest first
	sharers map[string]map[*serviceState]bool
	freed   bool // something has happened that may let a waiting Service have an address
}

type addrUse struct {
	holders  map[*serviceState]int
	reserved int // as a ClusterIP or a node's address
	wished   int // asked for by name, or an external IP, so never picked unasked
}

func (u *addrUse) taken() bool { return u != nil && len(u.holders)+u.reserved > 0 }

// adjust changes the use of an address, and keeps its pool's count.
func (a *addresses) adjust(addr netip.Addr, change func(*addrUse)) {
	u := cmp.Or(a.uses[addr], &addrUse{})
	wasTaken, wasWished := u.taken(), u.wished > 0
	change(u)
	if a.uses[addr] = u; !u.taken() && u.wished == 0 {
		delete(a.uses, addr)
	}
	p := a.poolOf(addr)
	if p == nil || u.taken() == wasTaken && (u.wished > 0) == wasWished {
		return
	}
	part := &p.parts[model.FamilyOf(addr)]
	if u.taken() && !wasTaken {
		part.used++
	} else if !u.taken() && wasTaken {
		part.used--
	}
	if !u.taken() && (wasTaken || u.wished == 0) {
		part.exhausted, a.freed = false, true
	}
}

func (a *addresses) hold(addr netip.Addr, e *serviceState, step int) {
	a.adjust(addr, func(u *addrUse) {
		if u.holders == nil {
			u.holders = map[*serviceState]int{}
		}
		if u.holders[e] += step; u.holders[e] == 0 {
			delete(u.holders, e)
		}
	})
}

// file enters a Service's addresses, or with a step of -1 takes them out.
func (a *addresses) file(e *serviceState, step int) {
	for _, addr := range e.claimed() {
		a.hold(addr, e, step)
	}
	for _, addr := range e.ClusterIPs {
		a.adjust(addr, func(u *addrUse) { u.reserved += step })
	}
	for _, addr := range slices.Concat(e.Requested, e.ExternalIPs) {
		a.adjust(addr, func(u *addrUse) { u.wished += step })
	}
	if e.SharingKey == "" {
		return
	}
	if a.sharers[e.SharingKey] == nil {
		a.sharers[e.SharingKey] = map[*serviceState]bool{}
	}
	if a.sharers[e.SharingKey][e] = true; step < 0 {
		delete(a.sharers[e.SharingKey], e)
	}
	if len(a.sharers[e.SharingKey]) == 0 {
		delete(a.sharers, e.SharingKey)
	}
}

func (a *addresses) poolOf(addr netip.Addr) *pool {
	for _, p := range a.pools {
		if p.has(addr) {
			return p
		}
	}
	return nil
}

// setPools builds all pools anew. Where they overlap, the older keeps the addresses, and its selectors go on guarding them.
func (a *addresses) setPools(changes map[model.NamespacedName]*model.Pool, report Report) {
	for name, spec := range changes {
		if old := a.specs[name]; old != nil && (spec == nil || spec.UID != old.UID) {
			report(old.Object, nil)
		}
		put(a.specs, name, spec)
	}
	a.pools = nil
	for _, spec := range slices.SortedFunc(maps.Values(a.specs), func(x, y *model.Pool) int {
		return cmp.Or(x.Created.Compare(y.Created), x.Name.Compare(y.Name))
	}) {
		var builder netipx.IPSetBuilder
		for _, r := range spec.Ranges {
			builder.AddRange(r)
		}
		faults := slices.Clone(spec.Issues)
		for _, older := range a.pools {
			if slices.ContainsFunc(spec.Ranges, older.set.OverlapsRange) {
				builder.RemoveSet(older.set)
				faults = append(faults, model.Issuef(model.PoolOverlap,
					"spec.addresses overlaps the older %s, which keeps the addresses that both list; remove them from one", older.Object))
			}
		}
		a.pools = append(a.pools, newPool(spec, &builder, faults))
		report(spec.Object, faults)
	}
	for addr, u := range a.uses {
		if p := a.poolOf(addr); p != nil && u.taken() {
			p.parts[model.FamilyOf(addr)].used++
		}
	}
}

// PoolUsage returns that of each pool.
func (a *addresses) Usage() []model.PoolUsage {
	var all []model.PoolUsage
	for _, p := range a.pools {
		all = append(all, p.usage())
	}
	return all
}
