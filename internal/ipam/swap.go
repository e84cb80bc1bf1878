package ipam

import (
	"cmp"
	"maps"
	"net/netip"
	"slices"

	"github.com/fairlead-lb/fairlead/internal/model"
)

// swaps resolves Services that wait for each other's addresses in a cycle.
//
// No write changes two Services, so one gives its address up first and the others move in turn. That starts only
// if all can finish. The first one's status says that it is swapping, which keeps each address that comes free
// for the Service whose turn it is, under this leader or the next.
type swaps struct {
	blocked  serviceSet // they have an address and name another
	swapping serviceSet // they have given one up, or may have by now
}

func newSwaps() swaps { return swaps{blocked: serviceSet{}, swapping: serviceSet{}} }

// setSwapService replaces one version of a Service with the next. Either may be nil.
func (s *State) setSwapService(old, svc *serviceState) {
	delete(s.blocked, old)
	delete(s.swapping, old)
	if svc == nil || svc.Class != model.PoolClass {
		return
	}
	if slices.ContainsFunc(svc.keepable(), svc.leaves) {
		s.blocked[svc] = true
	}
	if svc.Record.Swapping {
		s.swapping[svc] = true
	}
}

// wakeForSwaps precedes a change of any Service or Node, which may close a cycle or end a promise.
func (s *State) wakeForSwaps() {
	s.enqueueAll(maps.Keys(s.blocked))
	if len(s.swapping) > 0 {
		s.enqueueAll(maps.Keys(s.waiting))
	}
}

// mustMoveFor returns the Services that must move before svc can have what it names, those that must move before
// they can, and so on. It has svc itself only if that is in a cycle.
func (s *State) mustMoveFor(svc *serviceState) serviceSet {
	found := serviceSet{}
	pending := []*serviceState{svc}
	for len(pending) > 0 {
		waiter := pending[0]
		pending = pending[1:]
		for _, addr := range waiter.awaited() {
			for holder := range s.useOf(addr).holders {
				if !found[holder] && waiter.excludes(holder) && holder.leaves(addr) {
					found[holder] = true
					pending = append(pending, holder)
				}
			}
		}
	}
	return found
}

// startSwap returns the addresses that a Service should give up to break a cycle, or else what stands in the way.
func (s *State) startSwap(svc *serviceState) ([]netip.Addr, *model.Issue) {
	group := s.mustMoveFor(svc)
	if !group[svc] {
		return nil, nil
	}
	members := oldestFirst(group)
	for _, member := range members {
		if member.write != nil || !member.Record.Pool.Set {
			return nil, nil // it is about to change, which wakes this one
		}
	}
	var givenUp []netip.Addr
	for _, member := range members {
		if obstacle := s.checkSwapMember(member, members); obstacle != nil {
			return nil, issuef(obstacle.Reason, "a swap of addresses cannot start, because of %s: %s",
				member.Object, obstacle.Message)
		}
		for _, addr := range member.awaited() {
			if slices.Contains(svc.StatusIPs, addr) && member.excludes(svc) {
				givenUp = append(givenUp, addr)
			}
		}
	}
	return givenUp, nil
}

// checkSwapMember says why a Service could not move, even if all members left the addresses that they are to leave.
func (s *State) checkSwapMember(svc *serviceState, members []*serviceState) *model.Issue {
	kept := svc.keepable()
	misplaced := s.misplaced(svc, kept)
	for _, family := range svc.Families {
		// Nothing would keep a free address for it meanwhile.
		needed := len(ofFamily(misplaced, family)) > 0 || svc.AllOrNone && svc.lacks(kept, family)
		named := ofFamily(svc.Requested, family)
		if needed && len(named) == 0 {
			return issuef(model.AddressTaken, "it needs a new %s address too; name that as well", family)
		}
		if needed {
			if issue := s.checkPool(svc, named[0]); issue != nil {
				return issue
			}
		}
	}
	for _, addr := range svc.awaited() {
		issue := cmp.Or(s.checkPool(svc, addr), s.checkReserved(addr), s.checkPromised(svc, addr),
			s.checkContested(svc, addr, members))
		if issue != nil {
			return issue
		}
	}
	return nil
}

// checkContested says who else would have, after a swap, an address that a Service names.
func (s *State) checkContested(svc *serviceState, addr netip.Addr, members []*serviceState) *model.Issue {
	for _, holder := range s.excludingHolders(svc, addr) {
		if !holder.leaves(addr) {
			return issuef(model.AddressTaken, "it names %s, which %s keeps; have one of them name another",
				addr, holder.Object)
		}
	}
	for _, member := range members {
		if svc.excludes(member) && slices.Contains(member.Requested, addr) {
			return issuef(model.AddressTaken, "it names %s, and so does %s; have one of them name another",
				addr, member.Object)
		}
	}
	return nil
}

// checkPromised says for which other Service a swap that is under way keeps an address.
func (s *State) checkPromised(svc *serviceState, addr netip.Addr) *model.Issue {
	promised := s.promisedTo(addr)
	if promised[svc] {
		return nil
	}
	for _, member := range oldestFirst(promised) {
		if svc.excludes(member) {
			return issuef(model.AddressTaken, "%s goes to %s in a swap; name another address", addr, member.Object)
		}
	}
	return nil
}

// promisedTo returns the Services that are to have an address, in the swaps that are under way.
func (s *State) promisedTo(addr netip.Addr) serviceSet {
	promised := serviceSet{}
	for first := range s.swapping {
		members := s.mustMoveFor(first)
		members[first] = true
		for member := range members {
			if len(member.Issues) == 0 && slices.Contains(member.awaited(), addr) && s.permits(member, addr) {
				promised[member] = true
			}
		}
	}
	return promised
}
