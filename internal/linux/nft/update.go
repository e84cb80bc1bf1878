package nft

import (
	"errors"
	"fmt"
	"slices"

	"github.com/mdlayher/netlink"
	"golang.org/x/sys/unix"
)

// To remove one element of an interval set, the kernel searches and then rewrites the whole set. In a set of 10,000
// that takes up to a third as long as filling it, and a flush removes each element in turn. So past these sizes the
// set is rebuilt.
const (
	maxIntervalRemovals = 4
	minRebuildSize      = 128
)

func worthRebuilding(removals, size int) bool {
	return removals > maxIntervalRemovals && size >= minRebuildSize
}

// update is the changes to the sets that take effect together.
type update struct {
	requests []netlink.Message
	rebuilds []rebuild
}

func (u *update) edit(set familySet, remove, add []rawElement) {
	u.requests = append(u.requests, deleteElements(set.name(), remove)...)
	u.requests = append(u.requests, addElements(set.name(), add)...)
}

// replaceElements makes the sets hold these elements and no others.
func (s *socket) replaceElements(elements []Element) error {
	wanted := encodeBySet(elements)
	var u update
	for _, set := range allSets() {
		if !set.layout().interval {
			u.requests = append(u.requests, flushSet(set.name()))
			u.edit(set, nil, wanted[set])
			continue
		}
		if err := s.planIntervalReplacement(&u, set, wanted[set]); err != nil {
			return err
		}
	}
	return s.apply(u)
}

func (s *socket) planIntervalReplacement(u *update, set familySet, wanted []rawElement) error {
	held, err := s.listElements(set.name())
	if errors.Is(err, errInterrupted) {
		// Another program writes all the time. Any element may be there, and must then stay.
		u.rebuilds = append(u.rebuilds, rebuild{set: set, kept: wanted})
		return nil
	}
	if err != nil {
		return err
	}
	kept, remove := partition(held, members(wanted))
	_, add := partition(wanted, members(kept))
	if worthRebuilding(len(remove), len(held)) {
		u.rebuilds = append(u.rebuilds, rebuild{set: set, kept: kept, added: add})
	} else {
		u.edit(set, remove, add)
	}
	return nil
}

// changeElements removes elements, then adds others.
func (s *socket) changeElements(remove, add []Element) error {
	removals := encodeBySet(remove)
	additions := encodeBySet(add)
	var u update
	for _, set := range allSets() {
		if !set.layout().interval || len(removals[set]) <= maxIntervalRemovals {
			u.edit(set, removals[set], additions[set])
			continue
		}
		if err := s.planIntervalChange(&u, set, removals[set], additions[set]); err != nil {
			return err
		}
	}
	return s.apply(u)
}

func (s *socket) planIntervalChange(u *update, set familySet, remove, add []rawElement) error {
	held, err := s.listElements(set.name())
	if err != nil {
		return err
	}
	if !worthRebuilding(len(remove), len(held)) {
		u.edit(set, remove, add)
		return nil
	}
	found, kept := partition(held, members(remove))
	if len(found) != len(remove) {
		return fmt.Errorf("the set %s lacks an element that is to be removed: %w", set.name(), unix.ENOENT)
	}
	back, fresh := partition(add, members(found))
	u.rebuilds = append(u.rebuilds, rebuild{set: set, kept: slices.Concat(kept, back), added: fresh})
	return nil
}

func (s *socket) apply(u update) error {
	if len(u.rebuilds) == 0 {
		return s.commit(u.requests...)
	}
	return s.commitWithRebuilds(u)
}
