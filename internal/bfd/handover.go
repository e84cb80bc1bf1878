package bfd

import (
	"context"
	"net"
	"net/netip"
	"time"

	"github.com/fairlead-lb/fairlead/internal/model"
)

// Handover is a port's sockets and sessions, on their way to the next agent.
type Handover struct {
	Listeners []*net.UDPConn
	Sessions  []PassedSession
}

// PassedSession is all that another process needs to go on with a session. Later releases read its JSON.
type PassedSession struct {
	Sender *net.UDPConn `json:"-"`

	Neighbour netip.Addr    `json:"neighbour"`
	Source    netip.Addr    `json:"source"`
	VRF       string        `json:"vrf,omitempty"`
	Interval  time.Duration `json:"interval"`
	// Ours is the control packet that we would send next, and Theirs the last one received, as on the wire.
	Ours   []byte `json:"ours"`
	Theirs []byte `json:"theirs"`
	// These differ from the intervals in Ours while a poll sequence is under way.
	AgreedTx time.Duration `json:"agreedTx"`
	AgreedRx time.Duration `json:"agreedRx"`
}

// Pass stops the port's reading, and gives up its listeners to the caller, who must close them.
func (p *Port) Pass() []*net.UDPConn {
	p.mu.Lock()
	defer p.mu.Unlock()
	var listeners []*net.UDPConn
	for _, listener := range p.listeners {
		_ = listener.SetReadDeadline(time.Now()) // it fails only on a socket that is closed
		listeners = append(listeners, listener)
	}
	p.listeners = nil
	return listeners
}

// Pass returns the state of a session that runs. From then on it repeats its last packet, so that the neighbour
// hears no pause while the next agent starts, and when its Run ends it says nothing.
func (s *Session) Pass() PassedSession {
	state := make(chan PassedSession)
	s.passing <- state
	return <-state
}

func (s *Session) passed() PassedSession {
	m := s.machine
	return PassedSession{
		Sender:    s.sender,
		Neighbour: s.path.Neighbour,
		Source:    s.path.Source,
		VRF:       s.path.VRF,
		Interval:  m.timers.Interval,
		Ours:      m.packet(false).marshal(),
		Theirs:    m.remote.marshal(),
		AgreedTx:  m.agreed.desiredTx,
		AgreedRx:  m.agreed.requiredRx,
	}
}

func (s *Session) repeat(ctx context.Context, transmit *time.Timer) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-transmit.C:
		}
		if !s.machine.quiet() {
			s.send(s.machine.packet(false).marshal())
		}
		transmit.Reset(s.machine.pause())
	}
}

// Resume takes over an earlier agent's sockets, and returns its sessions by neighbour. The caller must run each.
func (p *Port) Resume(handover Handover) map[netip.Addr]*Session {
	p.mu.Lock()
	defer p.mu.Unlock()
	sessions := map[netip.Addr]*Session{}
	for _, passed := range handover.Sessions {
		m, err := resumeMachine(passed)
		if err != nil {
			_ = passed.Sender.Close() // a new session takes its place
			continue
		}
		path := Path{Neighbour: passed.Neighbour, Source: passed.Source, VRF: passed.VRF}
		sessions[passed.Neighbour] = p.add(path, passed.Sender, m)
	}
	for _, listener := range handover.Listeners {
		heard, err := scopeOf(listener)
		if err != nil || !p.hasSessionIn(heard.vrf) || p.listeners[heard] != nil {
			_ = listener.Close()
			continue
		}
		p.addListener(heard, listener)
	}
	return sessions
}

func resumeMachine(passed PassedSession) (*machine, error) {
	ours, err := parse(passed.Ours)
	if err != nil {
		return nil, err
	}
	theirs, err := parse(passed.Theirs)
	if err != nil {
		theirs = unheardRemote // which is no valid packet
	}
	return &machine{
		timers:        model.BFDTimers{Interval: passed.Interval, Multiplier: ours.multiplier},
		discriminator: ours.mine,
		state:         ours.state,
		diagnostic:    ours.diagnostic,
		remote:        theirs,
		announced:     intervals{desiredTx: ours.desiredTx, requiredRx: ours.requiredRx},
		agreed:        intervals{desiredTx: passed.AgreedTx, requiredRx: passed.AgreedRx},
	}, nil
}

// Settings returns what a session that is not running yet was opened with, and its state.
func (s *Session) Settings() (path Path, timers model.BFDTimers, state model.BFDState) {
	return s.path, s.machine.timers, s.machine.state
}
