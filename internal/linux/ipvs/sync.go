package ipvs

import (
	"cmp"
	"errors"
	"math/rand/v2"
	"net/netip"
	"time"

	"github.com/fairlead-lb/fairlead/internal/model"
)

// Budget says when a caller wants its goroutine back.
type Budget interface {
	// Room is how many more writes may be sent.
	Room() int
}

// Progress is how far a Sync has come.
type Progress struct {
	Done bool
	// Created says that the kernel did not have the virtual server.
	Created bool
	// Refused is the first failure among real servers, of a virtual server that serves all the same.
	Refused error
}

// syncState is the rest of a Sync that ran out of budget.
type syncState struct {
	frontend *model.Frontend
	writes   []RealWrite
	draining bool // the backends that take new connections have all been tried
	verified bool // it began with what the kernel really had
	refused  error
}

// Sync makes the kernel serve the frontend, or goes some way towards that: it is
// then called again. An error means that new connections may fail.
func (t *Table) Sync(f *model.Frontend, now time.Time, budget Budget) (Progress, error) {
	if !f.Kind.Allocated() && t.Has(f.Key) && !t.servers[f.Key].midSync() {
		if err := t.confirmOwner(f.Key); err != nil {
			return Progress{}, err
		}
	}
	verified := !t.Has(f.Key)
	s, created, err := t.syncServer(serverFor(f), f.Kind.Allocated())
	progress := Progress{Created: created}
	if err == nil {
		if s.sync == nil || s.sync.frontend != f {
			s.sync = &syncState{frontend: f, writes: s.enableBackends(nil, f.Backends), verified: verified}
		}
		verified = s.sync.verified
		progress.Done, err = t.syncReals(s, now, budget)
	}

	switch {
	case errors.Is(err, ErrForeign):
		t.forget(f.Key)
	case isMismatch(err) && !verified:
		t.Invalidate(f.Key) // somebody else has changed it, and the next call will see how
		return progress, nil
	case err != nil:
		t.Invalidate(f.Key)
	case progress.Done:
		progress.Refused, err = t.finish(s)
	}
	return progress, err
}

// isMismatch reports whether an error shows that the kernel differs from what was remembered.
func isMismatch(err error) bool { return errors.Is(err, ErrNotFound) || errors.Is(err, ErrExists) }

// finish judges a virtual server once all its real servers have been tried.
func (t *Table) finish(s *server) (refused, err error) {
	f := s.sync.frontend
	refused = s.sync.refused
	s.sync = nil
	if refused == nil {
		t.rememberSynced(s, f)
		return nil, nil
	}
	if !errors.Is(refused, ErrBadAddress) {
		t.Invalidate(f.Key) // a write that fails may still have taken effect
	}
	if coverage := s.coverage(f); !coverage.Reaches || coverage.Misdirects {
		return nil, refused
	}
	return refused, nil
}

// syncServer takes over another program's virtual server only if it has the right to.
func (t *Table) syncServer(want VirtualServer, entitled bool) (s *server, created bool, err error) {
	s = t.recall(want.Key)
	if !t.MayHave(want.Key) {
		s, err = t.create(want)
		if !errors.Is(err, ErrExists) {
			return s, err == nil, err
		}
	}
	if s == nil {
		s, _, err = t.read(want.Key)
		switch {
		case errors.Is(err, ErrNotFound):
			s, err = t.create(want)
			return s, true, err
		case err != nil:
			return nil, false, err
		case s.Foreign() && !entitled:
			return nil, false, ErrForeign
		}
	}
	t.remember(s)
	if s.VirtualServer != want {
		if err := t.kernel.WriteServer(Update, want); err != nil {
			return nil, false, err
		}
		s.VirtualServer = want
	}
	return s, false, nil
}

func (t *Table) create(want VirtualServer) (*server, error) {
	if err := t.kernel.WriteServer(Add, want); err != nil {
		return nil, err
	}
	s := newServer(want)
	t.remember(s)
	return s, nil
}

// syncReals enables the new backends before it drains the old, so that a replacement
// leaves no moment without one. One that the kernel refuses keeps no dead one in use.
func (t *Table) syncReals(s *server, now time.Time, budget Budget) (done bool, err error) {
	state := s.sync
	for first := true; ; first = false {
		if len(state.writes) == 0 && !state.draining {
			state.draining = true
			state.writes = t.drainBackends(s, state.frontend, now)
		}
		if len(state.writes) == 0 {
			return true, nil
		}
		room := budget.Room()
		if !first && room == 0 {
			return false, nil
		}
		next := state.writes[:min(len(state.writes), max(room, 1))]
		for i, err := range t.writeReals(next) {
			if errors.Is(err, ErrTimeout) || isMismatch(err) {
				return false, err // what is remembered cannot be trusted
			}
			if err == nil {
				s.apply(next[i])
			}
			state.refused = worse(state.refused, err)
		}
		state.writes = state.writes[len(next):]
	}
}

func (t *Table) writeReals(writes []RealWrite) []error {
	if len(writes) > 1 {
		return t.kernel.WriteReals(writes)
	}
	return []error{t.kernel.WriteReal(writes[0].Op, writes[0].Key, writes[0].Real)}
}

// worse picks the failure to report. A bad address is the least of them: it is the Service's own doing.
func worse(earlier, later error) error {
	if later != nil && errors.Is(earlier, ErrBadAddress) && !errors.Is(later, ErrBadAddress) {
		return later
	}
	return cmp.Or(earlier, later)
}

// enableBackends appends the writes that give weight to the backends that take new connections.
func (s *server) enableBackends(writes []RealWrite, backends model.Backends) []RealWrite {
	before := len(writes)
	for _, b := range backends {
		if b.Role.Active() && s.weights[b.Addr.AddrPort()] != 1 {
			writes = append(writes, s.weigh(b.Addr.AddrPort(), 1))
		}
	}
	// In a common order, every node would send its first connection to the same pod. Hashing wants just that.
	if s.Flags&Fallback == 0 {
		own := writes[before:]
		rand.Shuffle(len(own), func(i, j int) { own[i], own[j] = own[j], own[i] })
	}
	return writes
}

// weigh returns the write that gives a real server a weight, whether or not it is there.
func (s *server) weigh(addr netip.AddrPort, weight int) RealWrite {
	w := RealWrite{Op: Add, Key: s.Key, Real: RealServer{Addr: addr, Weight: weight}}
	if _, exists := s.weights[addr]; exists {
		w.Op = Update
	}
	return w
}

// apply notes a write that the kernel has taken.
func (s *server) apply(w RealWrite) {
	if w.Op == Delete {
		delete(s.weights, w.Real.Addr)
	} else {
		s.weights[w.Real.Addr] = w.Real.Weight
	}
}
