package dataplane

import (
	"maps"
	"net/netip"
	"slices"
	"time"

	"github.com/fairlead-lb/fairlead/internal/linux/conntrack"
	"github.com/fairlead-lb/fairlead/internal/model"
)

// connectionState is a TCP or SCTP frontend's. IPVS does not count the connections that a detour or a previous
// proxy has left to conntrack. So their graceful period follows the slices, whatever becomes of the real server.
type connectionState struct {
	followed *model.Frontend // the latest version, written or not
	// backendDied says that a detour may have handshakes that wait for a backend which has stopped serving.
	backendDied bool
	written     bool
	// settled says that a graceful period has passed since it was first written. Until
	// then all backends drain, since nobody knows when those left that it never had.
	settled bool
	shared  bool // see [conntrack.Keep]
}

// newcomer is a frontend that is not settled yet.
type newcomer struct {
	*frontendState
	until time.Time
}

// serviceDrain is the backends that have left a Service's slices, and keep their
// connections for now. Its frontends share it, since they may be thousands.
type serviceDrain struct {
	deadlines map[netip.Addr]time.Time
	sorted    []netip.Addr // the keys of deadlines, or nil until they are needed
	frontends map[*frontendState]bool
}

func (d *serviceDrain) backends() []netip.Addr {
	if d == nil {
		return nil
	}
	if d.sorted == nil {
		d.sorted = slices.SortedFunc(maps.Keys(d.deadlines), netip.Addr.Compare)
	}
	return d.sorted
}

// drain lets a backend keep its connections from a frontend until the deadline, unless it has a later one.
func (w *Worker) drain(s *frontendState, backend netip.Addr, deadline time.Time) {
	if w.audit.flows.drains == nil {
		w.audit.flows.drains = map[model.NamespacedName]*serviceDrain{}
	}
	d := w.audit.flows.drains[s.service]
	if d == nil {
		d = &serviceDrain{deadlines: map[netip.Addr]time.Time{}, frontends: map[*frontendState]bool{}}
		w.audit.flows.drains[s.service] = d
	}
	d.frontends[s] = true
	old, draining := d.deadlines[backend]
	if !draining {
		d.sorted = nil
	}
	if deadline.After(old) {
		d.deadlines[backend] = deadline
	}
}

func (w *Worker) keepConnections(s *frontendState) conntrack.Keep {
	return conntrack.Keep{
		Backends:    s.flows.followed.Backends,
		Draining:    w.audit.flows.drains[s.service].backends(),
		AllDraining: !s.flows.settled,
		Shared:      s.flows.shared,
	}
}

// keepOfRemoved is for a frontend that has gone.
func (w *Worker) keepOfRemoved(s *frontendState) conntrack.Keep {
	if !s.flows.shared {
		return conntrack.Keep{}
	}
	var listed []netip.Addr
	if s.flows.followed != nil {
		for _, b := range s.flows.followed.Backends {
			listed = append(listed, b.Addr.Addr())
		}
	}
	return conntrack.Keep{Shared: true, Former: conntrack.Union(listed, w.audit.flows.drains[s.service].backends())}
}

// mayShareItsPort reports whether a frontend has neither an address of its own nor a port that was allocated to it.
func (w *Worker) mayShareItsPort(s *frontendState, f *model.Frontend) bool {
	if f == nil {
		return !s.routed && !w.node.Rules.NodePorts.Contains(s.key.Port())
	}
	return f.Binding != model.VIP && !f.Kind.Allocated()
}

// followBackends starts the graceful period of each backend that has left, and spares those that have joined.
func (w *Worker) followBackends(s *frontendState, f *model.Frontend) {
	before := s.flows.followed
	if before == f {
		return
	}
	s.flows.followed = f
	if before != nil {
		deadline := w.options.Now().Add(w.options.GracefulPeriod)
		for _, old := range before.Backends {
			next, listed := f.Backends.Find(old.Addr.AddrPort())
			if !listed {
				w.drain(s, old.Addr.Addr(), deadline)
			}
			died := old.Role != model.RoleNotReady && (!listed || next.Role == model.RoleNotReady)
			s.flows.backendDied = s.flows.backendDied || died && before.Detour != nil
		}
	}
	w.kernel.Flows.Spare(s.key, w.keepConnections(s))
}

