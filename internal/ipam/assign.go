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

// fromPools returns the addresses that a Service should have. One that it has
// goes only when the Service names another, and can have that one.
func (s *State) fromPools(svc *serviceState) ([]netip.Addr, []model.Issue) {
	addrs := svc.keepable()
	issues := slices.Clone(svc.Issues)
	complete := true
	for _, family := range svc.Families {
		if len(svc.Issues) > 0 || !svc.lacks(family) {
			continue
		}
		addr, issue := s.choose(svc, family)
		if issue != nil {
			issues = append(issues, *issue)
			complete = false
			continue
		}
		addrs = slices.DeleteFunc(addrs, func(old netip.Addr) bool { return model.FamilyOf(old) == family })
		addrs = append(addrs, addr)
	}
	if !complete && svc.AllOrNone {
		addrs = svc.keepable()
	}
	s.noteWaiting(svc, issues)
	if len(addrs) > 0 && !svc.AllOrNone {
		// PreferDualStack in a cluster whose pools have one family is as it should be.
		issues = slices.DeleteFunc(issues, func(issue model.Issue) bool { return issue.Reason == model.NoPool })
	}
	for _, addr := range svc.keepable() {
		if issue := s.checkAssigned(svc, addr); issue != nil && slices.Contains(addrs, addr) {
			issues = append(issues, *issue)
		}
	}
	return addrs, issues
}

// noteWaiting records what a Service waits for, so that only that wakes it.
func (s *State) noteWaiting(svc *serviceState, issues []model.Issue) {
	delete(s.waiting, svc)
	delete(s.poolless, svc)
	for _, issue := range issues {
		if issue.Reason == model.NoPool {
			s.poolless[svc] = true
		} else {
			s.waiting[svc] = true
		}
	}
}

func issuef(reason model.EventReason, format string, args ...any) *model.Issue {
	return new(model.Issuef(reason, format, args...))
}

// checkAssigned finds what is odd about an address that a Service keeps.
func (s *State) checkAssigned(svc *serviceState, addr netip.Addr) *model.Issue {
	if issue := s.conflict(svc, addr); issue != nil {
		return issuef(model.AddressTaken, "the Service keeps its address, but %s", issue.Message)
	}
	if p := s.poolOf(addr); p == nil || !s.selects(p, svc) {
		return issuef(model.AddressOutsidePool, "the Service keeps %s, which is in no pool that it may use; "+
			"add it to one, or name another address in the annotation fairlead.io/addresses", addr)
	}
	return nil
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

// conflict says why a Service cannot have an address beside its present users.
func (s *State) conflict(svc *serviceState, addr netip.Addr) *model.Issue {
	use := s.useOf(addr)
	if use.reserved > 0 {
		return issuef(model.AddressTaken, "%s is a node's address or a ClusterIP; name another address", addr)
	}
	for _, holder := range oldestFirst(use.holders) {
		if holder == svc {
			continue
		}
		if svc.SharingKey == "" || holder.SharingKey != svc.SharingKey {
			return issuef(model.AddressTaken,
				"%s belongs to %s; name another address, or give both the same fairlead.io/sharing-key",
				addr, holder.Object)
		}
		for _, port := range svc.Ports {
			if slices.Contains(holder.Ports, port) {
				return issuef(model.AddressTaken,
					"%s is shared with %s, which has port %d/%s too; change the port or the sharing key",
					addr, holder.Object, port.Number, port.Protocol)
			}
		}
	}
	return nil
}

// choose picks the address that the Service names, or else that of its sharers, or else a free one.
func (s *State) choose(svc *serviceState, family model.Family) (netip.Addr, *model.Issue) {
	if requested := ofFamily(svc.Requested, family); len(requested) > 0 {
		return requested[0], s.checkRequested(svc, requested[0])
	}
	var firstConflict *model.Issue
	for _, sharer := range oldestFirst(s.sharers[svc.SharingKey]) {
		for _, addr := range ofFamily(slices.Concat(sharer.claimed(), sharer.Requested), family) {
			if p := s.poolOf(addr); p == nil || !s.selects(p, svc) {
				continue
			}
			issue := s.conflict(svc, addr)
			if issue == nil {
				return addr, nil
			}
			firstConflict = cmp.Or(firstConflict, issue)
		}
	}
	if firstConflict != nil {
		return netip.Addr{}, firstConflict
	}
	return s.chooseFree(svc, family)
}

// checkRequested says why a Service cannot have the address that it names.
func (s *State) checkRequested(svc *serviceState, addr netip.Addr) *model.Issue {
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
	return s.conflict(svc, addr)
}

func (s *State) chooseFree(svc *serviceState, family model.Family) (netip.Addr, *model.Issue) {
	var full []string
	for _, p := range s.pools {
		offered := p.AutoAssign || svc.Pool != ""
		if !offered || !s.selects(p, svc) || len(p.families[family].ranges) == 0 {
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
			"no %s address is free in AddressPool %s, other than any that a Service names or has as an external IP; "+
				"add addresses, or delete a Service",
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
