package handback

import (
	"net/netip"
	"slices"
	"time"

	"github.com/fairlead-lb/fairlead/internal/model"
)

// The finder asks the owner about each pin again and again. That ends the pins of closed connections, restores
// an owner's pin that was lost, and shows whether the segments that are sent on arrive.

const (
	// tickInterval is how often the pins in doubt are checked, and roundInterval how often all are that are in use.
	tickInterval  = time.Second
	roundInterval = 10 * time.Second
	// roundsPerFullRound spares the owners: few idle connections end, since a client's FIN or reset counts as a use.
	roundsPerFullRound = 6
	// idleLimit ends the pin of a connection that the router has moved on, perhaps back home.
	idleLimit = 15 * time.Minute
	// homeIdleLimit is longer, so that the owner's pin outlasts the one that sends to it.
	homeIdleLimit = idleLimit + time.Minute
	// silenceLimit ends the pins to a node that may have died. Until then it may be one that forwards without an agent.
	silenceLimit = 2 * time.Minute

	// A pin is given up once this many of its segments, over this many checks, have all failed to arrive.
	// Fewer may be a congested link, or be on their way.
	maxUndelivered = 4
	maxStalls      = 2

	// maxPerDeletion keeps a transaction short.
	maxPerDeletion = 256
)

// watchedPin is a pin that sends segments away. Its Segments are as they were when its last check was asked for.
type watchedPin struct {
	model.Pin
	owner    *peer
	lastUsed time.Time
	// doubtUntil is how long it is checked at every tick: while it is new or stalled, and nothing has arrived.
	doubtUntil time.Time
	checking   bool

	// These are as of the last answer.
	sent, arrived uint64
	undelivered   uint64
	stalls        int
}

func newWatchedPin(c model.Connection, owner *peer, first answer, now time.Time) *watchedPin {
	return &watchedPin{
		Pin:        model.Pin{Connection: c, Direction: model.Away, Owner: owner.addrs[c.Family()]},
		owner:      owner,
		lastUsed:   now,
		doubtUntil: now.Add(roundInterval),
		arrived:    first.segments,
	}
}

// watch leaves a pin that is watched already as it is: the kernel has kept its count.
func (f *finder) watch(pin *watchedPin) {
	if f.watched == nil {
		f.watched = map[model.Connection]*watchedPin{}
	}
	if old := f.watched[pin.Connection]; old == nil || old.owner != pin.owner {
		f.watched[pin.Connection] = pin
	}
	f.counts.pins[model.Away].Store(int64(len(f.watched)))
}

// tick reads the pins from the kernel if any is due, and has them checked.
func (f *finder) tick(now time.Time) {
	f.likely = nil
	isRound := !now.Before(f.nextRound)
	isFullRound := isRound && f.rounds%roundsPerFullRound == 0
	if isRound {
		f.nextRound = now.Add(roundInterval)
		f.age()
	}
	if !isRound && !f.anyInDoubt(now) {
		return
	}
	var listed []model.Pin
	listed, f.pinErr = f.pins.List(model.Away)
	if f.pinErr != nil {
		return
	}

	previous := f.watched
	f.watched = make(map[model.Connection]*watchedPin, len(listed))
	owners := f.peersByAddr()
	var ended []model.Pin
	for _, inKernel := range listed {
		pin := previous[inKernel.Connection]
		owner := owners[inKernel.Owner]
		if pin == nil || pin.owner != owner {
			pin = &watchedPin{Pin: inKernel, owner: owner, lastUsed: now, sent: inKernel.Segments} // an earlier agent's
		}
		f.watched[pin.Connection] = pin
		used := inKernel.Segments != pin.Segments
		if used {
			pin.lastUsed = now
		}
		switch {
		case owner == nil || owner.silentFor(silenceLimit, now) || now.Sub(pin.lastUsed) >= idleLimit:
			ended = append(ended, pin.Pin)
		case !pin.checking && (isFullRound || used && (isRound || now.Before(pin.doubtUntil))):
			pin.Segments = inKernel.Segments
			pin.checking = true
			owner.checks = append(owner.checks, pin.Connection)
		}
	}
	f.unpin(ended)
}

// age forgets what a burst of strays has left.
func (f *finder) age() {
	const roundsPerGeneration = 3
	f.rounds++
	if f.rounds%roundsPerGeneration == 0 {
		f.orphans.age()
	}
	if len(f.watched) == 0 {
		f.learned = nil
	}
}

func (f *finder) anyInDoubt(now time.Time) bool {
	for _, pin := range f.watched {
		if now.Before(pin.doubtUntil) {
			return true
		}
	}
	return false
}

func (f *finder) peersByAddr() map[netip.Addr]*peer {
	byAddr := map[netip.Addr]*peer{}
	for _, p := range f.peers {
		for _, addr := range p.addrs {
			byAddr[addr] = p
		}
	}
	return byAddr
}

// stillWorks takes the owner's answer to a check. If the segments do not arrive, the next one is reset.
func (f *finder) stillWorks(pin *watchedPin, a answer, now time.Time) bool {
	pin.checking = false
	if a.result != pinned {
		return false
	}
	switch {
	case a.segments != pin.arrived:
		pin.undelivered = 0
		pin.stalls = 0
		pin.doubtUntil = time.Time{}
		pin.owner.undeliveredAt[pin.Family()] = time.Time{}
	case pin.Segments > pin.sent:
		pin.undelivered += pin.Segments - pin.sent
		pin.stalls++
		pin.doubtUntil = now.Add(roundInterval)
	}
	pin.sent = pin.Segments
	pin.arrived = a.segments
	if pin.undelivered < maxUndelivered || pin.stalls < maxStalls {
		return true
	}
	pin.owner.undeliveredAt[pin.Family()] = now
	f.counts.undelivered.Add(1)
	f.orphans.add(pin.Connection)
	return false
}

// unpin forgets the pins even if they cannot be deleted: the next round finds those that are left.
func (f *finder) unpin(pins []model.Pin) {
	for chunk := range slices.Chunk(pins, maxPerDeletion) {
		_ = f.pins.Delete(chunk...)
	}
	for _, pin := range pins {
		delete(f.watched, pin.Connection)
	}
	f.counts.pins[model.Away].Store(int64(len(f.watched)))
}
