package dataplane

import (
	"maps"
	"net/netip"
	"slices"

	"github.com/fairlead-lb/fairlead/internal/linux/conntrack"
	"github.com/fairlead-lb/fairlead/internal/model"
)

// datagramState is a UDP frontend's. Its flows have no end to wait for, so they go only where new ones do.
type datagramState struct {
	targets map[target]bool // as it was last written
}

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
				targets[target{addr: b.Addr.AddrPort(), detoured: detoured}] = true
			}
		}
	}
	add(f.Backends, false)
	if f.Detour != nil {
		add(f.Detour.Backends, true)
	}
	return targets
}

func addrsOf(targets map[target]bool) map[netip.AddrPort]bool {
	addrs := make(map[netip.AddrPort]bool, len(targets))
	for t := range targets {
		addrs[t.addr] = true
	}
	return addrs
}

func readyBackends(addrs map[netip.AddrPort]bool) model.Backends {
	backends := make(model.Backends, 0, len(addrs))
	for _, addr := range slices.SortedFunc(maps.Keys(addrs), netip.AddrPort.Compare) {
		backends = append(backends, model.Backend{Addr: model.Pack(addr), Role: model.RoleReady})
	}
	return backends
}

func keepDatagrams(addrs map[netip.AddrPort]bool) conntrack.Keep {
	return conntrack.Keep{Backends: readyBackends(addrs), Bypassed: true}
}

func (w *Worker) spareDatagrams(s *frontendState, f *model.Frontend) {
	targets := targetsOf(f)
	maps.Copy(targets, s.flows.targets)
	if len(targets) > len(s.flows.targets) {
		w.kernel.Flows.Spare(s.key, keepDatagrams(addrsOf(targets)))
	}
}

// noteDatagrams adds a frontend to stale if some flows may be stuck: at a backend that is no
// longer used, or, if they are older than the frontend or its first backend, at no backend at all.
func (w *Worker) noteDatagrams(s *frontendState, f *model.Frontend, stale conntrack.Stale) {
	before := s.flows.targets
	s.flows.targets = targetsOf(f)
	kept := addrsOf(s.flows.targets)
	stuck := !s.flows.served || len(before) == 0 && len(kept) > 0
	for old := range before {
		// A flow does not show which way it came. One that may stay loses only its entry, and is scheduled again.
		if !s.flows.targets[old] {
			delete(kept, old.addr)
			stuck = true
		}
	}
	if !stuck {
		return
	}
	keep := keepDatagrams(kept)
	keep.RulesLapsed = s.flows.rulesLapsed
	stale.Set(s.key, keep)
	s.flows.noteSwept()
	if !w.detourIsCurrent(f) {
		if w.audit.flows.awaitDetour == nil {
			w.audit.flows.awaitDetour = map[*frontendState]bool{}
		}
		w.audit.flows.awaitDetour[s] = true
	}
}

// detourIsCurrent reports whether a flow that loses its entry will find only the right backends by the detour.
func (w *Worker) detourIsCurrent(f *model.Frontend) bool {
	if f.Detour == nil {
		return true
	}
	target := w.frontends[f.Detour.Key]
	return target != nil && !w.awaitsWrite(target)
}

// auditDetours sweeps again the frontends whose flows may have gone back to a backend that their detour still had.
func (w *Worker) auditDetours(stale conntrack.Stale) {
	for s := range w.audit.flows.awaitDetour {
		f := w.toWrite(s)
		switch {
		case f == nil:
			delete(w.audit.flows.awaitDetour, s)
		case w.detourIsCurrent(f):
			delete(w.audit.flows.awaitDetour, s)
			stale.Set(s.key, keepDatagrams(addrsOf(targetsOf(f))))
		}
	}
}
