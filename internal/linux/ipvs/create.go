package ipvs

import (
	"cmp"
	"errors"
	"slices"

	"github.com/fairlead-lb/fairlead/internal/model"
)

// Create begins the Syncs of frontends that should have no virtual server yet, in two batches. It returns those
// that need no Sync any more. What fails here is left to each one's Sync, which finds out why.
func (t *Table) Create(frontends []*model.Frontend) (complete []*model.Frontend) {
	// Apart, since the real servers would go into another program's virtual server if that had the key.
	made := t.addServers(frontends)
	if len(made) == 0 {
		return nil
	}
	backends := 0
	for _, f := range made {
		backends += len(f.Backends)
	}
	writes := make([]RealWrite, 0, backends)
	for _, f := range made {
		empty := server{VirtualServer: serverFor(f)}
		writes = empty.enableBackends(writes, f.Backends)
	}
	results := t.kernel.WriteReals(writes)
	for _, f := range made {
		own := countActive(f.Backends)
		needsNoOthers := f.CountRealServers() == own // such as a terminating one, at weight 0
		if cmp.Or(results[:own]...) == nil && needsNoOthers {
			t.noteComplete(f)
			complete = append(complete, f)
		} else {
			t.noteIncomplete(f, writes[:own], results[:own])
		}
		writes = writes[own:]
		results = results[own:]
	}
	return complete
}

// addServers returns the frontends whose virtual servers it made, or none if the kernel has stopped answering.
func (t *Table) addServers(frontends []*model.Frontend) []*model.Frontend {
	wanted := make([]VirtualServer, len(frontends))
	for i, f := range frontends {
		wanted[i] = serverFor(f)
	}
	made := make([]*model.Frontend, 0, len(frontends))
	results := t.kernel.AddServers(wanted)
	timedOut := slices.ContainsFunc(results, isTimeout)
	for i, err := range results {
		if err == nil && !timedOut {
			made = append(made, frontends[i])
		} else {
			t.Invalidate(wanted[i].Key)
		}
	}
	return made
}

func isTimeout(err error) bool { return errors.Is(err, ErrTimeout) }

func (t *Table) noteComplete(f *model.Frontend) {
	delete(t.draining, f.Key)
	if canImply(f) {
		t.servers[f.Key] = memory{implied: f}
	} else {
		t.remember(impliedBy(f))
	}
}

// noteIncomplete takes the results of the writes that were to enable a new virtual server's backends.
func (t *Table) noteIncomplete(f *model.Frontend, writes []RealWrite, results []error) {
	s := newServer(serverFor(f))
	s.sync = &syncState{frontend: f, verified: true}
	t.remember(s)
	for i, err := range results {
		switch {
		case err == nil:
			s.apply(writes[i])
		case errors.Is(err, ErrBadAddress):
			s.sync.refused = worse(s.sync.refused, err)
		default:
			t.Invalidate(f.Key) // a write that fails may still have taken effect
		}
	}
}
