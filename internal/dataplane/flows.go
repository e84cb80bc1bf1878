package dataplane

import (
	"time"

	"github.com/fairlead-lb/fairlead/internal/linux/conntrack"
	"github.com/fairlead-lb/fairlead/internal/linux/nft"
	"github.com/fairlead-lb/fairlead/internal/model"
)

// flowState is what decides when a frontend's conntrack entries are swept.
type flowState struct {
	// served says that it has taken every new flow since it was last swept.
	served bool
	// rulesLapsed says that it may have taken some while the node was without its rules.
	rulesLapsed bool
	datagramState
	connectionState
}

func (f *flowState) noteLapse() {
	f.served = false
	f.rulesLapsed = true
}

func (f *flowState) noteSwept() {
	f.served = true
	f.rulesLapsed = false
}

// flowAudit is the sweeps that no write will ask for.
type flowAudit struct {
	// held says that there has been none yet, since a previous proxy's rules would make the same entries again.
	held bool
	// heldRemovals are for the frontends that have gone meanwhile.
	heldRemovals conntrack.Stale
	// awaitDetour are the UDP frontends that were swept while their detour's target was out of date.
	awaitDetour map[*frontendState]bool
	newcomers   []newcomer
	drains      map[model.NamespacedName]*serviceDrain
}

// spareFlows keeps a sweep that is still waiting from taking a joining backend's flows for stale ones.
func (w *Worker) spareFlows(s *frontendState) {
	f := w.toWrite(s)
	switch {
	case s.key.Protocol == model.UDP:
		if f != nil {
			w.spareDatagrams(s, f)
		}
	case f != nil:
		s.flows.shared = w.mayShareItsPort(s, f)
		w.followBackends(s, f)
	case s.flows.followed == nil:
		s.flows.shared = w.mayShareItsPort(s, nil) // an earlier process left it
	}
}

// noteFlows adds a frontend that has been written to stale, if some of its flows may go the wrong way.
func (w *Worker) noteFlows(s *frontendState, stale conntrack.Stale) {
	f := w.toWrite(s)
	switch {
	case s.isVIP():
	case f == nil:
		w.noteRemoval(s, stale)
	case w.rules.Mode() == nft.Staging:
		w.audit.flows.held = true
	case s.key.Protocol == model.UDP:
		w.noteDatagrams(s, f, stale)
	default:
		w.noteConnections(s, stale)
	}
}

func (w *Worker) noteRemoval(s *frontendState, stale conntrack.Stale) {
	audit := &w.audit.flows
	switch {
	case w.foreign[s.key] && !s.flows.written:
		// Another program's flows are its own, but for the connections that we left to conntrack before it came.
	case w.rules.Mode() == nft.Staging:
		if audit.heldRemovals == nil {
			audit.heldRemovals = conntrack.Stale{}
		}
		audit.heldRemovals[s.key] = w.keepOfRemoved(s)
		audit.held = true
	default:
		stale[s.key] = w.keepOfRemoved(s)
	}
	s.flows = flowState{connectionState: connectionState{shared: s.flows.shared}} // its removal may be tried again
}

// auditFlows asks for the sweeps whose time has come.
func (w *Worker) auditFlows(now time.Time) {
	if w.rules.Mode() != nft.Active {
		return
	}
	stale := conntrack.Stale{}
	if w.audit.flows.held {
		w.audit.flows.held = false
		for key, keep := range w.audit.flows.heldRemovals {
			if w.frontends[key] == nil {
				stale[key] = keep
			}
		}
		w.audit.flows.heldRemovals = nil
		w.noteAllFlows(stale)
	}
	if w.rules.Current() && w.rules.TakeRestored() {
		w.noteRulesLapse()
		w.noteAllFlows(stale)
	}
	w.auditDetours(stale)
	w.auditNewcomers(now, stale)
	w.auditServiceDrains(now, stale)
	if len(stale) > 0 {
		w.kernel.Flows.Sweep(stale)
	}
}

// noteRulesLapse is for when IPVS may have gone on forwarding without the rules.
func (w *Worker) noteRulesLapse() {
	for _, s := range w.frontends {
		s.flows.noteLapse()
	}
}

// noteAllFlows leaves out the frontends whose next write will note them.
func (w *Worker) noteAllFlows(stale conntrack.Stale) {
	for _, s := range w.frontends {
		if s.state.Served() && !w.awaitsWrite(s) {
			w.noteFlows(s, stale)
		}
	}
}

func (w *Worker) awaitsWrite(s *frontendState) bool {
	_, failed := w.retries[s.key]
	return failed || s.lane != notQueued
}