// noteConnections adds a frontend to stale if some handshakes may be stuck: each retransmission follows the entry.
func (w *Worker) noteConnections(s *frontendState, stale conntrack.Stale) {
	if !w.servers.Has(s.key) {
		return // the write has failed, perhaps because the port is another program's
	}
	if !s.flows.written {
		s.flows.written = true
		until := w.options.Now().Add(w.options.GracefulPeriod)
		w.audit.flows.newcomers = append(w.audit.flows.newcomers, newcomer{frontendState: s, until: until})
	}
	if s.flows.served && !s.flows.backendDied {
		return
	}
	keep := w.keepConnections(s)
	keep.Bypassed = !s.flows.served
	keep.RulesLapsed = s.flows.rulesLapsed
	stale.Set(s.key, keep)
	s.flows.noteSwept()
	s.flows.backendDied = false
}

// sweepConnections adds a frontend to stale at the end of a graceful period.
func (w *Worker) sweepConnections(s *frontendState, drained []netip.Addr, stale conntrack.Stale) {
	if !s.flows.written {
		return
	}
	keep := w.keepConnections(s)
	if keep.Shared {
		keep.Former = drained
	}
	stale.Set(s.key, keep)
}

// leftInDetour returns the backends that have left the slices, and that a frontend's detour still has. Were
// their entries deleted, IPVS would send the next segment there all the same, and conntrack make a new entry.
func (w *Worker) leftInDetour(s *frontendState) (backends []netip.Addr, known bool) {
	f := s.flows.followed
	if f == nil || f.Detour == nil {
		return nil, true
	}
	return w.servers.Unlisted(f.Detour)
}

// auditNewcomers ends the first graceful period of frontends.
func (w *Worker) auditNewcomers(now time.Time, stale conntrack.Stale) {
	w.audit.flows.newcomers = slices.DeleteFunc(w.audit.flows.newcomers, func(n newcomer) bool {
		return !now.Before(n.until) && w.settle(n.frontendState, now, stale)
	})
	if len(w.audit.flows.newcomers) == 0 {
		w.audit.flows.newcomers = nil // a start makes it large
	}
}

func (w *Worker) settle(s *frontendState, now time.Time, stale conntrack.Stale) (done bool) {
	left, known := w.leftInDetour(s)
	if !known {
		return false
	}
	for _, backend := range left {
		w.drain(s, backend, now)
	}
	s.flows.settled = s.flows.written
	w.sweepConnections(s, nil, stale)
	return true
}

// auditServiceDrains ends the graceful period of backends.
func (w *Worker) auditServiceDrains(now time.Time, stale conntrack.Stale) {
	for service, d := range w.audit.flows.drains {
		maps.DeleteFunc(d.frontends, func(s *frontendState, _ bool) bool { return s.flows.followed == nil })
		drained := w.drained(d, now)
		if len(drained) == 0 {
			continue
		}
		maps.DeleteFunc(d.deadlines, func(backend netip.Addr, _ time.Time) bool { return drained[backend] })
		d.sorted = nil
		former := slices.SortedFunc(maps.Keys(drained), netip.Addr.Compare)
		for s := range d.frontends {
			w.sweepConnections(s, former, stale)
		}
		if len(d.deadlines) == 0 {
			delete(w.audit.flows.drains, service)
		}
	}
}

// drained returns the backends whose time is up, and that no detour leads to any more.
func (w *Worker) drained(d *serviceDrain, now time.Time) map[netip.Addr]bool {
	due := map[netip.Addr]bool{}
	for backend, deadline := range d.deadlines {
		if !now.Before(deadline) {
			due[backend] = true
		}
	}
	for s := range d.frontends {
		if len(due) == 0 {
			break
		}
		left, known := w.leftInDetour(s)
		if !known {
			return nil
		}
		for _, backend := range left {
			delete(due, backend)
		}
	}
	return due
}
