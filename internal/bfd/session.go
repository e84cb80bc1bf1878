// Package bfd is Bidirectional Forwarding Detection for one hop, in asynchronous
// mode (RFC 5880 and 5881). It has no echo function and no authentication.
package bfd

import (
	"context"
	"net"
	"time"

	"github.com/fairlead-lb/fairlead/internal/model"
)

// adminDownCount is how many times AdminDown is sent, in case one is lost.
const adminDownCount = 3

// Change is a new state of a session.
type Change struct {
	State model.BFDState
	// Failed is set when the session was Up, and the other side did not mean to take it down.
	Failed bool
}

// Session watches the path to one neighbour.
type Session struct {
	machine  *machine
	send     func([]byte)
	received chan packet
	retimed  chan model.BFDTimers
	passing  chan chan<- PassedSession
	release  func()

	// These are kept for a handover.
	path   Path
	sender *net.UDPConn
}

func newSession(m *machine, send func([]byte), release func()) *Session {
	return &Session{
		machine:  m,
		send:     send,
		received: make(chan packet, 16),
		retimed:  make(chan model.BFDTimers, 1),
		passing:  make(chan chan<- PassedSession),
		release:  release,
	}
}

// SetTimers changes the timers without disturbing the session. One goroutine may call it.
func (s *Session) SetTimers(timers model.BFDTimers) {
	select {
	case <-s.retimed:
	default:
	}
	s.retimed <- timers
}

func (s *Session) deliver(p packet) {
	select {
	case s.received <- p:
	default: // a flood
	}
}

// Run keeps the session until ctx ends. It then says AdminDown, which tells the
// neighbour that the path has not failed, and gives up its socket.
func (s *Session) Run(ctx context.Context, changed func(Change)) {
	defer s.release()
	m := s.machine
	transmit := time.NewTimer(0)
	silence := time.NewTimer(0)
	silence.Stop()
	if m.remote != unheardRemote { // it is resumed
		silence.Reset(m.detectionTime())
	}
	sent := time.Now()
	for {
		state := m.state
		interval := m.interval()
		due := false
		select {
		case <-ctx.Done():
			s.sendAdminDown()
			return
		case passed := <-s.passing:
			passed <- s.passed()
			s.repeat(ctx, transmit)
			return
		case timers := <-s.retimed:
			m.setTimers(timers)
		case p := <-s.received:
			m.receive(p)
			if p.poll {
				s.send(m.packet(true).marshal())
			}
			silence.Reset(m.detectionTime())
		case <-silence.C:
			// If it is this process that stalled, packets are waiting.
			if len(s.received) == 0 {
				m.expire()
			}
		case <-transmit.C:
			due = true
		}

		if m.state != state || due {
			if m.state != state || !m.quiet() {
				s.send(m.packet(false).marshal())
			}
			sent = time.Now()
			transmit.Reset(m.pause())
		} else if m.interval() != interval {
			transmit.Reset(m.pause() - time.Since(sent))
		}
		if m.state != state {
			failed := state == model.BFDUp && m.remote.state != model.BFDAdminDown
			changed(Change{State: m.state, Failed: failed})
		}
	}
}

func (s *Session) sendAdminDown() {
	s.machine.enter(model.BFDAdminDown, administrative)
	for range adminDownCount {
		s.send(s.machine.packet(false).marshal())
		time.Sleep(10 * time.Millisecond)
	}
}
