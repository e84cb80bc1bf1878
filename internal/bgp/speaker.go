// Package bgp advertises host routes to routers. It is the only importer of GoBGP.
//
// It only dials out, and accepts no route. Each peer has a GoBGP server and a
// goroutine of its own, so a slow router holds up neither another nor the caller.
package bgp

import (
	"context"
	"maps"
	"net/netip"
	"slices"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/fairlead-lb/fairlead/internal/bfd"
	"github.com/fairlead-lb/fairlead/internal/model"
)

// Events is told why a session fails. It does not block.
type Events interface{ Raise(model.Problem) }

// Options are what a Speaker needs of the process around it.
type Options struct {
	Node   string
	Log    *zap.Logger
	Events Events
	// Leaving is asked once, when the speaker stops. True means that no agent will take its place.
	Leaving func() bool
}

// Speaker is handed the wanted peers and routes, and finds the difference.
// Its methods return at once, and are safe for concurrent use.
type Speaker struct {
	Options
	wake chan struct{}
	bfd  bfd.Port

	// mu also guards the parts of the sessions that are marked so.
	mu        sync.Mutex
	peers     []model.Peer
	routes    map[netip.Addr]model.Attributes
	sessions  map[netip.Addr]*session
	restarted bool
	suspended bool
}

// NewSpeaker returns a Speaker, which opens no session until it is run.
func NewSpeaker(options Options) *Speaker {
	return &Speaker{
		Options: options, wake: make(chan struct{}, 1),
		routes: map[netip.Addr]model.Attributes{}, sessions: map[netip.Addr]*session{},
	}
}

// SetRestarted records that the kernel went on forwarding while no agent ran.
func (s *Speaker) SetRestarted() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.restarted = true
}

// SetPeers sets the sessions to keep, one for each address. Each starts with
// the routes set so far, and then End-of-RIB. Those that are unchanged are not disturbed.
func (s *Speaker) SetPeers(peers []model.Peer) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.peers = peers
	signal(s.wake)
}

// Advertise sends a VIP to every peer that carries it, or changes its attributes.
func (s *Speaker) Advertise(vip netip.Addr, attributes model.Attributes) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if old, ok := s.routes[vip]; ok && old.Equal(attributes) {
		return
	}
	s.routes[vip] = attributes
	for _, session := range s.sessions {
		session.queue(session.changed, vip)
	}
}

// Withdraw takes a VIP back. It goes ahead of any advertisement that waits.
func (s *Speaker) Withdraw(vip netip.Addr) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.routes, vip)
	for _, session := range s.sessions {
		session.queue(session.urgent, vip)
	}
}

// Suspend withdraws every route, or with false sends them again.
func (s *Speaker) Suspend(suspended bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.suspended = suspended
	for _, session := range s.sessions {
		session.queueAll()
	}
}

// Run keeps the sessions until ctx ends.
func (s *Speaker) Run(ctx context.Context) error {
	var running sync.WaitGroup
	for {
		select {
		case <-ctx.Done():
			s.endAll()
			awaitEnd(&running)
			return nil
		case <-s.wake:
			s.reconcile(context.WithoutCancel(ctx), &running)
		}
	}
}

// awaitEnd gives up on a session whose router does not read, which can hold GoBGP for the whole hold time.
func awaitEnd(running *sync.WaitGroup) {
	ended := make(chan struct{})
	go func() {
		running.Wait()
		close(ended)
	}()
	select {
	case <-ended:
	case <-time.After(2 * leaveTimeout):
	}
}

func (s *Speaker) endAll() {
	how := restarting
	if len(s.Status()) > 0 && s.Leaving() {
		how = leaving
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, session := range s.sessions {
		session.end <- how
	}
}

func (s *Speaker) reconcile(ctx context.Context, running *sync.WaitGroup) {
	s.mu.Lock()
	defer s.mu.Unlock()
	unwanted := maps.Clone(s.sessions)
	for _, peer := range s.peers {
		router := peer.Address.Addr()
		delete(unwanted, router)
		if s.sessions[router] == nil {
			session := newSession(s, router)
			s.sessions[router] = session
			running.Go(func() { session.run(ctx) })
		}
		s.sessions[router].setPeer(peer)
	}
	for router, session := range unwanted {
		session.end <- removed
		delete(s.sessions, router)
	}
}

// SessionStatus returns the sessions in the order of their addresses.
func (s *Speaker) Status() []model.SessionStatus {
	s.mu.Lock()
	sessions := slices.Collect(maps.Values(s.sessions))
	s.mu.Unlock()
	var all []model.SessionStatus
	for _, session := range sessions {
		all = append(all, session.status())
	}
	slices.SortFunc(all, func(a, b model.SessionStatus) int { return a.Address.Compare(b.Address) })
	return all
}

func signal(wake chan<- struct{}) {
	select {
	case wake <- struct{}{}:
	default:
	}
}
