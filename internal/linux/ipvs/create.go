package ipvs

import (
	"errors"

	"github.com/fairlead-lb/fairlead/internal/model"
)

// Create begins the Syncs of frontends that should have no virtual server yet, in two batches. What fails here
// is left to each one's Sync, which finds out why.
func (t *Table) Create(frontends []*model.Frontend) {
	var writes []RealWrite
	// Apart, since the real servers would go into another program's virtual server if that had the key.
	for _, s := range t.addServers(frontends) {
		writes = append(writes, s.enableBackends(s.sync.frontend.Backends)...)
	}
	for i, err := range t.kernel.WriteReals(writes) {
		w := writes[i]
		switch s := t.recall(w.Key); {
		case s == nil:
		case err == nil:
			s.apply(w)
		case errors.Is(err, ErrBadAddress):
			s.sync.refused = worse(s.sync.refused, err)
		default:
			t.Invalidate(w.Key) // a write that fails may still have taken effect
		}
	}
}

// addServers returns those that it made.
func (t *Table) addServers(frontends []*model.Frontend) []*server {
	wanted := make([]VirtualServer, len(frontends))
	for i, f := range frontends {
		wanted[i] = serverFor(f)
	}
	made := make([]*server, 0, len(frontends))
	for i, err := range t.kernel.AddServers(wanted) {
		if err != nil {
			t.Invalidate(wanted[i].Key)
			continue
		}
		s := newServer(wanted[i])
		t.remember(s)
		s.sync = &syncState{frontend: frontends[i], verified: true}
		made = append(made, s)
	}
	return made
}
