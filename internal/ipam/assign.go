package ipam

import (
	"cmp"
	"maps"
	"net/netip"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/fairlead-lb/fairlead/internal/model"
)

func ofFamily(addrs []netip.Addr, family model.Family) []netip.Addr {
	return slices.DeleteFunc(slices.Clone(addrs), func(addr netip.Addr) bool { return model.FamilyOf(addr) != family })
}

// own returns the addresses that the Service may keep: not those of a family that it has dropped, nor the nodes'.
func (e *serviceState) own() []netip.Addr {
	return slices.DeleteFunc(slices.Clone(e.StatusIPs), func(addr netip.Addr) bool {
		return e.UsesNodeAddrs || !slices.Contains(e.Families, model.FamilyOf(addr))
	})
}

// lacks reports whether the Service has no address of a family, or not the one that it names.
func (e *serviceState) lacks(family model.Family) bool {
	own := ofFamily(e.own(), family)
	if named := ofFamily(e.Requested, family); len(named) > 0 {
		return !slices.Contains(own, named[0])
	}
	return len(own) == 0
}

// unsatisfied depends on the Service alone, so it holds wherever another leader would have assigned something.
func (e *serviceState) unsatisfied() bool { return slices.ContainsFunc(e.Families, e.lacks) }

// fromPools returns the addresses that a Service should have. One that it has
// goes only when the Service names another, and can have that one.
func (b *State) fromPools(e *serviceState) ([]netip.Addr, []model.Issue) {
	addrs, faults := e.own(), slices.Clone(e.Issues)
	complete := true
	for _, family := range e.Families {
		if len(e.Issues) > 0 || !e.lacks(family) {
			continue
		}
		addr, fault := b.choose(e, family)
		if fault != nil {
			faults, complete = append(faults, *fault), false
			continue
		}
		addrs = append(slices.DeleteFunc(addrs, func(old netip.Addr) bool { return model.FamilyOf(old) == family }), addr)
	}
	if !complete && e.AllOrNone {
		addrs = e.own()
	}
	b.await(e, faults)
	if len(addrs) > 0 && !e.AllOrNone {
		// PreferDualStack in a cluster whose pools have one family is as it should be.
		faults = slices.DeleteFunc(faults, func(f model.Issue) bool { return f.Reason == model.NoPool })
	}
	for _, addr := range e.own() {
		if fault := b.review(e, addr); fault != nil && slices.Contains(addrs, addr) {
			faults = append(faults, *fault)
		}
	}
	return addrs, faults
}

// await files a Service under what it waits for, so that only that wakes it.
func (b *State) await(e *serviceState, faults []model.Issue) {
	delete(b.waiting, e)
	delete(b.poolless, e)
	for _, fault := range faults {
		if fault.Reason == model.NoPool {
			b.poolless[e] = true
		} else {
			b.waiting[e] = true
		}
	}
}

func faultf(cause model.EventReason, format string, args ...any) *model.Issue {
	return new(model.Issuef(cause, format, args...))
}

// review finds what is odd about an address that a Service keeps.
func (b *State) review(e *serviceState, addr netip.Addr) *model.Issue {
	if fault := b.obstacle(e, addr); fault != nil {
		return faultf(model.AddressTaken, "the Service keeps its address, but %s", fault.Message)
	}
	if p := b.poolOf(addr); p == nil || !b.admits(p, e) {
		return faultf(model.AddressOutsidePool, "the Service keeps %s, which is in no pool that it may use; "+
			"add it to one, or name another address in the annotation fairlead.io/addresses", addr)
	}
	return nil
}

func (b *State) admits(p *pool, e *serviceState) bool {
	var namespace labels.Set
	if known := b.namespaces[model.NamespacedName{Name: e.Name.Namespace}]; known != nil {
		namespace = *known
	} else if !p.Namespaces.Empty() {
		return false // until the Namespace is seen, a selector that excludes by label would let it through
	}
	return (e.Pool == "" || e.Pool == p.Name.Name) && p.Namespaces.Matches(namespace) && p.Services.Matches(e.Labels)
}

