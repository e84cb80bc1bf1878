package ipam

import (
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
	pools   []*pool               // in the order in which they are tried
	listed  *netipx.IPSet         // all that the specs list
	sharers map[string]serviceSet // by sharing key
	freed   bool                  // something has happened that may let a waiting Service have an address
}

func newAddresses() addresses {
	return addresses{
		uses:    map[netip.Addr]*addrUse{},
		specs:   map[model.NamespacedName]*model.Pool{},
		listed:  &netipx.IPSet{},
		sharers: map[string]serviceSet{},
	}
}

// addrUse counts the uses of one address.
type addrUse struct {
	holders     map[*serviceState]int
	reserved    int // as a ClusterIP or a node's address
	requestedBy int // Services that name it or have it as an external IP, so it is never picked unasked
}

func (u *addrUse) taken() bool     { return len(u.holders) > 0 || u.reserved > 0 }
func (u *addrUse) requested() bool { return u.requestedBy > 0 }

// useOf returns an empty use for an address that has none.
func (a *addresses) useOf(addr netip.Addr) *addrUse {
	if use := a.uses[addr]; use != nil {
		return use
	}
	return &addrUse{}
}

// adjust changes the use of an address, and keeps its pool's count.
func (a *addresses) adjust(addr netip.Addr, change func(*addrUse)) {
	use := a.useOf(addr)
	wasTaken := use.taken()
	wasRequested := use.requested()
	change(use)
	if use.taken() || use.requested() {
		a.uses[addr] = use
	} else {
		delete(a.uses, addr)
	}

	p := a.poolOf(addr)
	if p == nil || !p.offers(addr) || use.taken() == wasTaken && use.requested() == wasRequested {
		return
	}
	ranges := &p.families[model.FamilyOf(addr)]
	switch {
	case use.taken() && !wasTaken:
		ranges.used++
	case !use.taken() && wasTaken:
		ranges.used--
	}
	if !use.taken() && (wasTaken || !use.requested()) {
		ranges.exhausted = false
		a.freed = true
	}
}

func (a *addresses) countHolder(addr netip.Addr, svc *serviceState, delta int) {
	a.adjust(addr, func(use *addrUse) {
		if use.holders == nil {
			use.holders = map[*serviceState]int{}
		}
		use.holders[svc] += delta
		if use.holders[svc] == 0 {
			delete(use.holders, svc)
		}
	})
}

func (a *addresses) countReserved(addr netip.Addr, delta int) {
	a.adjust(addr, func(use *addrUse) { use.reserved += delta })
}

func (a *addresses) countService(svc *serviceState, delta int) {
	for _, addr := range svc.claimed() {
		a.countHolder(addr, svc, delta)
	}
	for _, addr := range svc.ClusterIPs {
		a.countReserved(addr, delta)
	}
	for _, addr := range slices.Concat(svc.Requested, svc.ExternalIPs) {
		a.adjust(addr, func(use *addrUse) { use.requestedBy += delta })
	}
}

// index enters a Service's addresses and its sharing key.
func (a *addresses) index(svc *serviceState) {
	a.countService(svc, +1)
	if svc.SharingKey == "" {
		return
	}
	if a.sharers[svc.SharingKey] == nil {
		a.sharers[svc.SharingKey] = serviceSet{}
	}
	a.sharers[svc.SharingKey][svc] = true
}

func (a *addresses) unindex(svc *serviceState) {
	a.countService(svc, -1)
	delete(a.sharers[svc.SharingKey], svc)
	if len(a.sharers[svc.SharingKey]) == 0 {
		delete(a.sharers, svc.SharingKey)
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

// setSpecs takes in the pools that have changed. A call of buildPools must follow.
func (a *addresses) setSpecs(changes map[model.NamespacedName]*model.Pool, report Report) {
	for name, spec := range changes {
		if old := a.specs[name]; old != nil && (spec == nil || spec.UID != old.UID) {
			report(old.Object, nil)
		}
		setOrDelete(a.specs, name, spec)
	}
	var builder netipx.IPSetBuilder
	for _, spec := range a.specs {
		for _, r := range spec.Ranges {
			builder.AddRange(r)
		}
	}
	a.listed, _ = builder.IPSet() // the ranges are valid
}

// buildPools builds all pools anew.
func (a *addresses) buildPools(reserved model.Reservations, report Report) {
	a.pools = nil
	for _, spec := range slices.SortedFunc(maps.Values(a.specs), (*model.Pool).CompareAge) {
		p := newPool(spec, a.pools, reserved)
		a.pools = append(a.pools, p)
		report(spec.Object, p.issues)
	}
	// Only now, so that a priority never takes an address that two pools list from the older one's selectors.
	slices.SortFunc(a.pools, func(p, q *pool) int { return p.ComparePriority(q.Pool) })
	for addr, use := range a.uses {
		if p := a.poolOf(addr); p != nil && p.offers(addr) && use.taken() {
			p.families[model.FamilyOf(addr)].used++
		}
	}
}

// Usage says how full each pool is.
func (a *addresses) Usage() []model.PoolUsage {
	var all []model.PoolUsage
	for _, p := range a.pools {
		all = append(all, p.usage())
	}
	return all
}
