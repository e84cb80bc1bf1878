package bgp

import (
	"context"
	"errors"
	"math"
	"net/netip"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"github.com/fairlead-lb/fairlead/internal/model"
)

const (
	// maxExportBatch is how many routes are sent before a stop, a BFD failure or new settings are looked for.
	maxExportBatch = 32
	retryInterval  = 5 * time.Second
	// failurePause keeps a stream of route changes from restarting a failing server for each one.
	failurePause = time.Second
	// These bound the wait for a router that does not read.
	hangUpTimeout = time.Second
	leaveTimeout  = 5 * time.Second
)

// stopReason is why a session ends.
type stopReason uint8

const (
	peerRemoved     stopReason = iota
	agentRestarting            // another agent will take our place
	agentLeaving               // none will
)

// What the router is told when a session ends for a reason of our own.
var (
	settingsChanged = cease(configurationChange, "the session's settings have changed")
	peerIsRemoved   = cease(peerDeconfigured, "the peer is removed")
	// A reset, since a router may hold off a neighbour that says it is shut down or de-configured (RFC 4486).
	agentIsRestarting = cease(administrativeReset, "the agent is restarting")
)

// session keeps one router up to date.
type session struct {
	speaker  *Speaker
	router   netip.Addr
	log      *zap.Logger
	wake     chan struct{}
	stop     chan stopReason
	work     chan func()
	loaded   atomic.Bool              // the server has had the whole table
	observer atomic.Pointer[observer] // nil without a server
	bfd      *bfdMonitor
	history  *sessionHistory
	others   *otherSpeakerCheck

	// Guarded by the speaker's lock.
	peer               model.Peer
	serviceWithdrawals prefixQueue
	nodeWithdrawals    prefixQueue
	advertisements     prefixQueue
	toWithdrawEarly    prefixQueue // the node's withdrawals again, until the relay has them

	// These belong to the session's goroutine.
	server    *server        // nil after a failure
	connector *connector     // nil until the server has all of the routes
	inherited *PassedSession // waits for the connector
	exported  model.Export   // what the server's routes, or those in fullTable, are made with
	fullTable []netip.Prefix // the routes that a new server, or a new Export, has yet to be applied to
}

// newSession needs the speaker's lock.
func newSession(speaker *Speaker, router netip.Addr) *session {
	log := speaker.options.Log.With(zap.Stringer("router", router))
	return &session{
		speaker: speaker,
		router:  router,
		log:     log,
		wake:    make(chan struct{}, 1),
		stop:    make(chan stopReason, 1),
		work:    make(chan func(), 1),
		bfd:     newBFDMonitor(&speaker.bfdPort, log),
		history: &sessionHistory{restarted: speaker.predecessor != model.NoPredecessor},
		others: &otherSpeakerCheck{
			yieldTo: speaker.options.YieldTo,
			list:    speaker.listSockets,
			sockets: &speaker.sockets,
			record:  &speaker.record,
			log:     log,
		},
	}
}

func (s *session) wantedPeer() model.Peer {
	s.speaker.mu.Lock()
	defer s.speaker.mu.Unlock()
	return s.peer
}

func (s *session) run(ctx context.Context) {
	retry := time.NewTicker(retryInterval)
	defer retry.Stop()
	for {
		select {
		case reason := <-s.stop:
			s.finish(ctx, reason)
			return
		case <-s.bfd.failed:
			if s.connector != nil { // so that the next session does not wait for this one's hold timer
				s.connector.reset(cease(bfdDown, "BFD finds the path to the router broken"))
			}
		case work := <-s.work:
			work()
		case <-s.wake:
		case <-retry.C:
		}
		peer := s.wantedPeer()
		if err := s.syncServer(ctx, peer); err != nil {
			// A router without a session has none of our routes, which is better than one that we failed to withdraw.
			s.stopServer(cease(administrativeReset, "the BGP server failed"))
			s.log.Error("The BGP server failed; starting it again", zap.Error(err))
			time.Sleep(failurePause)
		}
		s.syncBFD(ctx, peer)
	}
}

// syncBFD starts BFD only once the router is dialled: a session that is another speaker's may have its BFD too.
func (s *session) syncBFD(ctx context.Context, peer model.Peer) {
	state := s.state()
	switch {
	case s.speaker.held.Load():
	case state.dialling:
		s.bfd.sync(ctx, peer)
	case state.problem != "":
		s.bfd.stop()
	}
}

// syncServer takes the server one batch nearer to what is wanted, and wakes the session if there is more.
func (s *session) syncServer(ctx context.Context, peer model.Peer) error {
	losesBFD := s.state().up && s.losesBFD(peer)
	switch {
	case s.server == nil || s.server.session != peer.Session || losesBFD:
		if err := s.replaceServer(ctx, peer.Session); err != nil {
			return err
		}
		if losesBFD {
			s.bfd.stop()
		}
		s.queueFullTable(peer)
	case !peer.Equal(s.exported):
		s.queueFullTable(peer)
	}
	s.exported = peer.Export

	done, err := s.export(ctx, peer, s.server, maxExportBatch)
	switch {
	case err != nil:
		return err
	case !done:
		signal(s.wake)
	case s.connector == nil && !s.speaker.held.Load():
		s.connect(ctx, peer) // only now, so that End-of-RIB follows all of the routes
	}
	if done {
		s.loaded.Store(true)
	}
	return nil
}

// losesBFD reports whether BFD is up, and is to end. A router takes that for a failure, and may then keep the node
// out. So BFD ends between two sessions.
func (s *session) losesBFD(peer model.Peer) bool {
	return !peer.BFD.Enabled() && s.bfd.status().state == model.BFDUp
}

