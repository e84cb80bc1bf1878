package handback

import (
	"hash/maphash"
	"time"

	"github.com/fairlead-lb/fairlead/internal/model"
)

const (
	// maxBacklogSpan bounds the strays from the oldest that waits to the newest, settled or not.
	maxBacklogSpan = 1 << 15
	// repeatFactor is how many times more strays may wait, if each has sent a second segment.
	repeatFactor  = 16
	sightingSlots = 1 << 18
	// maxOrphans is how many are remembered in each of two generations.
	maxOrphans = 1 << 13
)

// stray is a connection whose owner is being looked for.
type stray struct {
	connection model.Connection
	// askAllAt is when the nodes that are not likely to own it are asked too.
	askAllAt time.Time
	// held are its packets that wait for their verdicts. An orphan's are then refused at once.
	held    []packet
	settled bool
}

// backlog is the strays in the order of their coming. They are numbered, so
// that for each node one number says how far it has been asked, whatever the size of the cluster.
type backlog struct {
	first     uint64 // the number of strays[0]
	strays    []*stray
	unsettled map[model.Connection]*stray
}

func (b *backlog) end() uint64 { return b.first + uint64(len(b.strays)) }

func (b *backlog) at(number uint64) *stray { return b.strays[number-b.first] }

func (b *backlog) add(s *stray) {
	if b.unsettled == nil {
		b.unsettled = map[model.Connection]*stray{}
	}
	b.strays = append(b.strays, s)
	b.unsettled[s.connection] = s
}

func (b *backlog) settle(s *stray) {
	s.settled = true
	delete(b.unsettled, s.connection)
}

// oldest forgets the settled strays at the front, and returns the next, or nil.
func (b *backlog) oldest() *stray {
	for len(b.strays) > 0 && b.strays[0].settled {
		b.strays[0] = nil
		b.strays = b.strays[1:]
		b.first++
	}
	if len(b.strays) == 0 {
		b.strays = nil // a burst makes both large
		b.unsettled = nil
		return nil
	}
	return b.strays[0]
}

// sightings remembers, in a fixed space, the connections that were refused for load. A client sends its
// segment again, and a flood from random addresses does not. So the second sighting goes ahead of the flood.
type sightings struct {
	seed  maphash.Seed
	slots []uint32 // nil until the first refusal
}

// seenBefore notes a connection, and reports whether it was noted already.
func (s *sightings) seenBefore(c model.Connection) bool {
	if s.slots == nil {
		s.seed = maphash.MakeSeed()
		s.slots = make([]uint32, sightingSlots)
	}
	hash := maphash.Comparable(s.seed, c)
	slot := &s.slots[hash%sightingSlots]
	fingerprint := uint32(hash >> 32)
	seen := *slot == fingerprint
	*slot = fingerprint
	return seen
}

// orphans are the connections to reset at their next segment, since none was held.
type orphans struct{ newer, older map[model.Connection]bool }

func (o *orphans) add(c model.Connection) {
	if len(o.newer) == maxOrphans {
		o.age()
	}
	if o.newer == nil {
		o.newer = map[model.Connection]bool{}
	}
	o.newer[c] = true
}

// take forgets an orphan as it reports it, since its ports may serve another connection next.
func (o *orphans) take(c model.Connection) bool {
	found := o.newer[c] || o.older[c]
	delete(o.newer, c)
	delete(o.older, c)
	return found
}

func (o *orphans) age() {
	o.older = o.newer
	o.newer = nil
}
