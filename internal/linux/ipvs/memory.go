package ipvs

import (
	"net/netip"
	"slices"

	"github.com/fairlead-lb/fairlead/internal/model"
)

// maxImpliedBackends bounds the work of spelling out what a frontend implies.
const maxImpliedBackends = 16

// memory is what is known of one virtual server. With neither field set, it must be read before use.
type memory struct {
	// implied is set while the kernel has exactly what this frontend asks for. That is usual, and then takes no room.
	implied *model.Frontend
	listed  *server
}

// server is a virtual server and its real servers.
type server struct {
	VirtualServer
	weights map[netip.AddrPort]int
	sync    *syncState // while a Sync is part done
}

// size counts the real servers, without spelling them out.
func (m memory) size() int {
	switch {
	case m.listed != nil:
		return len(m.listed.weights)
	case m.implied == nil:
		return 0
	}
	return countActive(m.implied.Backends)
}

func countActive(backends model.Backends) int {
	active := 0
	for _, b := range backends {
		if b.Role.Active() {
			active++
		}
	}
	return active
}

func (m memory) midSync() bool { return m.listed != nil && m.listed.sync != nil }

// recall returns what the kernel is known to have, or nil. A caller that changes it must remember it.
func (t *Table) recall(key model.FrontendKey) *server {
	known := t.servers[key]
	if known.implied == nil {
		return known.listed
	}
	return impliedBy(known.implied)
}

// impliedBy returns a frontend's virtual server, with the backends that take new connections.
func impliedBy(f *model.Frontend) *server {
	s := newServer(serverFor(f))
	for _, b := range f.Backends {
		if b.Role.Active() {
			s.weights[b.Addr.AddrPort()] = 1
		}
	}
	return s
}

func newServer(empty VirtualServer) *server {
	return &server{VirtualServer: empty, weights: map[netip.AddrPort]int{}}
}

func (t *Table) remember(s *server) { t.servers[s.Key] = memory{listed: s} }

// rememberSynced notes a virtual server whose Sync is over.
func (t *Table) rememberSynced(s *server, f *model.Frontend) {
	if canImply(f) && s.isImpliedBy(f) {
		t.servers[s.Key] = memory{implied: f}
	}
}

func canImply(f *model.Frontend) bool { return len(f.Backends) <= maxImpliedBackends }

func (s *server) isImpliedBy(f *model.Frontend) bool {
	lacks := func(b model.Backend) bool { return b.Role.Active() && s.weights[b.Addr.AddrPort()] != 1 }
	return s.VirtualServer == serverFor(f) && len(s.weights) == countActive(f.Backends) &&
		!slices.ContainsFunc(f.Backends, lacks)
}
