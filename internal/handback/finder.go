package handback

import (
	"errors"
	"maps"
	"net/netip"
	"slices"
	"time"

	"golang.org/x/time/rate"

	"github.com/fairlead-lb/fairlead/internal/linux/nfqueue"
	"github.com/fairlead-lb/fairlead/internal/members"
	"github.com/fairlead-lb/fairlead/internal/model"
)

const (
	// maxAskRate bounds what a node sends, in asks a second, whatever comes in.
	maxAskRate = 2000
	askBurst   = 500

	// The backlog is what every node can be asked in a second, within these limits.
	minBacklog = 64
	maxBacklog = 1024
	// maxBacklogAge shortens it on a slow machine.
	maxBacklogAge = 100 * time.Millisecond
	// maxHeld is how many packets are kept from their verdicts. The kernel searches through them for each other one.
	maxHeld = 256

	// headStart is how long the likely owners have to themselves.
	headStart        = 25 * time.Millisecond
	maxLikelyOwners  = 8
	maxLearnedOwners = 4
)

// finder is the half that asks: it takes the strays, finds their owners and pins them. It belongs to one goroutine.
type finder struct {
	queue       verdicts
	connections connectionTable
	pins        pinTable
	requester   requester
	directory   *Directory
	counts      *counters
	hasKey      func() bool

	peers  []*peer // the first has the next turn
	byName map[string]*peer
	asks   *rate.Limiter

	strays    backlog
	held      int
	sightings sightings
	orphans   orphans
	// learned has, for each VIP, the nodes that have lately owned its strays, the latest first.
	learned map[netip.Addr][]*peer
	likely  map[netip.Addr][]*peer // a cache, for one second

	watched   map[model.Connection]*watchedPin
	nextRound time.Time
	rounds    int
	pinErr    error // why the last pins could not be written or read
}

// setPeers takes the other nodes. One whose addresses have changed starts afresh.
func (f *finder) setPeers(nodes map[string]model.PerFamily[netip.Addr]) {
	byName := map[string]*peer{}
	for name, addrs := range nodes {
		byName[name] = f.byName[name]
		if byName[name] == nil || byName[name].addrs != addrs {
			byName[name] = &peer{name: name, addrs: addrs}
		}
	}
	f.byName = byName
	f.peers = slices.Collect(maps.Values(byName))
	f.learned = nil
	f.likely = nil
}

// notice takes a packet of [model.StrayQueue]. One that is accepted goes on as it would without hand-back.
func (f *finder) notice(queued nfqueue.Packet, now time.Time) {
	p, understood := parsePacket(queued)
	if !understood || !f.hasKey() || p.tooBig && !f.isAboutService(p) {
		f.queue.Accept(queued.ID)
		return
	}
	if s := f.strays.unsettled[p.connection]; s != nil {
		f.hold(s, p)
		return
	}
	if f.followsPin(p) {
		return
	}
	if !p.tooBig && f.orphans.take(p.connection) {
		f.queue.Accept(p.ID)
		return
	}
	if !f.admits(p.connection, now) {
		f.counts.refusedForLoad.Add(1)
		f.queue.Drop(p.ID)
		return
	}
	// Conntrack also calls a segment invalid that is far outside the window of a connection that it has.
	state, err := f.connections.State(p.connection)
	if err == nil && state == model.Open {
		f.queue.Accept(p.ID)
		return
	}
	f.begin(p, now)
}

// followsPin decides on a packet whose connection has a pin: an ICMP error, or a segment that was queued before it.
func (f *finder) followsPin(p packet) bool {
	if f.watched[p.connection] == nil {
		return false
	}
	pin, held, _ := f.pins.Match(model.Away, p.connection) // without it, a search does no harm
	if held {
		f.sendOn(p, pin)
	}
	return held
}

// sendOn drops a segment, since it is past the rule of the pins. TCP sends it again.
func (f *finder) sendOn(p packet, pin model.Pin) {
	if p.tooBig {
		f.queue.Replace(p.addressedTo(pin.Owner))
	} else {
		f.queue.Drop(p.ID)
	}
}

func (f *finder) isAboutService(p packet) bool {
	return p.dest == p.connection.Frontend.Addr() && f.directory.isRouted(p.dest)
}

// admits keeps the backlog short, so that a stray which comes a second time does not wait long behind a flood.
func (f *finder) admits(c model.Connection, now time.Time) bool {
	limit := min(max(maxAskRate*maxPerAsk/max(len(f.peers), 1), minBacklog), maxBacklog)
	switch waiting := len(f.strays.unsettled); {
	case len(f.strays.strays) >= maxBacklogSpan:
		return false
	case waiting < minBacklog, waiting < limit && now.Sub(f.strays.oldest().askAllAt) < maxBacklogAge:
		return true
	default:
		return f.sightings.seenBefore(c) && waiting < limit*repeatFactor
	}
}

func (f *finder) begin(p packet, now time.Time) {
	s := &stray{connection: p.connection, askAllAt: now}
	for _, owner := range f.likelyOwners(p.connection.Frontend.Addr()) {
		if !owner.silentFor(patience, now) {
			owner.likely = append(owner.likely, s)
			s.askAllAt = now.Add(headStart)
		}
	}
	f.strays.add(s)
	f.counts.strays.Add(1)
	f.hold(s, p)
}

// hold keeps one segment of a stray, and one ICMP error. TCP sends again what is dropped.
func (f *finder) hold(s *stray, p packet) {
	sameKind := func(other packet) bool { return other.tooBig == p.tooBig }
	if f.held == maxHeld || slices.ContainsFunc(s.held, sameKind) {
		f.queue.Drop(p.ID)
		return
	}
	s.held = append(s.held, p)
	f.held++
}

