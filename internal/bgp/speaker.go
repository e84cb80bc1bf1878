// Package bgp advertises host routes and aggregates to routers. It is the only importer of GoBGP.
//
// It only dials out, and accepts no route. Each peer has a GoBGP server and a
// goroutine of its own, so a slow router holds up neither another nor the caller.
// The sockets are ours: GoBGP reaches its router through a relay, and parses nothing that the router sends.
package bgp

import (
	"context"
	"maps"
	"net/netip"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"github.com/fairlead-lb/fairlead/internal/bfd"
	"github.com/fairlead-lb/fairlead/internal/linux/sockets"
	"github.com/fairlead-lb/fairlead/internal/model"
)

// maxRoutesPerLock is how many routes are listed before others may have the lock.
const maxRoutesPerLock = 512

// Options are what a Speaker needs of the process around it.
type Options struct {
	Node string
	Log  *zap.Logger
	// Leaving is asked once, when the speaker stops. True means that no agent will take its place.
	Leaving func() bool
	// YieldTo is what of another BGP speaker on the node keeps a router from being dialled.
	YieldTo model.YieldTo
	// RecordFile tells the next agent which sessions were ours.
	RecordFile string
}

// Speaker is handed the wanted peers and routes, and finds the difference. Its methods are safe for
// concurrent use. But for Run, Pass and Resume,
// none waits for GoBGP, a socket or the log, and none looks at every route.
type Speaker struct {
	options      Options
	peersChanged chan struct{}
	bfdPort      bfd.Port
	advertiser   *routerAdvertiser
	listSockets  func(ports ...uint16) ([]sockets.TCP, error)
	sockets      ownSockets
	record       sessionRecord
	work         chan func(context.Context) // for Run's goroutine
	held         atomic.Bool                // the sessions are another agent's
	// passedProblems are those that the sessions had when they were passed on, which has not ended them.
	passedProblems atomic.Pointer[[]model.Problem]

	// mu also guards the parts of the sessions that are marked so. It is never held across I/O.
	mu          sync.Mutex
	peers       []model.Peer
	routes      map[netip.Prefix]model.Offer
	routeCounts model.PerFamily[int]
	sessions    map[netip.Addr]*session
	predecessor model.Predecessor
}

// NewSpeaker returns a Speaker, which sends nothing until it is run.
func NewSpeaker(options Options) *Speaker {
	return &Speaker{
		options:      options,
		peersChanged: make(chan struct{}, 1),
		advertiser:   newRouterAdvertiser(options.Node, sendRouterAdvertisement),
		listSockets:  sockets.WithPort,
		record:       sessionRecord{path: options.RecordFile, log: options.Log},
		work:         make(chan func(context.Context)),
		routes:       map[netip.Prefix]model.Offer{},
		sessions:     map[netip.Addr]*session{},
	}
}

// SetPredecessor records whose entries the kernel went on forwarding by while no agent ran.
func (s *Speaker) SetPredecessor(predecessor model.Predecessor) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.predecessor = predecessor
}

// SetPeers sets the sessions to keep, one for each address. Each starts with
// the routes set so far, and then End-of-RIB. Those that are unchanged are not disturbed.
func (s *Speaker) SetPeers(peers []model.Peer) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.peers = peers
	signal(s.peersChanged)
}

// SetUnnumberedLinks sets the links on which to send router advertisements. It opens no session.
func (s *Speaker) SetUnnumberedLinks(links []model.UnnumberedLink) { s.advertiser.setLinks(links) }

// Advertise sends a route to every peer that carries it, and takes it from the others.
func (s *Speaker) Advertise(prefix netip.Prefix, offer model.Offer) {
	s.mu.Lock()
	defer s.mu.Unlock()
	old, known := s.routes[prefix]
	if known && old.Equal(offer) {
		return
	}
	if !known {
		s.routeCounts[model.FamilyOf(prefix.Addr())]++
	}
	s.routes[prefix] = offer
	for _, session := range s.sessions {
		session.advertisements.push(prefix)
		signal(session.wake)
	}
}

// Withdraw takes a route back. It goes ahead of any advertisement that waits,
// and one for a Service's own reason goes ahead of the many that a node's fault causes, even from among them.
func (s *Speaker) Withdraw(prefix netip.Prefix, reason model.RouteReason) {
	s.mu.Lock()
	defer s.mu.Unlock()
	removed := s.remove(prefix)
	for _, session := range s.sessions {
		switch {
		case removed && reason.OfNode():
			session.nodeWithdrawals.push(prefix)
			session.toWithdrawEarly.push(prefix)
		case removed, session.nodeWithdrawals.has(prefix) && !reason.OfNode():
			session.serviceWithdrawals.push(prefix)
		default:
			continue
		}
		signal(session.wake)
	}
}

