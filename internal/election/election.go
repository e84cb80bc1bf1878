// Package election decides which node on a link answers ARP and NDP for each VIP.
//
// Every node tells the link, in heartbeats, which VIPs it can serve and which it owns. A VIP belongs to the node
// with the highest rendezvous score among those that can serve it. That node takes it only once no other owns it,
// so two answer at once only while they cannot hear each other.
//
// The heartbeats travel on the link itself. So whatever cuts a node off from the VIP's clients also silences it,
// and neither the API server nor a common view of the cluster is needed.
//
// It is pure: it reads no clock and no socket.
package election

import (
	"iter"
	"maps"
	"net/netip"
	"time"

	"github.com/fairlead-lb/fairlead/internal/model"
)

// claim is what a member says of a VIP. The values are on the wire.
type claim uint8

const (
	unknown  claim = iota // it does not list the VIP
	unable                // it cannot serve it
	settling              // it can, and waits until the others have heard so
	standby               // it can, and would take it
	owning                // it answers for it
)

// entry is all that a member says of a VIP.
type entry struct {
	claim claim
	// keeps says that it knows the VIP's owner to be silent, and that owner's kernel to answer.
	// So a member that has never heard the owner leaves the VIP alone too.
	keeps bool
}

// Member is one node's link to the segment. A node with two links there is two members.
type Member struct {
	Node string
	MAC  model.MAC
}

// outranks reports whether m comes before another member in a VIP's order.
func (m Member) outranks(other Member, vip netip.Addr) bool {
	own := model.RendezvousScore(vip, m.Node)
	others := model.RendezvousScore(vip, other.Node)
	if own != others {
		return own > others
	}
	return string(m.MAC[:]) < string(other.MAC[:])
}

// Self is what this member tells the others of itself.
type Self struct {
	Member
	Timers model.Layer2Timers
	// Incarnation differs between any two Elections of a member.
	Incarnation uint64
}

// Election is one member's view of a link. Its other methods record what has happened, and Step acts on that.
type Election struct {
	self   Self
	claims map[netip.Addr]claim
	// settledAt has the VIPs that are settling. The time is zero until the claim has been sent.
	settledAt map[netip.Addr]time.Time
	// kept has the VIPs of which this member says [entry.keeps].
	kept map[netip.Addr]bool
	// standIns has the VIPs for which this member answers in their owner's name, with that owner's address.
	standIns map[netip.Addr]model.MAC
	peers    map[Member]*peer

	undecided map[netip.Addr]struct{}
	// waiting says that no VIP may be taken, since some member's claims are not known yet.
	waiting bool

	sender    sender
	announcer announcer
	conflicts conflicts
}

// Actions are what a step asks for.
type Actions struct {
	Heartbeats    [][]byte
	Probes        []Probe
	Announcements []Announcement
	// These are for the log.
	Taken, Released []netip.Addr
	Lost            []Loss
	// Next is when the next step is due, if nothing happens before.
	Next time.Time
}

// New returns an Election with no VIP.
func New(self Self) *Election {
	return &Election{
		self:      self,
		claims:    map[netip.Addr]claim{},
		settledAt: map[netip.Addr]time.Time{},
		kept:      map[netip.Addr]bool{},
		standIns:  map[netip.Addr]model.MAC{},
		peers:     map[Member]*peer{},
		undecided: map[netip.Addr]struct{}{},
		sender:    sender{changed: true},
		announcer: newAnnouncer(),
		conflicts: conflicts{},
	}
}

// SetVIPs records all the VIPs of the link, and whether this node can serve each.
// It stops answering at once for those that it no longer can, and returns them.
func (e *Election) SetVIPs(served map[netip.Addr]bool) (released []netip.Addr) {
	for vip, old := range e.claims {
		able, listed := served[vip]
		if old == owning && !able {
			released = append(released, vip)
		}
		if !listed {
			e.setClaim(vip, unknown)
		}
	}
	for vip, able := range served {
		switch {
		case !able:
			e.setClaim(vip, unable)
		case e.claims[vip] < settling:
			e.setClaim(vip, settling)
		}
	}
	return released
}

func (e *Election) setClaim(vip netip.Addr, next claim) {
	if e.claims[vip] == next {
		return
	}
	e.claims[vip] = next
	e.undecided[vip] = struct{}{}
	e.sender.changed = true
	delete(e.settledAt, vip)
	e.announcer.cancel(vip)
	switch next {
	case unknown:
		delete(e.claims, vip)
		delete(e.kept, vip)
		delete(e.standIns, vip)
	case settling:
		e.settledAt[vip] = time.Time{}
	case owning:
		e.announcer.start(vip)
	case unable, standby:
	}
}

// Undecided reports whether a step is due for something that has just been recorded.
func (e *Election) Undecided() bool { return len(e.undecided) > 0 }

// Step does what is due.
func (e *Election) Step(now time.Time) Actions {
	actions := Actions{Next: now.Add(interval(e.self.Timers))}
	e.watchPeers(now, &actions)
	e.settle(now, &actions)
	e.decideAll(&actions)
	e.beat(now, &actions)
	e.announcer.step(now, &actions)
	e.expireConflicts(now)
	return actions
}

func (a *Actions) wakeBy(due time.Time) {
	if due.Before(a.Next) {
		a.Next = due
	}
}

func (e *Election) settle(now time.Time, actions *Actions) {
	for vip, due := range e.settledAt {
		switch {
		case due.IsZero():
		case now.Before(due):
			actions.wakeBy(due)
		default:
			e.setClaim(vip, standby)
		}
	}
}

func (e *Election) decideAll(actions *Actions) {
	waiting := e.lacksClaims()
	if e.waiting && !waiting {
		e.reconsider(maps.Keys(e.claims))
	}
	e.waiting = waiting
	if len(e.undecided) == 0 {
		return
	}
	for vip := range e.undecided {
		e.decide(vip, actions)
	}
	// Ranging over a map costs as much as it once held.
	e.undecided = map[netip.Addr]struct{}{}
}

func (e *Election) reconsider(vips iter.Seq[netip.Addr]) {
	for vip := range vips {
		e.undecided[vip] = struct{}{}
	}
}

// Answer returns the address with which to answer a neighbour that asks for a VIP, if this member is to answer.
func (e *Election) Answer(vip netip.Addr) (model.MAC, bool) {
	if e.claims[vip] == owning {
		return e.self.MAC, true
	}
	mac, standsIn := e.standIns[vip]
	return mac, standsIn
}

// Owner says who owns a VIP, if it is one of this link's. It leaves the link's name out.
func (e *Election) Owner(vip netip.Addr) (model.Layer2Owner, bool) {
	switch e.claims[vip] {
	case unknown:
		return model.Layer2Owner{}, false
	case owning:
		return model.Layer2Owner{Node: e.self.Node, Here: true}, true
	default:
	}
	others := e.rivalsFor(vip)
	if others.owner == nil {
		return model.Layer2Owner{}, true
	}
	return model.Layer2Owner{Node: others.owner.Node, Silent: others.owner.condition == silent}, true
}

// Counts says how the link stands. It leaves the link's name out.
func (e *Election) Counts() model.Layer2Segment {
	counts := model.Layer2Segment{VIPs: len(e.claims)}
	for _, claimed := range e.claims {
		if claimed == owning {
			counts.Owned++
		}
	}
	for _, p := range e.peers {
		if p.condition == heard {
			counts.Members++
		}
	}
	return counts
}
