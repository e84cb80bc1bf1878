package bgp

import (
	"context"
	"slices"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/fairlead-lb/fairlead/internal/bfd"
)

// Handover is a speaker's sessions, on their way to the next agent. The routers notice nothing of it.
type Handover struct {
	Sessions []*PassedSession
	BFD      bfd.Handover
}

// Hold keeps a speaker that is not running yet from dialling until Resume. It gets its routes ready meanwhile.
func (s *Speaker) Hold() { s.held.Store(true) }

// Held reports whether the sessions are another agent's, or on their way to one.
func (s *Speaker) Held() bool { return s.held.Load() }

// Loaded reports whether every session could send its whole table at once.
func (s *Speaker) Loaded() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, peer := range s.peers {
		session := s.sessions[peer.Address.Addr()]
		if session == nil || !session.loaded.Load() {
			return false
		}
	}
	return true
}

// Refused reports whether there are peers, and with each of them an OPEN was refused or not answered.
func (s *Speaker) Refused() bool {
	sessions := s.sortedSessions()
	return len(sessions) > 0 && !slices.ContainsFunc(sessions, func(s *session) bool { return !s.state().refused })
}

// Pass stops the sessions between two messages, gives them to send, and closes this process's copies of their
// sockets. BFD goes on sending until send returns. The speaker is then held.
func (s *Speaker) Pass(ctx context.Context, send func(Handover) error) error {
	err := context.Canceled
	s.onRun(ctx, func(ctx context.Context) {
		s.passedProblems.Store(new(s.Problems()))
		s.held.Store(true)
		patience := s.passPatience()
		var mu sync.Mutex
		var handover Handover
		s.inEachSession(func(session *session) {
			passed := session.pass(ctx, patience)
			mu.Lock()
			defer mu.Unlock()
			if passed != nil {
				handover.Sessions = append(handover.Sessions, passed)
			}
		})
		// Only now, since BFD notices no failure once it is passed, and a slow router may have taken seconds.
		s.inEachSession(func(session *session) {
			mu.Lock()
			defer mu.Unlock()
			if session.bfd.session != nil {
				handover.BFD.Sessions = append(handover.BFD.Sessions, session.bfd.session.Pass())
			}
		})
		handover.BFD.Listeners = s.bfdPort.Pass()

		err = send(handover)
		s.inEachSession(func(session *session) { session.bfd.stop() })
		handover.Close()
	})
	return err
}

// passPatience is how long a router that does not read is waited for. The others hear nothing meanwhile,
// and their last KEEPALIVE may be a third of the hold time old already.
func (s *Speaker) passPatience() time.Duration {
	patience := leaveTimeout
	for _, session := range s.sortedSessions() {
		state := session.state()
		holdTime := state.open.negotiatedHoldTime(session.wantedPeer().HoldTime)
		if state.up && holdTime > 0 {
			patience = min(patience, holdTime/3)
		}
	}
	return patience
}

// Close closes this process's copies of the sockets, and says nothing to the routers.
func (h Handover) Close() {
	for _, session := range h.Sessions {
		_ = session.Conn.Close()
	}
	for _, session := range h.BFD.Sessions {
		_ = session.Sender.Close()
	}
	for _, listener := range h.BFD.Listeners {
		_ = listener.Close()
	}
}

// Resume ends the hold. It goes on with the sessions that fit the peers, ends the rest, and dials what is missing.
func (s *Speaker) Resume(ctx context.Context, handover Handover) {
	resumed := s.onRun(ctx, func(ctx context.Context) {
		s.passedProblems.Store(nil)
		monitored := s.bfdPort.Resume(handover.BFD)
		s.inEachSession(func(session *session) {
			if inherited := monitored[session.router]; inherited != nil {
				session.bfd.resume(ctx, inherited)
			}
			for _, passed := range handover.Sessions {
				if passed.router() == session.router {
					session.inherited = passed
				}
			}
		})
		s.held.Store(false)
		for _, session := range s.sessions {
			signal(session.wake)
		}

		for _, passed := range handover.Sessions {
			if s.sessions[passed.router()] == nil {
				s.options.Log.Info("Ending the BGP session", zap.Stringer("router", passed.router()))
				passed.end(peerIsRemoved)
			}
		}
		ended, end := context.WithCancel(ctx)
		end()
		for router, inherited := range monitored {
			if s.sessions[router] == nil {
				inherited.Run(ended, func(bfd.Change) {}) // which says AdminDown
			}
		}
	})
	if !resumed {
		handover.Close()
	}
}

// onRun has Run's goroutine, which alone adds and removes sessions, do some work. It reports whether it did.
func (s *Speaker) onRun(ctx context.Context, work func(context.Context)) bool {
	done := make(chan struct{})
	select {
	case s.work <- func(ctx context.Context) {
		defer close(done)
		work(ctx)
	}:
		<-done
		return true
	case <-ctx.Done():
		return false
	}
}

// inEachSession has each session's own goroutine do some work, and waits for all.
func (s *Speaker) inEachSession(work func(*session)) {
	var working sync.WaitGroup
	for _, session := range s.sessions {
		working.Add(1)
		session.work <- func() {
			defer working.Done()
			work(session)
		}
	}
	working.Wait()
}

// pass stops the connector, and returns its session if that is up and has sent all that was queued.
func (s *session) pass(ctx context.Context, patience time.Duration) *PassedSession {
	if s.connector == nil {
		passed := s.inherited // nil, unless it came so recently that it is not resumed yet
		s.inherited = nil
		return passed
	}
	connector := s.connector
	connector.passing.Store(true)
	connector.observer.stopping.Store(true)
	if s.state().up {
		err := s.server.beginGracefulRestart(ctx)
		if err == nil {
			err = s.awaitDown(patience)
		}
		if err != nil {
			connector.passing.Store(false)
			s.log.Warn("The BGP session cannot be passed on, so the next agent dials anew", zap.Error(err))
		}
	}
	if s.server.session.RestartTime > 0 {
		connector.stop(errGracefulRestart)
	} else {
		connector.stop(agentIsRestarting)
	}
	s.connector = nil
	s.observer.Store(newObserver(s.server.session, s.log, s.wake))
	if connector.passed != nil {
		for prefix := range s.server.sent {
			connector.passed.addRoute(prefix)
		}
	}
	return connector.passed
}
