package dataplane

import (
	"maps"
	"net/netip"
	"slices"

	"github.com/fairlead-lb/fairlead/internal/model"
)

// target is a backend that gets new flows, from the frontend itself or by its detour.
type target struct {
	addr     netip.AddrPort
	detoured bool
}

// moveFlows notes where a UDP frontend's flows may go now, and returns the
// backends whose flows can stay. Some may be stuck elsewhere: at a backend that
// is no longer used, or, if they are older than the frontend or its first
// backend, at no backend at all.
func (h *holding) moveFlows(f *model.Frontend) (keep []netip.AddrPort, stuck bool) {
	before := h.targets
	h.targets = map[target]bool{}
	kept := map[netip.AddrPort]bool{}
	for detoured := false; f != nil; f, detoured = f.Detour, true {
		for _, b := range f.Backends {
			if b.Role.Active() {
				h.targets[target{b.Addr, detoured}], kept[b.Addr] = true, true
			}
		}
	}
	stuck = before == nil || len(before) == 0 && len(h.targets) > 0
	for old := range before {
		// A flow does not show which way it came. One that may stay loses only its entry, and is scheduled again.
		if !h.targets[old] {
			delete(kept, old.addr)
			stuck = true
		}
	}
	if !stuck {
		return nil, false
	}
	return slices.SortedFunc(maps.Keys(kept), netip.AddrPort.Compare), true
}
