package ipvs

import (
	"cmp"
	"errors"
	"maps"
	"math/rand/v2"
	"net/netip"
	"slices"
	"time"

	"github.com/fairlead-lb/fairlead/internal/model"
)

// alteredWeight stands for a real server that must be written whatever weight is wanted.
const alteredWeight = -1

// Table remembers what the kernel holds, so that it writes only differences.
type Table struct {
	kernel Kernel
	grace  time.Duration
	// servers has a nil entry for a virtual server that must be read before use.
	servers  map[model.FrontendKey]*server
	draining map[model.FrontendKey]*drain
}

type server struct {
	VirtualServer
	weights map[netip.AddrPort]int
}

// NewTable returns a Table that lets a real server drain for grace after it has left the slices.
func NewTable(kernel Kernel, grace time.Duration) *Table {
	return &Table{kernel: kernel, grace: grace, servers: map[model.FrontendKey]*server{}, draining: map[model.FrontendKey]*drain{}}
}

// Invalidate makes the next use of key start by reading the kernel.
func (t *Table) Invalidate(key model.FrontendKey) { t.servers[key] = nil }

// InvalidateAll is Doubt for every virtual server.
func (t *Table) InvalidateAll() {
	for key := range t.servers {
		t.Invalidate(key)
	}
}

// Sync makes the kernel serve the frontend.
func (t *Table) Sync(f *model.Frontend, now time.Time) error {
	s, err := t.syncServer(serverFor(f), f.Kind.Allocated())
	if errors.Is(err, ErrForeign) {
		t.forget(f.Key)
		return err
	}
	if err == nil {
		// New backends first, so that a replacement leaves no moment without one.
		// One that the kernel refuses must not keep a dead one in use.
		admitErr := t.admit(s, f.Backends)
		if err = admitErr; !errors.Is(err, ErrTimeout) {
			err = cmp.Or(admitErr, t.retire(s, s.fallback(f.Backends), now))
		}
	}
	if err != nil {
		t.Invalidate(f.Key)
	}
	return err
}

// Remove deletes a virtual server, and so its connections, unless it turns out to be another program's.
func (t *Table) Remove(key model.FrontendKey) (err error) {
	s, known := t.servers[key]
	if known && s == nil {
		if s, _, err = t.read(key); err == nil && s.Foreign() {
			s = nil
		}
	}
	if s != nil {
		err = t.kernel.WriteServer(Delete, VirtualServer{Key: key})
	}
	if err != nil && !errors.Is(err, ErrNotFound) {
		t.Invalidate(key)
		return err
	}
	t.forget(key)
	return nil
}

func (t *Table) forget(key model.FrontendKey) {
	delete(t.servers, key)
	delete(t.draining, key)
}

// syncServer takes over another program's virtual server only if it has the right to.
func (t *Table) syncServer(want VirtualServer, entitled bool) (*server, error) {
	s, known := t.servers[want.Key]
	if !known {
		created, err := t.create(want)
		if !errors.Is(err, ErrExists) {
			return created, err
		}
	}
	if s == nil {
		var err error
		if s, _, err = t.read(want.Key); errors.Is(err, ErrNotFound) {
			return t.create(want)
		} else if err != nil {
			return nil, err
		}
		if s.Foreign() && !entitled {
			return nil, ErrForeign
		}
	}
	if s.VirtualServer != want {
		if err := t.kernel.WriteServer(Update, want); err != nil {
			return nil, err
		}
		s.VirtualServer = want
	}
	return s, nil
}

func (t *Table) create(want VirtualServer) (*server, error) {
	if err := t.kernel.WriteServer(Add, want); err != nil {
		return nil, err
	}
	t.servers[want.Key] = &server{want, map[netip.AddrPort]int{}}
	return t.servers[want.Key], nil
}

func (t *Table) read(key model.FrontendKey) (*server, []RealServer, error) {
	found, reals, err := t.kernel.Read(key)
	if err != nil {
		t.Invalidate(key)
		return nil, nil, err
	}
	s := &server{found, make(map[netip.AddrPort]int, len(reals))}
	for _, r := range reals {
		s.weights[r.Addr] = r.Weight
		if r.Altered {
			s.weights[r.Addr] = alteredWeight
		}
	}
	t.servers[key] = s
	return s, reals, nil
}

// admit gives weight to the backends that take new connections.
func (t *Table) admit(s *server, backends model.Backends) error {
	var missing []netip.AddrPort
	for _, b := range backends {
		if b.Role.Active() && s.weights[b.Addr] != 1 {
			missing = append(missing, b.Addr)
		}
	}
	// In a common order, every node would send its first connection to the same pod. Hashing wants just that.
	if s.Flags&Fallback == 0 {
		rand.Shuffle(len(missing), func(i, j int) { missing[i], missing[j] = missing[j], missing[i] })
	}
	var first error
	for _, addr := range missing {
		err := t.setWeight(s, addr, 1)
		if first = cmp.Or(first, err); errors.Is(err, ErrTimeout) {
			return err // so would all the others
		}
	}
	return first
}

// fallback keeps the terminating backends in use if the kernel has taken none of the Ready ones.
func (s *server) fallback(backends model.Backends) model.Backends {
	if slices.ContainsFunc(backends, func(b model.Backend) bool { return b.Role.Active() && s.weights[b.Addr] > 0 }) {
		return backends
	}
	backends = slices.Clone(backends)
	for i := range backends {
		if backends[i].Role == model.RoleStandby {
			backends[i].Role = model.RoleLastResort
		}
	}
	return backends
}

func (t *Table) setWeight(s *server, addr netip.AddrPort, weight int) error {
	op := Add
	if current, exists := s.weights[addr]; exists && current == weight {
		return nil
	} else if exists {
		op = Update
	}
	if err := t.kernel.WriteReal(op, s.Key, RealServer{Addr: addr, Weight: weight}); err != nil {
		return err
	}
	s.weights[addr] = weight
	return nil
}

func (t *Table) deleteReal(s *server, addr netip.AddrPort) error {
	if err := t.kernel.WriteReal(Delete, s.Key, RealServer{Addr: addr}); err != nil {
		return err
	}
	delete(s.weights, addr)
	return nil
}

// Finding is the result of comparing a virtual server with what was written.
type Finding uint8

// The findings.
const (
	Intact Finding = iota
	Edited
	Missing
)

// Check compares one virtual server in the kernel with what was written. The
// next Sync repairs any difference.
func (t *Table) Check(key model.FrontendKey) (Finding, error) {
	written := t.servers[key]
	if written == nil {
		return Intact, nil // the next Sync reads it anyway
	}
	found, reals, err := t.read(key)
	switch {
	case errors.Is(err, ErrNotFound):
		return Missing, nil
	case err != nil:
		t.servers[key] = written
		return Intact, err
	}
	t.draining[key].observe(reals)
	if found.VirtualServer != written.VirtualServer || !maps.Equal(found.weights, written.weights) {
		return Edited, nil
	}
	return Intact, nil
}
