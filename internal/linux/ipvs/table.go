package ipvs

import (
	"errors"
	"net/netip"
	"time"

	"github.com/fairlead-lb/fairlead/internal/model"
)

// alteredWeight stands for a real server that must be written whatever weight is wanted.
const alteredWeight = -1

// Table remembers what the kernel holds, so that it writes only differences.
type Table struct {
	kernel   Kernel
	grace    time.Duration
	servers  map[model.FrontendKey]memory
	draining map[model.FrontendKey]*drain
}

// NewTable returns a Table that lets a real server drain for grace after it has left the slices.
func NewTable(kernel Kernel, grace time.Duration) *Table {
	return &Table{
		kernel:   kernel,
		grace:    grace,
		servers:  map[model.FrontendKey]memory{},
		draining: map[model.FrontendKey]*drain{},
	}
}

// Own notes that a virtual server may be in the kernel, and is ours to remove.
func (t *Table) Own(key model.FrontendKey) {
	if !t.MayHave(key) {
		t.Invalidate(key)
	}
}

// Invalidate makes the next use of key start by reading the kernel.
func (t *Table) Invalidate(key model.FrontendKey) { t.servers[key] = memory{} }

// Has reports whether the kernel had the virtual server when it was last read or written.
func (t *Table) Has(key model.FrontendKey) bool { return t.servers[key] != memory{} }

// MayHave reports whether the virtual server has been found or written, and not removed since.
func (t *Table) MayHave(key model.FrontendKey) bool {
	_, known := t.servers[key]
	return known
}

// Size counts the real servers that a virtual server is known to have.
func (t *Table) Size(key model.FrontendKey) int { return t.servers[key].size() }

// Adopt reads the virtual server that an earlier process may have left for a frontend.
func (t *Table) Adopt(f *model.Frontend) (Coverage, error) {
	s, _, err := t.read(f.Key)
	switch {
	case errors.Is(err, ErrNotFound):
		return Coverage{}, nil
	case err != nil, s.Foreign():
		return Coverage{}, err
	}
	t.remember(s)
	return s.coverage(f), nil
}

// Coverage returns what the virtual server is known to do for a frontend.
func (t *Table) Coverage(f *model.Frontend) Coverage {
	if s := t.recall(f.Key); s != nil {
		return s.coverage(f)
	}
	return Coverage{}
}

// Remove deletes a virtual server, and so its connections, unless it turns out to be another program's.
func (t *Table) Remove(key model.FrontendKey) error {
	if !t.MayHave(key) {
		return nil
	}
	found, err := t.kernel.ReadServer(key)
	if err == nil && !found.Foreign() {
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

func (t *Table) read(key model.FrontendKey) (*server, []RealServer, error) {
	found, reals, err := t.kernel.Read(key)
	if err != nil {
		return nil, nil, err
	}
	s := &server{VirtualServer: found, weights: make(map[netip.AddrPort]int, len(reals))}
	for _, r := range reals {
		s.weights[r.Addr] = r.Weight
		if r.Altered {
			s.weights[r.Addr] = alteredWeight
		}
	}
	return s, reals, nil
}

// Coverage is what a virtual server does with a frontend's new connections.
type Coverage struct {
	// Reaches says that some get to a backend that can serve them, or that the frontend has none.
	Reaches bool
	// Misdirects says that some go to a real server that cannot.
	Misdirects bool
}

func (s *server) coverage(f *model.Frontend) Coverage {
	coverage := Coverage{Reaches: !f.Backends.Usable()}
	for addr, weight := range s.weights {
		if weight == 0 {
			continue
		}
		backend, listed := f.Backends.Find(addr)
		if listed && backend.Role.Eligible() && weight != alteredWeight {
			coverage.Reaches = true
		} else {
			coverage.Misdirects = true
		}
	}
	return coverage
}
