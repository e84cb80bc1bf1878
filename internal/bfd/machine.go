package bfd

import (
	"math/rand/v2"
	"time"

	"github.com/fairlead-lb/fairlead/internal/model"
)

// slowInterval is the fastest that a session may send while it is not Up.
const slowInterval = time.Second

// unheardRemote is what is assumed of the other side while it is silent (RFC 5880, 6.8.1).
var unheardRemote = packet{state: model.BFDDown, requiredRx: time.Microsecond}

// intervals are what we tell the other side.
type intervals struct{ desiredTx, requiredRx time.Duration }

// machine is the state of one session (RFC 5880, 6.8). It has no clock and no socket.
type machine struct {
	timers        model.BFDTimers
	discriminator uint32
	state         model.BFDState
	diagnostic    diagnostic
	remote        packet // the last one received

	// They differ while a poll sequence is under way.
	announced, agreed intervals
}

func newMachine(timers model.BFDTimers, discriminator uint32) *machine {
	m := &machine{timers: timers, discriminator: discriminator, state: model.BFDDown, remote: unheardRemote}
	m.announce()
	return m
}

func (m *machine) polling() bool { return m.announced != m.agreed }

// announce brings the intervals in line with the timers and the state. While
// Up that takes a poll sequence, and only one may be under way.
func (m *machine) announce() {
	switch {
	case m.state != model.BFDUp:
		m.announced = intervals{desiredTx: max(m.timers.Interval, slowInterval), requiredRx: m.timers.Interval}
		m.agreed = m.announced
	case !m.polling():
		m.announced = intervals{desiredTx: m.timers.Interval, requiredRx: m.timers.Interval}
	}
}

func (m *machine) setTimers(timers model.BFDTimers) {
	m.timers = timers
	m.announce()
}

func (m *machine) enter(state model.BFDState, why diagnostic) {
	m.state = state
	m.diagnostic = why
	m.announce()
}

func (m *machine) receive(p packet) {
	m.remote = p
	if p.final {
		m.agreed = m.announced
	} else {
		m.announce() // not on a Final, of which more may be on their way
	}
	switch {
	case m.state == model.BFDAdminDown:
	case p.state == model.BFDAdminDown && m.state != model.BFDDown, p.state == model.BFDDown && m.state == model.BFDUp:
		m.enter(model.BFDDown, neighbourDown)
	case p.state == model.BFDDown && m.state == model.BFDDown:
		m.enter(model.BFDInit, m.diagnostic)
	case p.state == model.BFDInit && m.state != model.BFDUp, p.state == model.BFDUp && m.state == model.BFDInit:
		m.enter(model.BFDUp, noDiagnostic)
	}
}

// expire is called when nothing has arrived for the detection time.
func (m *machine) expire() {
	m.remote = unheardRemote
	if m.state == model.BFDInit || m.state == model.BFDUp {
		m.enter(model.BFDDown, timeExpired)
	}
}

// packet returns the next packet to send, or the answer to a poll.
func (m *machine) packet(final bool) packet {
	return packet{
		diagnostic: m.diagnostic,
		state:      m.state,
		poll:       m.polling() && !final,
		final:      final,
		multiplier: m.timers.Multiplier,
		mine:       m.discriminator,
		yours:      m.remote.mine,
		desiredTx:  m.announced.desiredTx,
		requiredRx: m.announced.requiredRx,
	}
}

// detectionTime is how long silence may last. Until a poll is answered, the other side may still use the slower rate.
func (m *machine) detectionTime() time.Duration {
	return time.Duration(m.remote.multiplier) * max(m.announced.requiredRx, m.agreed.requiredRx, m.remote.desiredTx)
}

// interval is the time between packets before jitter.
// Until a poll is answered, the other side may still expect the faster rate.
func (m *machine) interval() time.Duration {
	return max(min(m.announced.desiredTx, m.agreed.desiredTx), m.remote.requiredRx)
}

// pause is the interval less a random part, so that nodes do not fall into step.
func (m *machine) pause() time.Duration {
	interval := m.interval()
	if m.timers.Multiplier == 1 {
		return interval*9/10 - rand.N(interval*15/100)
	}
	return interval - rand.N(interval/4)
}

// quiet reports whether the other side has asked for no periodic packets.
func (m *machine) quiet() bool {
	bothUp := m.state == model.BFDUp && m.remote.state == model.BFDUp
	return m.remote.requiredRx == 0 || (m.remote.demand && bothUp && !m.polling())
}
