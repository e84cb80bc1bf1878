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
	datagramState
	connectionState
}

// flowAudit is the sweeps that no write will ask for.
type flowAudit struct {
	// held says that there has been none yet, since a previous proxy's rules would make the same entries again.
	held bool
	// awaitDetour are the UDP frontends that were swept while their detour's target was out of date.
	awaitDetour map[*frontendState]bool
	newcomers   []newcomer
	drains      map[model.NamespacedName]*serviceDrain
}

// spareFlows keeps a sweep that is still waiting from taking a joining backend's flows for stale ones.
func (w *Worker) spareFlows(s *frontendState) {
	f := w.toWrite(s)
	switch {
	case f == nil:
	case s.key.Protocol == model.UDP:
		w.spareDatagrams(s, f)
	default:
		w.followBackends(s, f)
	}
}

// noteFlows adds a frontend that has been written to stale, if some of its flows may go the wrong way.
func (w *Worker) noteFlows(s *frontendState, stale conntrack.Stale) {
	f := w.toWrite(s)
	switch {
	case s.isVIP():
	case f == nil:
		// Another program's flows are its own, but for the connections that we left to conntrack before it came.
		if !w.foreign[s.key] || s.flows.written {
			stale[s.key] = conntrack.Keep{}
		}
		s.flows = flowState{}
	case w.rules.Mode() == nft.Staging:
		w.audit.flows.held = true
	case s.key.Protocol == model.UDP:
		w.noteDatagrams(s, f, stale)
	default:
		w.noteConnections(s, stale)
	}
}

// auditFlows asks for the sweeps whose time has come.
func (w *Worker) auditFlows(now time.Time) {
	if w.rules.Mode() != nft.Active {
		return
	}
	stale := conntrack.Stale{}
	if w.audit.flows.held {
		w.audit.flows.held = false
		for _, s := range w.frontends {
			if s.state.Served() && !w.awaitsWrite(s) {
				w.noteFlows(s, stale)
			}
		}
	}
	w.auditDetours(stale)
	w.auditNewcomers(now, stale)
	w.auditServiceDrains(now, stale)
	if len(stale) > 0 {
		w.kernel.Flows.Sweep(stale)
	}
}

func (w *Worker) awaitsWrite(s *frontendState) bool {
	_, failed := w.retries[s.key]
	return failed || s.lane != notQueued
}
