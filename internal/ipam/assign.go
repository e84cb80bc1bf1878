package ipam

import (
	"net/netip"
	"slices"

	"github.com/fairlead-lb/fairlead/internal/model"
)

// fromPools returns the status that a Service should have. An address that it has goes only when
// it asks for another, by address or by pool, and can have that at once or by a swap.
func (s *State) fromPools(svc *serviceState) (model.StatusWrite, []model.Issue) {
	write := model.StatusWrite{Service: svc.AllocatorService}
	addrs, issues := s.assign(svc)
	swapping := svc.Record.Swapping
	if slices.Equal(addrs, svc.StatusIPs) && s.blocked[svc] {
		givenUp, obstacle := s.startSwap(svc)
		if len(givenUp) > 0 {
			addrs = without(addrs, givenUp)
			swapping = true
			issues = nil
		} else if obstacle != nil {
			issues = append(issues, *obstacle)
		}
	}
	s.noteWaiting(svc, issues)
	if len(addrs) > 0 && !svc.AllOrNone && len(s.misplaced(svc, addrs)) == 0 {
		// PreferDualStack in a cluster whose pools have one family is as it should be.
		issues = slices.DeleteFunc(issues, func(issue model.Issue) bool { return issue.Reason == model.NoPool })
	}
	for _, addr := range svc.keepable() {
		if issue := s.checkAssigned(svc, addr); issue != nil && slices.Contains(addrs, addr) {
			issues = append(issues, *issue)
		}
	}
	write.Addrs = addrs
	write.Record.Pool = s.settledPool(svc, addrs)
	write.Record.Swapping = swapping && len(without(svc.Requested, addrs)) > 0
	return write, issues
}

// assign returns the addresses that a Service can have now, and why it cannot have the rest.
func (s *State) assign(svc *serviceState) ([]netip.Addr, []model.Issue) {
	kept := svc.keepable()
	if len(svc.Issues) > 0 {
		return kept, slices.Clone(svc.Issues)
	}
	misplaced := s.misplaced(svc, kept)
	addrs := without(kept, misplaced)
	var issues []model.Issue
	acceptable := true
	for _, family := range svc.Families {
		if !svc.lacks(addrs, family) {
			continue
		}
		addr, issue := s.choose(svc, family)
		if issue == nil {
			addrs = append(without(addrs, ofFamily(addrs, family)), addr)
			continue
		}
		issues = append(issues, *issue)
		// A move loses a family only if the new pool has none of it, and the Service can do without.
		losesFamily := len(ofFamily(misplaced, family)) > 0 && issue.Reason != model.NoPool
		if svc.AllOrNone || losesFamily {
			acceptable = false
		}
	}
	if !acceptable || len(addrs) == 0 {
		return kept, issues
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
	switch {
	case s.permits(svc, addr):
		return nil
	case svc.Pool == "" || s.inNamedPool(svc, addr):
		return issuef(model.AddressOutsidePool, "the Service keeps %s, which is in no pool that it may use; "+
			"add it to one, or name another address in the annotation fairlead.io/addresses", addr)
	case svc.poolEdited() || svc.leaves(addr) || !svc.Record.Pool.Set && svc.firstPool != svc.Pool:
		return issuef(model.AddressOutsidePool,
			"the Service keeps %s until it can move to the pool %q; see its other Events", addr, svc.Pool)
	}
	return issuef(model.AddressOutsidePool, "the Service keeps %s, which is not in the pool %q that it names; "+
		"to move it there, remove that annotation, wait a moment, and add it again", addr, svc.Pool)
}
