package handback

import (
	"net/netip"
	"slices"
	"time"

	"github.com/fairlead-lb/fairlead/internal/members"
	"github.com/fairlead-lb/fairlead/internal/model"
)

const (
	// patience is how long a node's silence holds up the strays. Its agent may be restarting.
	patience = 5 * time.Second
	// briefPatience is for a node that has been silent for longer. It may have just come back.
	briefPatience = 250 * time.Millisecond

	firstResendDelay = 100 * time.Millisecond
	maxResendDelay   = 500 * time.Millisecond
	triesPerFamily   = 3
	// pingInterval is how often a silent node is tried while there is nothing to ask it.
	pingInterval = 5 * time.Second

	// checksAmongStrays is their share of an ask while strays wait. Those are urgent, but may never end.
	checksAmongStrays = 3
)

// peer is another node, and what it has yet to be asked. It has one ask at a time, so none is ever overrun.
type peer struct {
	name  string
	addrs model.PerFamily[netip.Addr]

	likely []*stray           // those that it is asked ahead of the others
	next   uint64             // it has answered for the backlog's strays before this one
	checks []model.Connection // those pinned to it that are due to be checked

	// family is that in which it is asked. It stays for as long as answers come.
	family  model.Family
	pending *pendingAsk
	// waitingSince is when the first ask was sent that it has not answered, or zero.
	waitingSince time.Time
	// unheard says that a stray was reset for want of its answer, and that it has not answered since.
	unheard bool
	// undeliveredAt is when it was last found not to get the segments that were handed back, or zero.
	undeliveredAt model.PerFamily[time.Time]
}

// pendingAsk is one that is sent until it is answered.
type pendingAsk struct {
	ask
	id   members.ID
	next uint64 // the peer's, once this is answered
	// These count the connections at the front that are from the peer's likely, and those after them from its checks.
	likely, checks int

	sent        int
	resendAt    time.Time
	resendDelay time.Duration
}

// silentFor reports whether the peer has left an ask unanswered for so long.
func (p *peer) silentFor(d time.Duration, now time.Time) bool {
	return !p.waitingSince.IsZero() && now.Sub(p.waitingSince) >= d
}

// due returns the ask that should be sent now, if there is one.
func (p *peer) due(strays *backlog, now time.Time) *pendingAsk {
	silent := p.silentFor(patience, now)
	if p.pending != nil && silent && p.isOvertaken(strays, now) {
		p.pending = nil
	}
	if p.pending == nil {
		p.pending = p.compose(strays, now)
	}
	if p.pending == nil && silent {
		p.pending = &pendingAsk{ask: ask{owner: p.addrs}, id: members.NewID(), next: p.next}
	}
	if p.pending == nil || now.Before(p.pending.resendAt) {
		return nil
	}
	return p.pending
}

// isOvertaken reports whether a stray waits for the peer's answer, and the pending ask is only about earlier ones.
func (p *peer) isOvertaken(strays *backlog, now time.Time) bool {
	oldest := strays.oldest()
	return oldest != nil && !now.Before(oldest.askAllAt) && p.pending.next <= strays.first &&
		!slices.Contains(p.pending.connections, oldest.connection)
}

// compose returns nil if there is nothing to ask. What it takes stays in the queues until it is answered.
func (p *peer) compose(strays *backlog, now time.Time) *pendingAsk {
	p.next = max(p.next, strays.first)
	p.dropSettled(strays)
	hasStrays := p.next < strays.end() && !now.Before(strays.at(p.next).askAllAt)
	if len(p.likely) == 0 && len(p.checks) == 0 && !hasStrays {
		return nil
	}

	a := &pendingAsk{ask: ask{owner: p.addrs}, id: members.NewID(), next: p.next}
	for _, s := range p.likely {
		if a.room() == 0 {
			break
		}
		a.likely++
		a.addStray(s)
	}
	a.checks = min(len(p.checks), a.room())
	if hasStrays {
		a.checks = min(a.checks, checksAmongStrays)
	}
	for _, c := range p.checks[:a.checks] {
		a.add(c)
	}
	for a.room() > 0 && a.next < strays.end() && !now.Before(strays.at(a.next).askAllAt) {
		a.addStray(strays.at(a.next))
		a.next++
	}
	return a
}

// dropSettled passes over the strays at the front of the queues that need no answer any more.
func (p *peer) dropSettled(strays *backlog) {
	for len(p.likely) > 0 && p.likely[0].settled {
		p.likely = p.likely[1:]
	}
	if len(p.likely) == 0 {
		p.likely = nil
	}
	for p.next < strays.end() && strays.at(p.next).settled {
		p.next++
	}
}

func (a *pendingAsk) room() int { return maxPerAsk - len(a.connections) }

func (a *pendingAsk) addStray(s *stray) {
	if !s.settled {
		a.add(s.connection)
	}
}

// add takes each connection once, though it may be in all three queues.
func (a *pendingAsk) add(c model.Connection) {
	if !slices.Contains(a.connections, c) {
		a.connections = append(a.connections, c)
	}
}

// noteSent sets the time of the next try, and returns the address for this one.
func (p *peer) noteSent(straysWait bool, now time.Time) members.Member {
	a := p.pending
	silent := p.silentFor(patience, now)
	switch {
	case !silent:
		a.resendDelay = min(max(2*a.resendDelay, firstResendDelay), maxResendDelay)
	case straysWait:
		a.resendDelay = briefPatience / 3
	default:
		a.resendDelay = pingInterval
	}
	a.resendAt = now.Add(a.resendDelay)
	if p.waitingSince.IsZero() {
		p.waitingSince = now
	}

	// This node may lack a family, or a firewall admit only one.
	other := model.IPv4 + model.IPv6 - p.family
	triedEnough := silent || a.sent > 0 && a.sent%triesPerFamily == 0
	if p.addrs[other].IsValid() && (triedEnough || !p.addrs[p.family].IsValid()) {
		p.family = other
	}
	a.sent++
	return members.Member{Name: p.name, Addr: p.addrs[p.family]}
}

// noteAnswered takes what the pending ask had out of the queues.
func (p *peer) noteAnswered() {
	a := p.pending
	p.likely = p.likely[a.likely:]
	p.checks = p.checks[a.checks:]
	p.next = a.next
	p.pending = nil
	p.waitingSince = time.Time{}
	p.unheard = false
}
