package dataplane

import (
	"maps"
	"net/netip"
	"slices"

	"github.com/fairlead-lb/fairlead/internal/linux/conntrack"
	"github.com/fairlead-lb/fairlead/internal/model"
)

// target is a backend that gets new flows, from the frontend itself or by its detour.
type target struct {
	addr     netip.AddrPort
	detoured bool
}

func targetsOf(f *model.Frontend) map[target]bool {
	targets := map[target]bool{}
	add := func(backends model.Backends, detoured bool) {
		for _, b := range backends {
			if b.Role.Active() {
				targets[target{addr: b.Addr, detoured: detoured}] = true
			}
		}
	}
	if f != nil {
		add(f.Backends, false)
	}
	if f != nil && f.Detour != nil {
		add(f.Detour.Backends, true)
	}
	return targets
}

// spareFlows keeps a sweep that is still waiting from taking a joining backend's flows for stale ones.
func (w *Worker) spareFlows(s *frontendState) {
	if s.key.Protocol != model.UDP {
		return
	}
	var joining []netip.AddrPort
	for t := range targetsOf(w.toWrite(s)) {
		if !s.targets[t] {
			joining = append(joining, t.addr)
		}
	}
	if len(joining) > 0 {
		w.kernel.Flows.Spare(s.key, joining)
	}
}

// noteFlows notes where a UDP frontend's flows may go now, and adds it to stale if some
// may be stuck elsewhere: at a backend that is no longer used, or, if they are
// older than the frontend or its first backend, at no backend at all.
func (w *Worker) noteFlows(s *frontendState, stale conntrack.Stale) {
	if s.key.Protocol != model.UDP || w.foreign[s.key] && w.toWrite(s) == nil {
		return
	}
	before := s.targets
	s.targets = targetsOf(w.toWrite(s))
	kept := map[netip.AddrPort]bool{}
	for t := range s.targets {
		kept[t.addr] = true
	}
	stuck := before == nil || len(before) == 0 && len(s.targets) > 0
	for old := range before {
		// A flow does not show which way it came. One that may stay loses only its entry, and is scheduled again.
		if !s.targets[old] {
			delete(kept, old.addr)
			stuck = true
		}
	}
	if stuck {
		stale[s.key] = slices.SortedFunc(maps.Keys(kept), netip.AddrPort.Compare)
	}
}