func (f *finder) likelyOwners(vip netip.Addr) []*peer {
	owners, cached := f.likely[vip]
	if cached {
		return owners
	}
	owners = slices.Clone(f.learned[vip])
	for _, name := range f.directory.likelyOwners(vip) {
		p := f.byName[name]
		if p != nil && len(owners) < maxLikelyOwners && !slices.Contains(owners, p) {
			owners = append(owners, p)
		}
	}
	if f.likely == nil {
		f.likely = map[netip.Addr][]*peer{}
	}
	f.likely[vip] = owners
	return owners
}

func (f *finder) learn(vip netip.Addr, owner *peer) {
	if slices.Contains(f.learned[vip], owner) {
		return
	}
	if f.learned == nil {
		f.learned = map[netip.Addr][]*peer{}
	}
	owners := slices.Insert(f.learned[vip], 0, owner)
	f.learned[vip] = owners[:min(len(owners), maxLearnedOwners)]
	delete(f.likely, vip)
}

// step resets the orphans, and sends the asks that are due. It reports whether anything waits for time to pass.
func (f *finder) step(now time.Time) (busy bool) {
	f.resetOrphans(now)
	for _, p := range f.peers {
		if len(p.likely) > 0 && !f.sendDue(p, now) {
			return true
		}
	}
	for i, p := range f.peers {
		if !f.sendDue(p, now) {
			f.peers = slices.Concat(f.peers[i:], f.peers[:i])
			return true
		}
		busy = busy || p.pending != nil && !p.silentFor(patience, now)
	}
	return busy || f.strays.oldest() != nil
}

// sendDue reports false if the limit on asks has held one back.
func (f *finder) sendDue(p *peer, now time.Time) bool {
	if f.asks.TokensAt(now) < 1 {
		return false // before it is composed, so that the ask has all that comes meanwhile
	}
	a := p.due(&f.strays, now)
	if a != nil && f.asks.AllowN(now, 1) {
		f.requester.Request(p.noteSent(len(f.strays.unsettled) > 0, now), a.id, a.marshal())
		f.counts.asksSent.Add(1)
	}
	return true
}

// resetOrphans gives up on the strays that every node has disowned, or has been silent about for too long.
func (f *finder) resetOrphans(now time.Time) {
	if f.strays.oldest() == nil {
		return
	}
	answered := f.strays.end()
	var silent []*peer
	for _, p := range f.peers {
		if p.silentFor(patience, now) {
			silent = append(silent, p)
		} else {
			answered = min(answered, p.next)
		}
	}
	for s := f.strays.oldest(); s != nil && f.strays.first < answered; s = f.strays.oldest() {
		if len(silent) > 0 && now.Sub(s.askAllAt) < briefPatience {
			return
		}
		for _, p := range silent {
			p.unheard = true
		}
		f.counts.orphans.Add(1)
		f.reset(s)
	}
}

// reset lets a stray's segment go on to the guard, now or when the next one comes.
func (f *finder) reset(s *stray) {
	if !slices.ContainsFunc(s.held, func(p packet) bool { return !p.tooBig }) {
		f.orphans.add(s.connection)
	}
	for _, p := range f.settle(s) {
		f.queue.Accept(p.ID)
	}
}

// settle returns the packets that were held, for their verdicts.
func (f *finder) settle(s *stray) []packet {
	held := s.held
	s.held = nil
	f.held -= len(held)
	f.strays.settle(s)
	return held
}

// receive takes an answer. One to no pending ask is a copy, or has come too late.
func (f *finder) receive(reply members.Reply, now time.Time) {
	at := slices.IndexFunc(f.peers, func(p *peer) bool { return p.pending != nil && p.pending.id == reply.ID })
	if at < 0 {
		return
	}
	p := f.peers[at]
	asked := p.pending
	answers, err := parseAnswers(reply.Payload, len(asked.connections))
	if err != nil {
		return
	}
	p.noteAnswered()

	var found []*watchedPin
	var ended []model.Pin
	for i, c := range asked.connections {
		s := f.strays.unsettled[c]
		switch {
		case s != nil && answers[i].result == pinned:
			found = append(found, newWatchedPin(c, p, answers[i], now))
		case s != nil && answers[i].result == unpinnable:
			f.counts.unpinnable.Add(1)
			f.reset(s)
		}
		pin := f.watched[c]
		if pin != nil && pin.owner == p && pin.checking && !f.stillWorks(pin, answers[i], now) {
			ended = append(ended, pin.Pin)
		}
	}
	f.unpin(ended)
	f.pin(found)
}

// pin settles the strays whose owner is found.
func (f *finder) pin(found []*watchedPin) {
	if len(found) == 0 {
		return
	}
	var pins []model.Pin
	for _, pin := range found {
		pins = append(pins, pin.Pin)
	}
	f.pinErr = f.pins.Add(pins...)
	for _, pin := range found {
		s := f.strays.unsettled[pin.Connection]
		switch {
		case f.pinErr == nil:
			f.handBack(s, pin)
		case errors.Is(f.pinErr, model.ErrNoRoomForPins):
			f.counts.unpinnable.Add(1)
			f.reset(s)
		default: // the next segment tries again
			for _, p := range f.settle(s) {
				f.queue.Drop(p.ID)
			}
		}
	}
}

func (f *finder) handBack(s *stray, pin *watchedPin) {
	f.learn(pin.Frontend.Addr(), pin.owner)
	f.watch(pin)
	f.counts.handedBack.Add(1)
	for _, p := range f.settle(s) {
		f.sendOn(p, pin.Pin)
	}
}