// obstacle says why a Service cannot have an address beside its present users.
func (b *State) obstacle(e *serviceState, addr netip.Addr) *model.Issue {
	u := cmp.Or(b.uses[addr], &addrUse{})
	if u.reserved > 0 {
		return faultf(model.AddressTaken, "%s is a node's address or a ClusterIP; name another address", addr)
	}
	for _, holder := range oldestFirst(u.holders) {
		clash := slices.IndexFunc(e.Ports, func(p model.ProtocolPort) bool { return slices.Contains(holder.Ports, p) })
		switch {
		case holder == e:
		case e.SharingKey == "" || holder.SharingKey != e.SharingKey:
			return faultf(model.AddressTaken, "%s belongs to %s; name another address, or give both the same fairlead.io/sharing-key",
				addr, holder.Object)
		case clash >= 0:
			return faultf(model.AddressTaken, "%s is shared with %s, which has port %d/%s too; change the port or the sharing key",
				addr, holder.Object, e.Ports[clash].Number, e.Ports[clash].Protocol)
		}
	}
	return nil
}

func oldestFirst[V any](entries map[*serviceState]V) []*serviceState {
	return slices.SortedFunc(maps.Keys(entries), func(a, b *serviceState) int { return a.CompareAge(b.AllocatorService) })
}

// choose picks the address that the Service names, or else that of its sharers, or else a free one.
func (b *State) choose(e *serviceState, family model.Family) (netip.Addr, *model.Issue) {
	if named := ofFamily(e.Requested, family); len(named) > 0 {
		switch p := b.poolOf(named[0]); {
		case p == nil:
			return named[0], faultf(model.AddressOutsidePool, "%s is in no pool, or is one that its pool avoids; add it to one, or name another", named[0])
		case e.Pool != "" && e.Pool != p.Name.Name:
			return named[0], faultf(model.AddressOutsidePool, "%s is in %s, but the Service names the pool %q; correct one of the two", named[0], p.Object, e.Pool)
		case !b.admits(p, e):
			return named[0], faultf(model.AddressOutsidePool, "%s is in %s, whose selectors leave the Service out; change them, or name another", named[0], p.Object)
		}
		return named[0], b.obstacle(e, named[0])
	}
	var refusal *model.Issue
	for _, sharer := range oldestFirst(b.sharers[e.SharingKey]) {
		for _, addr := range ofFamily(slices.Concat(sharer.claimed(), sharer.Requested), family) {
			if p := b.poolOf(addr); p == nil || !b.admits(p, e) {
				continue
			}
			fault := b.obstacle(e, addr)
			if refusal = cmp.Or(refusal, fault); fault == nil {
				return addr, nil
			}
		}
	}
	if refusal != nil {
		return netip.Addr{}, refusal
	}
	return b.free(e, family)
}

func (b *State) free(e *serviceState, family model.Family) (netip.Addr, *model.Issue) {
	var full []string
	for _, p := range b.pools {
		if !b.admits(p, e) || !p.AutoAssign && e.Pool == "" || len(p.parts[family].ranges) == 0 {
			continue
		}
		if addr, ok := p.find(family, b.uses); ok {
			return addr, nil
		}
		full = append(full, p.Name.Name)
	}
	switch {
	case len(full) > 0:
		return netip.Addr{}, faultf(model.PoolExhausted, "no %s address is free in AddressPool %s, other than any that a Service names "+
			"or has as an external IP; add addresses, or delete a Service",
			family, strings.Join(full[:min(len(full), 5)], ", "))
	case e.Pool != "" && b.specs[model.NamespacedName{Name: e.Pool}] == nil:
		return netip.Addr{}, faultf(model.NoPool, "there is no AddressPool %q; create it, or correct the annotation", e.Pool)
	case e.Pool != "":
		return netip.Addr{}, faultf(model.NoPool, "AddressPool %s has no %s addresses of its own, or its selectors leave the Service out; "+
			"see kubectl describe addresspool %[1]s", e.Pool, family)
	}
	return netip.Addr{}, faultf(model.NoPool, "no AddressPool with %s addresses and autoAssign selects the Service; "+
		"create one, or name one in the annotation fairlead.io/address-pool", family)
}
