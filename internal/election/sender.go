package election

import (
	"net/netip"
	"time"

	"github.com/fairlead-lb/fairlead/internal/model"
)

const (
	// minSpacing lets a burst of changes, or of members that ask, share one sending of all the pages.
	minSpacing = 20 * time.Millisecond
	// settleIntervals lets an offer reach the others even if it is lost once.
	settleIntervals = 2
)

// sender is what this member has told the others.
type sender struct {
	probeAddrs model.PerFamily[netip.Addr]
	sequence   uint64
	version    uint32
	pages      [][]byte
	nextPage   int

	changed bool // the claims have, since the pages were made
	asked   bool // some member lacks the pages

	firstSent, lastSent time.Time
}

// SetProbeAddrs records addresses of the node's own, for which its kernel answers ARP and NDP on the link.
func (e *Election) SetProbeAddrs(addrs model.PerFamily[netip.Addr]) { e.sender.probeAddrs = addrs }

// beat sends all the pages when there is news, and otherwise the next one at each interval.
func (e *Election) beat(now time.Time, actions *Actions) {
	s := &e.sender
	wait := interval(e.self.Timers)
	sendAll := s.changed || s.asked
	due := s.lastSent.Add(wait)
	if sendAll {
		due = s.lastSent.Add(min(wait, minSpacing))
	}
	if now.Before(due) {
		actions.wakeBy(due)
		return
	}

	s.lastSent = now
	if s.changed {
		e.publish(now)
	}
	s.asked = false
	if sendAll {
		actions.Heartbeats = e.allPages(e.ownFlags())
		return
	}
	s.nextPage = (s.nextPage + 1) % len(s.pages)
	actions.Heartbeats = [][]byte{e.heartbeat(e.ownFlags(), s.nextPage)}
}

// publish makes the pages, and starts the wait of the offers that are new in them.
func (e *Election) publish(now time.Time) {
	s := &e.sender
	s.changed = false
	s.version++
	s.pages = encodePages(e.claims, e.kept)
	if s.firstSent.IsZero() {
		s.firstSent = now
	}
	// A member that is new first listens for as long as any other may take to be heard.
	settled := now.Add(settleIntervals * interval(e.self.Timers))
	if listened := s.firstSent.Add(e.self.Timers.Timeout); listened.After(settled) {
		settled = listened
	}
	for vip, due := range e.settledAt {
		if due.IsZero() {
			e.settledAt[vip] = settled
		}
	}
}

func (e *Election) ownFlags() flags {
	var said flags
	if len(e.peers) == 0 {
		said |= alone
	}
	if e.lacksPages() {
		said |= asking
	}
	return said
}

func (e *Election) allPages(said flags) [][]byte {
	var heartbeats [][]byte
	for page := range e.sender.pages {
		heartbeats = append(heartbeats, e.heartbeat(said, page))
	}
	return heartbeats
}

// Restarting returns the heartbeats that ask the others to leave this member its VIPs until its next agent speaks.
func (e *Election) Restarting(now time.Time) [][]byte {
	if e.sender.changed {
		e.publish(now)
	}
	return e.allPages(restarting)
}

// Leaving returns the heartbeats that have the others take this member's VIPs at once.
func (e *Election) Leaving(now time.Time) [][]byte {
	e.SetVIPs(nil)
	e.publish(now)
	return e.allPages(leaving)
}

func (e *Election) heartbeat(said flags, page int) []byte {
	s := &e.sender
	s.sequence++
	h := header{
		Format:      format,
		Flags:       said,
		MAC:         e.self.MAC,
		Incarnation: e.self.Incarnation,
		Sequence:    s.sequence,
		Version:     s.version,
		Page:        uint8(page),
		Pages:       uint8(len(s.pages)),
	}
	h.setTimers(e.self.Timers)
	h.setProbeAddrs(s.probeAddrs)
	return heartbeat{header: h, node: e.self.Node, page: s.pages[page]}.encode()
}
