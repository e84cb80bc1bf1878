package ipvs

import (
	"net/netip"
	"slices"
	"time"

	"github.com/fairlead-lb/fairlead/internal/model"
)

// drainPoll is how often the connections of draining real servers are counted.
const drainPoll = 5 * time.Second

// sharedHashHold is how long a real server drains under a shared hash, even if it has no connection. At weight 0
// it keeps its slots in the table of mh, and its clients go elsewhere than they do once it is deleted. So nodes
// agree only if they delete it together. This outlasts the two minutes for which IPVS counts a closed connection.
const sharedHashHold = 150 * time.Second

// drain is the real servers of one virtual server that stay, at weight 0, only
// for the sake of their open connections.
type drain struct {
	leaving  map[netip.AddrPort]leaving
	poll     time.Time // when to count their connections again
	deadline time.Time // the earliest of theirs, or zero
}

type leaving struct {
	deadline time.Time // zero while the endpoint is still in the slices
	idle     bool
	// While it is held, being idle does not end its drain.
	held      bool
	heldUntil time.Time
}

// observe notes the real servers whose last connection has gone.
func (d *drain) observe(reals []RealServer) {
	if d == nil {
		return
	}
	for _, r := range reals {
		if l, ok := d.leaving[r.Addr]; ok {
			l.idle = r.Connections == 0 && !l.held
			d.leaving[r.Addr] = l
		}
	}
}

func (d *drain) state(addr netip.AddrPort) leaving {
	if d == nil {
		return leaving{}
	}
	return d.leaving[addr]
}

func (d *drain) keep(addr netip.AddrPort, l leaving) {
	if d.leaving == nil {
		d.leaving = map[netip.AddrPort]leaving{}
	}
	d.leaving[addr] = l
	d.dueAt(l.deadline)
	if l.held {
		d.dueAt(l.heldUntil)
	}
}

func (d *drain) dueAt(deadline time.Time) {
	if !deadline.IsZero() && (d.deadline.IsZero() || deadline.Before(d.deadline)) {
		d.deadline = deadline
	}
}

// drainBackends returns the writes that take new connections away from every real server that must not get them.
func (t *Table) drainBackends(s *server, f *model.Frontend, now time.Time) []RealWrite {
	backends := f.Backends
	var writes []RealWrite
	setWeight := func(addr netip.AddrPort, weight int) {
		if current, exists := s.weights[addr]; !exists || current != weight {
			writes = append(writes, s.weigh(addr, weight))
		}
	}
	protocol := s.Key.Protocol
	// If the kernel has taken none of the Ready backends, the terminating ones are all that it has.
	keepStandby := !slices.ContainsFunc(backends, func(b model.Backend) bool {
		return b.Role.Active() && s.weights[b.Addr.AddrPort()] > 0
	})
	for _, b := range backends {
		if b.Role == model.RoleStandby && b.Role.Written(protocol) && !keepStandby {
			setWeight(b.Addr.AddrPort(), 0)
		}
	}

	next := &drain{poll: now.Add(drainPoll)}
	for addr := range s.weights {
		b, listed := backends.Find(addr)
		if listed && (b.Role.Written(protocol) || b.Role == model.RoleStandby && keepStandby) {
			continue
		}
		l := t.draining[s.Key].state(addr)
		if listed {
			l.deadline = time.Time{}
		} else if l.deadline.IsZero() {
			l.deadline = now.Add(t.grace)
		}
		if l.heldUntil.IsZero() {
			l.heldUntil = now.Add(sharedHashHold)
		}
		l.held = f.SharedHash && now.Before(l.heldUntil)

		if !drains(protocol) || l.idle || !listed && !now.Before(l.deadline) {
			writes = append(writes, RealWrite{Op: Delete, Key: s.Key, Real: RealServer{Addr: addr}})
		} else {
			setWeight(addr, 0)
			next.keep(addr, l)
		}
	}
	delete(t.draining, s.Key)
	if len(next.leaving) > 0 {
		t.draining[s.Key] = next
	}
	return writes
}

// drains reports whether a real server that is no longer used stays for its open connections.
func drains(protocol model.Protocol) bool { return model.RoleStandby.Written(protocol) }

// Draining returns the virtual servers that may have a real server to let go. A Sync does that for
// the expired ones. The polled ones, of which there are at most polls, need a Check first.
func (t *Table) Draining(now time.Time, polls int) (expired, polled []model.FrontendKey) {
	for key, d := range t.draining {
		switch {
		case !t.Has(key):
		case !d.deadline.IsZero() && !now.Before(d.deadline):
			expired = append(expired, key)
		case len(polled) < polls && !now.Before(d.poll):
			polled = append(polled, key)
		}
	}
	return expired, polled
}

// Unlisted returns the addresses of a frontend's real servers that are in no slice. After a failed write it cannot.
func (t *Table) Unlisted(f *model.Frontend) (addrs []netip.Addr, known bool) {
	s := t.recall(f.Key)
	if s == nil {
		return nil, !t.MayHave(f.Key)
	}
	for addr := range s.weights {
		if _, listed := f.Backends.Find(addr); !listed {
			addrs = append(addrs, addr.Addr())
		}
	}
	return addrs, true
}

// NotePoll leaves a virtual server out of the next few seconds' polls.
func (t *Table) NotePoll(key model.FrontendKey, now time.Time) {
	if d := t.draining[key]; d != nil {
		d.poll = now.Add(drainPoll)
	}
}

// HasDrained reports whether a Check found a draining real server with no connection left, for a Sync to delete.
func (t *Table) HasDrained(key model.FrontendKey) bool {
	d := t.draining[key]
	if d == nil {
		return false
	}
	for _, l := range d.leaving {
		if l.idle {
			return true
		}
	}
	return false
}
