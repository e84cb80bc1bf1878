package ipvs

import (
	"errors"
	"maps"

	"github.com/fairlead-lb/fairlead/internal/model"
)

// Finding is the result of comparing a virtual server with what was written.
type Finding uint8

// The findings. The next Sync repairs any difference, or finds that it has no right to.
const (
	Intact Finding = iota
	Edited
	Missing
	Replaced // by another program's
)

// Check compares a virtual server and its real servers with what was written.
func (t *Table) Check(key model.FrontendKey) (Finding, error) {
	written := t.recall(key)
	if written == nil {
		return t.CheckPresence(key)
	}
	found, reals, err := t.read(key)
	switch {
	case errors.Is(err, ErrNotFound):
		t.Invalidate(key)
		return Missing, nil
	case err != nil:
		return Intact, err
	case found.Foreign() && !found.hasRealsOf(written):
		t.Invalidate(key)
		return Replaced, nil
	}
	t.draining[key].observe(reals)
	if found.VirtualServer == written.VirtualServer && maps.Equal(found.weights, written.weights) {
		return Intact, nil
	}
	t.remember(found)
	return Edited, nil
}

// hasRealsOf tells an edit from a replacement: ipvsadm -E clears the flag that marks ours, and leaves
// the real servers. With none to go by, it counts as a replacement, which harms no other program.
func (s *server) hasRealsOf(written *server) bool {
	for addr := range written.weights {
		if _, kept := s.weights[addr]; kept {
			return true
		}
	}
	return false
}

// confirmOwner makes sure that a remembered virtual server has not become another program's since the last audit.
func (t *Table) confirmOwner(key model.FrontendKey) error {
	found, err := t.kernel.ReadServer(key)
	if errors.Is(err, ErrNotFound) || err == nil && found.Foreign() {
		_, err = t.Check(key)
	}
	return err
}

// CheckPresence only looks whether a virtual server is there, which costs the same at any size.
func (t *Table) CheckPresence(key model.FrontendKey) (Finding, error) {
	_, err := t.kernel.ReadServer(key)
	if errors.Is(err, ErrNotFound) {
		t.Invalidate(key)
		return Missing, nil
	}
	return Intact, err
}
