package bgp

import (
	"context"
	"net/netip"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"github.com/fairlead-lb/fairlead/internal/model"
)

const (
	retryAfter = 5 * time.Second
	// sendTime lets GoBGP write what is queued, which it gives no sign of.
	sendTime = 50 * time.Millisecond
	// bfdPatience is how long BFD may stay down beside a session that is up.
	bfdPatience = 10 * time.Second
	// These bound the wait for a router that does not read.
	hangUpTimeout = time.Second
	leaveTimeout  = 5 * time.Second
)

// ending is why a session ends.
type ending uint8

const (
	removed    ending = iota // the peer is no longer wanted
	restarting               // another agent will take our place
	leaving                  // none will
)

// session keeps one router up to date.
type session struct {
	speaker  *Speaker
	log      *zap.Logger
	wake     chan struct{}
	end      chan ending
	observer atomic.Pointer[observer]
	probe    probe

	// Guarded by the speaker's lock.
	peer            model.Peer
	urgent, changed pending

	server        *server // nil after a failure
	probeReported bool
	restarted     bool // the router may still hold the routes of an earlier agent
}

// newSession needs the speaker's lock.
func newSession(speaker *Speaker, router netip.Addr) *session {
	s := &session{
		speaker: speaker, log: speaker.Log.With(zap.Stringer("router", router)),
		wake: make(chan struct{}, 1), end: make(chan ending, 1),
		urgent: pending{}, changed: pending{}, restarted: speaker.restarted,
	}
	s.probe.port, s.probe.log, s.probe.failed = &speaker.bfd, s.log, make(chan struct{}, 1)
	return s
}

// setPeer needs the speaker's lock.
func (s *session) setPeer(peer model.Peer) {
	if !peer.Equal(s.peer.Export) {
		s.queueAll()
	}
	s.peer = peer
	signal(s.wake)
}

func (s *session) wanted() model.Peer {
	s.speaker.mu.Lock()
	defer s.speaker.mu.Unlock()
	return s.peer
}

func (s *session) run(ctx context.Context) {
	retry := time.NewTicker(retryAfter)
	defer retry.Stop()
	for {
		select {
		case how := <-s.end:
			s.finish(ctx, how)
			return
		case <-s.probe.failed:
			s.stopServer() // so that the next session does not wait for this one's hold timer
		case <-s.wake:
		case <-retry.C:
		}
		peer := s.wanted()
		if err := s.sync(ctx, peer.Session); err != nil {
			// A router without a session has none of our routes, which is better than one that we failed to withdraw.
			s.log.Error("The BGP server failed; starting it again", zap.Error(err))
			s.stopServer()
			time.Sleep(time.Second)
		}
		if err := s.probe.sync(ctx, peer); err != nil {
			s.raise(err.Error() + "; stop the other BFD program on the node, or turn BFD off for this peer")
		}
		s.checkProbe()
	}
}

// checkProbe tells of BFD that does not come up, since the operator counts on it.
func (s *session) checkProbe() {
	status := s.status()
	silent := status.Up && time.Since(status.Since) > bfdPatience && s.probe.downFor() > bfdPatience
	if silent && !s.probeReported {
		s.raise("BGP is up but BFD is not, so only the hold timer would notice a failure; " +
			"turn BFD on at the router, and let UDP port 3784 through")
	}
	s.probeReported = silent
}

func (s *session) sync(ctx context.Context, want model.Session) (err error) {
	if s.server != nil && s.server.session == want {
		return s.flush(ctx, s.server)
	}
	if s.server != nil {
		s.log.Info("Starting a new BGP session, as its settings have changed")
	}
	s.stopServer()
	s.observer.Store(newObserver(want, s.log, s.raise))
	if s.server, err = startServer(ctx, want, s.observer.Load()); err != nil {
		return err
	}
	s.speaker.mu.Lock()
	s.queueAll()
	s.speaker.mu.Unlock()
	// The routes first, so that End-of-RIB follows all of them.
	if err := s.flush(ctx, s.server); err != nil {
		return err
	}
	return s.server.connect(ctx, s.restarted)
}

func (s *session) stopServer() {
	if s.server == nil {
		return
	}
	if up, _, _ := s.observer.Load().state(); up {
		s.restarted = false
	}
	s.server.stop()
	s.server = nil
	s.observer.Store(nil)
}

func (s *session) finish(ctx context.Context, how ending) {
	if observer := s.observer.Load(); observer != nil {
		observer.ending.Store(true)
	}
	switch {
	case s.server == nil:
	case how == restarting && s.server.session.RestartTime > 0:
		// Some routers take AdminDown for a failure unless the restart has begun, so that comes first.
		_ = s.flush(ctx, s.server) // a last withdrawal should not have to wait for the next agent
		time.Sleep(sendTime)
		hangUp(s.server.session.Address)
		_ = s.awaitDown(hangUpTimeout) // the exit ends the connection anyway
	case how == leaving:
		s.leave(ctx)
		s.stopServer()
	default:
		s.log.Info("Ending the BGP session")
		s.stopServer()
	}
	s.probe.stop()
}

func (s *session) leave(ctx context.Context) {
	err := s.server.leave(ctx)
	if err == nil {
		err = s.awaitDown(leaveTimeout)
	}
	if err != nil {
		s.log.Warn("The router may not have heard the withdrawals", zap.Error(err))
	}
}

func (s *session) awaitDown(timeout time.Duration) error {
	observer, deadline := s.observer.Load(), time.After(timeout)
	for up, _, _ := observer.state(); up; up, _, _ = observer.state() {
		select {
		case <-deadline:
			return context.DeadlineExceeded
		case <-observer.down:
		}
	}
	return nil
}

func (s *session) raise(why string) {
	peer := s.wanted()
	s.log.Warn("A BGP peer has a problem", zap.String("problem", why))
	s.speaker.Events.Raise(model.Problem{Object: peer.Origin, Issue: model.Issuef(model.SessionFailed,
		"node %s, router %s: %s", s.speaker.Node, peer.Address.Addr(), why)})
}

func (s *session) status() model.SessionStatus {
	status := model.SessionStatus{Peer: s.wanted(), BFDState: s.probe.state()}
	if observer := s.observer.Load(); observer != nil {
		status.Up, status.Since, status.LastError = observer.state()
	}
	return status
}
