package nft

import (
	"errors"
	"fmt"
	"slices"

	"github.com/mdlayher/netlink"
	"golang.org/x/sys/unix"
)

// rebuild is an interval set to be deleted and made anew, with other elements.
type rebuild struct {
	set   familySet
	kept  []rawElement // the old set has them too
	added []rawElement
}

// standInName names the set that the rules use while this one is rebuilt.
func (s familySet) standInName() string { return s.name() + "-stand-in" }

// commitWithRebuilds takes three transactions. One would do, but packets see a transaction's rules a moment before
// they see the elements that it gave to an interval set, so clients that stay admitted would be dropped meanwhile.
//
//  1. The kept elements go into a stand-in, which no rule uses yet.
//  2. The rules turn to the stand-in, the set is made anew, and the rest of the update takes effect.
//  3. The rules turn back, and the stand-in goes.
func (s *socket) commitWithRebuilds(u update) error {
	rules, err := s.listRules()
	if err != nil {
		return err
	}
	var prepare, divert, restore, discard []netlink.Message
	for _, r := range u.rebuilds {
		name, standIn := r.set.name(), r.set.standInName()
		declaration, err := s.findSet(name)
		if err != nil {
			return err
		}
		if declaration == nil {
			return fmt.Errorf("look up the set %s: %w", name, unix.ENOENT)
		}
		prepare = append(prepare, createSetLike(standIn, declaration))
		prepare = append(prepare, addElements(standIn, r.kept)...)

		for _, rule := range rules {
			if rule.looksUp(name) {
				divert = append(divert, rule.replaceLookups(name, standIn))
				restore = append(restore, rule.replaceLookups(name, name))
			}
		}
		divert = append(divert, deleteSet(name), createSetLike(name, declaration))
		divert = append(divert, addElements(name, slices.Concat(r.kept, r.added))...)

		discard = append(discard, deleteSet(standIn))
	}

	if err := s.commit(prepare...); err != nil {
		return err
	}
	if err := s.commit(slices.Concat(divert, u.requests)...); err != nil {
		return errors.Join(err, s.commit(discard...))
	}
	return s.commit(slices.Concat(restore, discard)...)
}

// deleteStandIns removes what a process left that died during a rebuild. No rule may use them any more.
func (s *socket) deleteStandIns() error {
	var requests []netlink.Message
	for _, set := range allSets() {
		if !set.layout().interval {
			continue
		}
		declaration, err := s.findSet(set.standInName())
		if err != nil {
			return err
		}
		if declaration != nil {
			requests = append(requests, deleteSet(set.standInName()))
		}
	}
	return s.commit(requests...)
}

// findSet returns the declaration of a set, or nil.
func (s *socket) findSet(name string) (attributes, error) {
	found, err := s.query(setRequest(unix.NFT_MSG_GETSET, 0, name, nil))
	if len(found) == 0 {
		return nil, err
	}
	return found[0], nil
}

// createSetLike copies a declaration, with the notes that are kept in it for nft.
func createSetLike(name string, declaration attributes) netlink.Message {
	body := attributes{}.WithBigEndian32(unix.NFTA_SET_ID, namedSetID)
	for kind, value := range declaration.All() {
		switch kind {
		case unix.NFTA_SET_FLAGS, unix.NFTA_SET_KEY_TYPE, unix.NFTA_SET_KEY_LEN, unix.NFTA_SET_USERDATA:
			body = body.With(kind, value)
		case unix.NFTA_SET_DESC:
			body = body.WithNested(kind, value)
		}
	}
	return setRequest(unix.NFT_MSG_NEWSET, netlink.Create|netlink.Excl, name, body)
}