func (s *session) connect(ctx context.Context, peer model.Peer) {
	losesBFD := s.losesBFD(peer)
	inherited := s.inherited
	s.inherited = nil
	if inherited != nil && (losesBFD || !inherited.fits(s.server.session)) {
		s.log.Info("Starting a new BGP session, as its settings are not the previous agent's")
		inherited.endFor(s.server.session)
		inherited = nil
	}
	if losesBFD {
		s.bfd.stop()
	}
	s.connector = &connector{
		server:   s.server,
		observer: s.observer.Load(),
		others:   s.others,
		history:  s.history,
		peer:     s.wantedPeer,
	}
	s.connector.start(ctx, inherited)
}

// restartsGracefully reports whether a router takes the next session for the previous one's return, and so keeps
// the routes in between. It knows a session by its addresses alone, and drops at the next OPEN
// any family that is no longer offered (RFC 4724, section 4.2).
func restartsGracefully(previous, next model.Session) bool {
	if previous.RestartTime == 0 || next.RestartTime == 0 || next.Withheld != "" || previous.VRF != next.VRF {
		return false
	}
	previousSource, previousErr := sourceOf(previous)
	nextSource, nextErr := sourceOf(next)
	return previousErr == nil && nextErr == nil && previousSource == nextSource && previous.Address == next.Address
}

func (s *session) replaceServer(ctx context.Context, settings model.Session) (err error) {
	if s.server != nil {
		s.log.Info("Starting a new BGP session, as its settings have changed")
	}
	if state := s.state(); state.up && state.open.gracefulRestart && restartsGracefully(s.server.session, settings) {
		s.observer.Load().stopping.Store(true)
		s.beginGracefulRestart(ctx)
		s.stopServer(errGracefulRestart)
	} else {
		s.stopServer(settingsChanged)
	}
	s.observer.Store(newObserver(settings, s.log, s.wake))
	s.server, err = startServer(ctx, settings, s.log)
	return err
}

// stopServer ends any connection for that cause.
func (s *session) stopServer(cause error) {
	if s.connector != nil {
		s.connector.stop(cause)
		s.connector = nil
	}
	if s.server != nil {
		s.server.stop()
		s.server = nil
	}
	s.observer.Store(nil)
}

func (s *session) finish(ctx context.Context, reason stopReason) {
	if observer := s.observer.Load(); observer != nil {
		observer.stopping.Store(true)
	}
	if s.inherited != nil {
		s.inherited.end(agentIsRestarting)
	}
	switch {
	case s.connector == nil:
		s.stopServer(nil)
	case reason == agentRestarting && s.server.session.RestartTime > 0:
		s.beginGracefulRestart(ctx)
		s.stopServer(errGracefulRestart)
	case reason == agentRestarting:
		s.log.Info("Ending the BGP session")
		s.stopServer(agentIsRestarting)
	case reason == agentLeaving:
		s.leave(ctx)
		s.stopServer(cease(administrativeShutdown, leavingCommunication))
	default:
		s.log.Info("Ending the BGP session")
		s.stopServer(peerIsRemoved)
	}
	if reason == peerRemoved {
		s.speaker.record.remove(s.router) // another speaker may be given it now
	}
	// Last, since some routers take AdminDown for a failure unless the restart has begun.
	s.bfd.stop()
}

func (s *session) beginGracefulRestart(ctx context.Context) {
	if !s.state().up {
		return
	}
	s.server.backlog.end() // or the router's pace would outlast hangUpTimeout
	// A last withdrawal should not have to wait for the next agent.
	peer := model.Peer{Session: s.server.session, Export: s.exported}
	_, exportErr := s.export(ctx, peer, s.server, math.MaxInt)
	err := errors.Join(exportErr, s.server.beginGracefulRestart(ctx), s.awaitDown(hangUpTimeout))
	if err != nil {
		s.log.Warn("The router may not have heard the last changes", zap.Error(err))
	}
}

func (s *session) leave(ctx context.Context) {
	if !s.state().up {
		return
	}
	err := s.server.leave(ctx)
	if err == nil {
		err = s.awaitDown(leaveTimeout)
	}
	if err != nil {
		s.log.Warn("The router may not have heard the withdrawals", zap.Error(err))
	}
}

// awaitDown waits for the end of a session that is stopping.
func (s *session) awaitDown(timeout time.Duration) error {
	select {
	case <-s.connector.done:
	case <-time.After(timeout):
	}
	if s.state().up {
		return context.DeadlineExceeded
	}
	return nil
}

func (s *session) state() sessionState {
	if observer := s.observer.Load(); observer != nil {
		return observer.state()
	}
	return sessionState{}
}

func (s *session) status() model.SessionStatus {
	state := s.state()
	peer := s.wantedPeer()
	if state.up && peer.ASN == 0 {
		peer.ASN = state.open.asn
	}
	return model.SessionStatus{
		Peer:      peer,
		Declined:  declinedFamilies(peer, state),
		Up:        state.up,
		Since:     state.since,
		LastError: state.lastError,
		BFDState:  s.bfd.status().state,
	}
}

func (s *session) problems() []model.Problem {
	peer := s.wantedPeer()
	state := s.state()
	var issues []model.Issue
	for _, why := range []string{state.problem, state.warning, explainBFD(state, s.bfd.status())} {
		if why != "" {
			issues = append(issues, s.speaker.issue(peer, why))
		}
	}
	return peer.Origin.Problems(issues...)
}