// Supersede takes a route back behind the advertisements that wait, since they may be what takes its place.
func (s *Speaker) Supersede(prefix netip.Prefix) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.remove(prefix) {
		return
	}
	for _, session := range s.sessions {
		session.advertisements.push(prefix)
		signal(session.wake)
	}
}

// remove needs the lock, and reports whether there was such a route.
func (s *Speaker) remove(prefix netip.Prefix) bool {
	if _, ok := s.routes[prefix]; !ok {
		return false
	}
	delete(s.routes, prefix)
	s.routeCounts[model.FamilyOf(prefix.Addr())]--
	return true
}

// Status returns the sessions in the order of their addresses.
func (s *Speaker) Status() []model.SessionStatus {
	var all []model.SessionStatus
	for _, session := range s.sortedSessions() {
		all = append(all, session.status())
	}
	return all
}

// Problems returns what stands in the way of the sessions now, in a steady order.
// One goes when its session, or BFD, comes up, or when its peer is changed or removed.
func (s *Speaker) Problems() []model.Problem {
	passed := s.passedProblems.Load()
	if passed != nil {
		return slices.Clone(*passed)
	}
	problems := s.advertiser.problems()
	for _, session := range s.sortedSessions() {
		problems = append(problems, session.problems()...)
	}
	return append(problems, s.declinedProblems()...)
}

func (s *Speaker) issue(peer model.Peer, why string) model.Issue {
	return model.Issuef(model.SessionFailed, "node %s, router %s: %s", s.options.Node, peer.Address.Addr(), why)
}

// Run keeps the sessions until ctx ends.
func (s *Speaker) Run(ctx context.Context) error {
	var running sync.WaitGroup
	running.Go(func() { s.advertiser.run(ctx) })
	openRecord := sync.OnceFunc(func() { s.record.open(s.followsAgent()) })
	reconcile := func() {
		openRecord()
		s.reconcile(context.WithoutCancel(ctx), &running)
	}
	for {
		select {
		case <-ctx.Done():
			s.stopSessions()
			awaitStopped(&running)
			return nil
		case <-s.peersChanged:
			reconcile()
		case work := <-s.work:
			if len(s.peersChanged) > 0 {
				reconcile()
			}
			work(context.WithoutCancel(ctx))
		}
	}
}

func (s *Speaker) followsAgent() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.predecessor == model.EarlierAgent
}

func (s *Speaker) reconcile(ctx context.Context, running *sync.WaitGroup) {
	s.mu.Lock()
	defer s.mu.Unlock()
	unwanted := maps.Clone(s.sessions)
	for _, peer := range s.peers {
		router := peer.Address.Addr()
		delete(unwanted, router)
		session := s.sessions[router]
		if session == nil {
			session = newSession(s, router)
			s.sessions[router] = session
			running.Go(func() { session.run(ctx) })
		}
		session.peer = peer
		signal(session.wake)
	}
	for router, session := range unwanted {
		session.stop <- peerRemoved
		delete(s.sessions, router)
	}
}

func (s *Speaker) stopSessions() {
	sessions := s.sortedSessions()
	reason := agentRestarting
	if len(sessions) > 0 && !s.held.Load() && s.options.Leaving() {
		reason = agentLeaving
	}
	for _, session := range sessions {
		session.stop <- reason
	}
}

// awaitStopped gives up on a session that is stuck, so that the agent exits all the same.
func awaitStopped(running *sync.WaitGroup) {
	stopped := make(chan struct{})
	go func() {
		running.Wait()
		close(stopped)
	}()
	select {
	case <-stopped:
	case <-time.After(2 * leaveTimeout):
	}
}

func (s *Speaker) sortedSessions() []*session {
	s.mu.Lock()
	defer s.mu.Unlock()
	var sessions []*session
	for _, router := range slices.SortedFunc(maps.Keys(s.sessions), netip.Addr.Compare) {
		sessions = append(sessions, s.sessions[router])
	}
	return sessions
}

func (s *Speaker) route(prefix netip.Prefix) (offer model.Offer, advertised bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	offer, advertised = s.routes[prefix]
	return offer, advertised
}

// listPrefixes gives up the lock as it goes, so that a withdrawal does not wait for the whole list.
// It may miss a route that is advertised meanwhile, but that one is in every session's queue.
func (s *Speaker) listPrefixes() []netip.Prefix {
	var chunks [][]netip.Prefix
	var chunk []netip.Prefix
	s.mu.Lock()
	for prefix := range s.routes {
		chunk = append(chunk, prefix)
		if len(chunk) == maxRoutesPerLock {
			s.mu.Unlock()
			chunks = append(chunks, chunk)
			chunk = make([]netip.Prefix, 0, maxRoutesPerLock)
			runtime.Gosched()
			s.mu.Lock()
		}
	}
	s.mu.Unlock()
	return slices.Concat(append(chunks, chunk)...)
}

func signal(wake chan<- struct{}) {
	select {
	case wake <- struct{}{}:
	default:
	}
}
