package bgp

import (
	"context"
	"math"
	"net/netip"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"github.com/fairlead-lb/fairlead/internal/model"
)

const (
	// maxExportBatch is how many routes are sent before a stop, a BFD failure or new settings are looked for.
	maxExportBatch = 256
	retryInterval  = 5 * time.Second
	// failurePause keeps a stream of route changes from restarting a failing server for each one.
	failurePause = time.Second
	// sendTime lets GoBGP write what is queued, which it gives no sign of.
	sendTime = 50 * time.Millisecond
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

// session keeps one router up to date.
type session struct {
	speaker  *Speaker
	log      *zap.Logger
	wake     chan struct{}
	stop     chan stopReason
	observer atomic.Pointer[observer] // nil without a server
	bfd      *bfdMonitor

	// Guarded by the speaker's lock.
	peer               model.Peer
	serviceWithdrawals vipQueue
	nodeWithdrawals    vipQueue
	advertisements     vipQueue

	// These belong to the session's goroutine.
	server    *server      // nil after a failure
	exported  model.Export // what the server's routes, or those in fullTable, are made with
	fullTable []netip.Addr // the VIPs that a new server, or a new Export, has yet to be applied to
	restarted bool         // the router may still hold the routes of an earlier agent
}

// newSession needs the speaker's lock.
func newSession(speaker *Speaker, router netip.Addr) *session {
	log := speaker.options.Log.With(zap.Stringer("router", router))
	return &session{
		speaker:   speaker,
		log:       log,
		wake:      make(chan struct{}, 1),
		stop:      make(chan stopReason, 1),
		bfd:       newBFDMonitor(&speaker.bfdPort, log),
		restarted: speaker.restarted,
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
			s.stopServer() // so that the next session does not wait for this one's hold timer
		case <-s.wake:
		case <-retry.C:
		}
		peer := s.wantedPeer()
		if err := s.syncServer(ctx, peer); err != nil {
			// A router without a session has none of our routes, which is better than one that we failed to withdraw.
			s.stopServer()
			s.log.Error("The BGP server failed; starting it again", zap.Error(err))
			time.Sleep(failurePause)
		}
		s.bfd.sync(ctx, peer)
	}
}

// syncServer takes the server one batch nearer to what is wanted, and wakes the session if there is more.
func (s *session) syncServer(ctx context.Context, peer model.Peer) error {
	switch {
	case s.server == nil || s.server.session != peer.Session:
		if err := s.replaceServer(ctx, peer.Session); err != nil {
			return err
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
	case !s.server.dialling:
		// Only now, so that End-of-RIB follows all of the routes.
		return s.server.connect(ctx, s.restarted)
	}
	return nil
}

func (s *session) replaceServer(ctx context.Context, settings model.Session) (err error) {
	if s.server != nil {
		s.log.Info("Starting a new BGP session, as its settings have changed")
	}
	s.stopServer()
	observer := newObserver(settings, s.log)
	s.observer.Store(observer)
	s.server, err = startServer(ctx, settings, observer)
	return err
}

func (s *session) stopServer() {
	if s.server == nil {
		return
	}
	if s.state().up {
		s.restarted = false
	}
	s.server.stop()
	s.server = nil
	s.observer.Store(nil)
}

func (s *session) finish(ctx context.Context, reason stopReason) {
	if observer := s.observer.Load(); observer != nil {
		observer.stopping.Store(true)
	}
	switch {
	case s.server == nil:
	case reason == agentRestarting && s.server.session.RestartTime > 0:
		s.beginGracefulRestart(ctx)
	case reason == agentLeaving:
		s.leave(ctx)
		s.stopServer()
	default:
		s.log.Info("Ending the BGP session")
		s.stopServer()
	}
	// Last, since some routers take AdminDown for a failure unless the restart has begun.
	s.bfd.stop()
}

func (s *session) beginGracefulRestart(ctx context.Context) {
	if s.server.dialling {
		// A last withdrawal should not have to wait for the next agent.
		peer := model.Peer{Session: s.server.session, Export: s.exported}
		_, _ = s.export(ctx, peer, s.server, math.MaxInt)
	}
	time.Sleep(sendTime)
	hangUp(s.server.session.Address)
	_ = s.awaitDown(hangUpTimeout) // the exit ends the connection anyway
}

func (s *session) leave(ctx context.Context) {
	if !s.server.dialling {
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

func (s *session) awaitDown(timeout time.Duration) error {
	observer := s.observer.Load()
	deadline := time.After(timeout)
	for observer.state().up {
		select {
		case <-deadline:
			return context.DeadlineExceeded
		case <-observer.down:
		}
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
	return model.SessionStatus{
		Peer:      s.wantedPeer(),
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
	for _, why := range []string{state.problem, explainBFD(state, s.bfd.status())} {
		if why != "" {
			issues = append(issues, model.Issuef(model.SessionFailed,
				"node %s, router %s: %s", s.speaker.options.Node, peer.Address.Addr(), why))
		}
	}
	return peer.Origin.Problems(issues...)
}
