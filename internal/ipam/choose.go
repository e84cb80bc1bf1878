package ipam

import (
	"cmp"
	"net/netip"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/fairlead-lb/fairlead/internal/model"
)

// maxPoolsNamed keeps an Event short.
const maxPoolsNamed = 5

// choose picks the address that the Service names, or else one that it can share, or else a free one.
func (s *State) choose(svc *serviceState, family model.Family) (netip.Addr, *model.Issue) {
	if requested := ofFamily(svc.Requested, family); len(requested) > 0 {
		return requested[0], cmp.Or(s.checkPool(svc, requested[0]), s.checkAvailable(svc, requested[0]))
	}
	if addr, ok := s.chooseShared(svc, family); ok {
		return addr, nil
	}
	return s.chooseFree(svc, family)
}

// selects reports whether a Service may use a pool.
func (s *State) selects(p *pool, svc *serviceState) bool {
	var namespace labels.Set
	if known := s.namespaces[model.NamespacedName{Name: svc.Name.Namespace}]; known != nil {
		namespace = *known
	} else if !p.Namespaces.Empty() {
		return false // until the Namespace is seen, a selector that excludes by label would let it through
	}
	if svc.Pool != "" && svc.Pool != p.Name.Name {
		return false
	}
	return p.Namespaces.Matches(namespace) && p.Services.Matches(svc.Labels)
}

// permits reports whether an address is in a pool that the Service may use.
func (s *State) permits(svc *serviceState, addr netip.Addr) bool {
	p := s.poolOf(addr)
	return p != nil && s.selects(p, svc)
}

// offers reports whether a pool, if there is one, is for a Service that names no address.
func (s *State) offers(p *pool, svc *serviceState) bool {
	return p != nil && (p.AutoAssign || svc.Pool != "") && s.selects(p, svc)
}

// checkPool says why the pools do not let a Service have the address that it names.
func (s *State) checkPool(svc *serviceState, addr netip.Addr) *model.Issue {
	p := s.poolOf(addr)
	switch {
	case p == nil:
		return issuef(model.AddressOutsidePool,
			"%s is in no pool, or is one that its pool avoids; add it to one, or name another", addr)
	case svc.Pool != "" && svc.Pool != p.Name.Name:
		return issuef(model.AddressOutsidePool,
			"%s is in %s, but the Service names the pool %q; correct one of the two", addr, p.Object, svc.Pool)
	case !s.selects(p, svc):
		return issuef(model.AddressOutsidePool,
			"%s is in %s, whose selectors leave the Service out; change them, or name another", addr, p.Object)
	}
	return nil
}

// checkReserved says what else than a Service needs an address.
func (s *State) checkReserved(addr netip.Addr) *model.Issue {
	if s.useOf(addr).reserved > 0 {
		return issuef(model.AddressTaken, "%s is a node's address or a ClusterIP; name another address", addr)
	}
	if r, ok := s.reservations.find(addr); ok {
		return issuef(model.AddressTaken, "%s is %s (%s); name another address", addr, r.Use, r.Origin)
	}
	return nil
}

// conflict says why a Service cannot have an address beside its present users.
func (s *State) conflict(svc *serviceState, addr netip.Addr) *model.Issue {
	if issue := s.checkReserved(addr); issue != nil {
		return issue
	}
	holders := s.excludingHolders(svc, addr)
	if len(holders) == 0 {
		return nil
	}
	holder := holders[0]
	if !svc.sharesKey(holder) {
		return issuef(model.AddressTaken,
			"%s belongs to %s; name another address, or give both the same fairlead.io/sharing-key",
			addr, holder.Object)
	}
	port, _ := svc.commonPort(holder)
	return issuef(model.AddressTaken,
		"%s is shared with %s, which has port %d/%s too; change the port or the sharing key",
		addr, holder.Object, port.Number, port.Protocol)
}

// excludingHolders returns the holders of an address with which a Service cannot share it, oldest first.
func (s *State) excludingHolders(svc *serviceState, addr netip.Addr) []*serviceState {
	holders := oldestFirst(s.useOf(addr).holders)
	return slices.DeleteFunc(holders, func(holder *serviceState) bool { return !svc.excludes(holder) })
}

// checkAvailable says why a Service cannot take an address now.
func (s *State) checkAvailable(svc *serviceState, addr netip.Addr) *model.Issue {
	return cmp.Or(s.conflict(svc, addr), s.checkPromised(svc, addr))
}

// chooseShared picks an address that a Service with the same key has or names, and that has room for this one.
func (s *State) chooseShared(svc *serviceState, family model.Family) (netip.Addr, bool) {
	sharers := oldestFirst(s.sharers[svc.SharingKey])
	refused := map[netip.Addr]bool{}
	for _, sharer := range sharers {
		// MetalLB's key permits sharing and does not ask for it, so it joins no Services whose pods may lie apart.
		if svc.excludes(sharer) || svc.MetalLBKey && svc.LocalSelector != sharer.LocalSelector {
			for _, addr := range sharer.lasting(family) {
				refused[addr] = true
			}
		}
	}
	for _, sharer := range sharers {
		for _, addr := range sharer.lasting(family) {
			if !refused[addr] && s.offers(s.poolOf(addr), svc) && s.checkAvailable(svc, addr) == nil {
				return addr, true
			}
		}
	}
	return netip.Addr{}, false
}

// lasting returns the addresses of a family that the Service is to have: the one that it names, or else its own.
func (svc *serviceState) lasting(family model.Family) []netip.Addr {
	if requested := ofFamily(svc.Requested, family); len(requested) > 0 {
		return requested
	}
	return ofFamily(svc.claimed(), family)
}

func (s *State) chooseFree(svc *serviceState, family model.Family) (netip.Addr, *model.Issue) {
	var full []string
	for _, p := range s.pools {
		if !s.offers(p, svc) || !p.families[family].present {
			continue
		}
		if addr, ok := p.findFree(family, s.uses); ok {
			return addr, nil
		}
		full = append(full, p.Name.Name)
	}
	return netip.Addr{}, s.explainNoAddress(svc, family, full)
}

func (s *State) explainNoAddress(svc *serviceState, family model.Family, fullPools []string) *model.Issue {
	switch {
	case len(fullPools) > 0:
		return issuef(model.PoolExhausted,
			"no %s address is free in AddressPool %s, other than any that is reserved, or that a Service names "+
				"or has as an external IP; add addresses, or delete a Service",
			family, strings.Join(fullPools[:min(len(fullPools), maxPoolsNamed)], ", "))
	case svc.Pool == "":
		return issuef(model.NoPool, "no AddressPool with %s addresses and autoAssign selects the Service; "+
			"create one, or name one in the annotation fairlead.io/address-pool", family)
	case s.specs[model.NamespacedName{Name: svc.Pool}] == nil:
		return issuef(model.NoPool, "there is no AddressPool %q; create it, or correct the annotation", svc.Pool)
	}
	return issuef(model.NoPool,
		"AddressPool %s has no %s addresses of its own, or its selectors leave the Service out; "+
			"see kubectl describe addresspool %[1]s", svc.Pool, family)
}
