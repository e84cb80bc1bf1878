package ipvs

import (
	"cmp"
	"errors"

	"github.com/fairlead-lb/fairlead/internal/model"
)

// Create begins the Syncs of frontends that should have no virtual server yet, in two batches. What fails here
// is left to each one's Sync, which finds out why.
func (t *Table) Create(frontends []*model.Frontend) {
	// Apart, since the real servers would go into another program's virtual server if that had the key.
	made := t.addServers(frontends)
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
		t.noteCreated(f, writes[:own], results[:own])
		writes = writes[own:]
		results = results[own:]
	}
}

// addServers returns the frontends whose virtual servers it made.
func (t *Table) addServers(frontends []*model.Frontend) []*model.Frontend {
	wanted := make([]VirtualServer, len(frontends))
	for i, f := range frontends {
		wanted[i] = serverFor(f)
	}
	made := make([]*model.Frontend, 0, len(frontends))
	for i, err := range t.kernel.AddServers(wanted) {
		if err == nil {
			made = append(made, frontends[i])
		} else {
			t.Invalidate(wanted[i].Key)
		}
	}
	return made
}

// noteCreated remembers a new virtual server, by the results of the writes that enabled its backends.
func (t *Table) noteCreated(f *model.Frontend, writes []RealWrite, results []error) {
	if cmp.Or(results...) == nil && canImply(f) {
		t.servers[f.Key] = memory{implied: f}
		delete(t.draining, f.Key)
		return
	}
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
