package bgp

import (
	"errors"
	"math"
	"net/netip"
	"strings"
	"syscall"
	"testing"
	"time"

	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"

	"github.com/fairlead-lb/fairlead/e2e/lab/mockrouter"
	"github.com/fairlead-lb/fairlead/internal/bfd"
	"github.com/fairlead-lb/fairlead/internal/expect"
	"github.com/fairlead-lb/fairlead/internal/model"
	"github.com/fairlead-lb/fairlead/internal/timetest"
)

func observe(s *session) *observer {
	o := newObserver(s.peer.Session, s.log, s.wake)
	s.observer.Store(o)
	return o
}

func expectProblem(t *testing.T, speaker *Speaker, reason model.EventReason, text string) {
	t.Helper()
	got := speaker.Problems()
	if len(got) != 1 || got[0].Object.Name.Name != "tor" || got[0].Reason != reason ||
		!strings.Contains(got[0].Message, text) {
		t.Fatalf("got %+v, want %s on tor with %q", got, reason, text)
	}
}

func expectNoProblem(t *testing.T, speaker *Speaker) {
	t.Helper()
	if got := speaker.Problems(); len(got) > 0 {
		t.Fatalf("got %+v, want no problem", got)
	}
}

func TestLastingFailureStandsUntilTheSessionIsUp(t *testing.T) {
	timetest.Test(t, func(t *testing.T) {
		speaker, s := newTestSession(zap.NewNop())
		o := observe(s)
		for range 2 {
			o.onDialFailed(syscall.ECONNREFUSED)
			time.Sleep(failurePatience / 2)
			o.onDialFailed(syscall.ECONNREFUSED)
			expectNoProblem(t, speaker)
			time.Sleep(failurePatience / 2)
			o.onDialFailed(syscall.ECONNREFUSED)
			expectProblem(t, speaker, model.SessionFailed, "node node1, router 192.0.2.1: nothing listens on port 179")
			o.onUp(routerOpen{}, time.Now())
			expectNoProblem(t, speaker)
			o.onClosed(errRouterClosed)
		}
	})
}

func TestFlappingStandsUntilASessionLasts(t *testing.T) {
	timetest.Test(t, func(t *testing.T) {
		speaker, s := newTestSession(zap.NewNop())
		o := observe(s)
		o.onUp(routerOpen{}, time.Now())
		o.onClosed(errRouterClosed)
		o.onFlapping()
		o.onUp(routerOpen{}, time.Now())
		time.Sleep(steadyAfter - time.Second)
		expectProblem(t, speaker, model.SessionFailed, "keeps ending soon after it comes up (the router closed")
		time.Sleep(time.Second)
		expectNoProblem(t, speaker)
	})
}

func TestRouterThatEndsEverySessionIsAProblem(t *testing.T) {
	r := newRig(t, "127.0.0.1")
	for range maxQuickFlaps + 1 {
		conn := r.establishFully()
		expectNoProblem(t, r.speaker)
		r.must(conn.Close())
	}
	r.eventually("it is reported", func() bool { return len(r.speaker.Problems()) > 0 })
	expectProblem(t, r.speaker, model.SessionFailed, "keeps ending")
}

// The router answers our OPEN, and discards all that follows. By its messages alone, the session would be up.
func TestRouterThatAcknowledgesNoKeepaliveHasNoSession(t *testing.T) {
	r := newRig(t, "127.0.0.1")
	conn := r.accept()
	_, err := conn.Expect(mockrouter.TypeOpen)
	r.must(err)
	r.requireTTL(conn, math.MaxUint8)
	r.must(conn.Send(fullOpen().Message(), mockrouter.Keepalive()))
	r.eventually("it is reported", func() bool { return r.status().Up || len(r.speaker.Problems()) > 0 })
	expect.Equal(t, false, r.status().Up)
	expectProblem(t, r.speaker, model.SessionFailed, "both ends have TTL security")

	// A router that was merely slow keeps its connection.
	r.requireTTL(conn, 0)
	_, err = conn.Expect(mockrouter.TypeKeepalive)
	r.must(err)
	r.hears(conn, route4, route6, endOfRIB4, endOfRIB6)
	r.eventually("the session is up", func() bool { return r.status().Up })
	expectNoProblem(t, r.speaker)
}

func TestStalledConnectionEndsAfterTheHoldTime(t *testing.T) {
	for name, c := range map[string]struct {
		ours time.Duration
		open *mockrouter.Open
	}{
		"no OPEN":                        {ours: 3 * time.Second},
		"the router wants no hold time":  {ours: 3 * time.Second, open: &mockrouter.Open{ASN: routerASN}},
		"the router wants a shorter one": {ours: time.Hour, open: &mockrouter.Open{ASN: routerASN, HoldTime: 3}},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, "127.0.0.1")
			r.peer.HoldTime = c.ours
			conn := r.accept()
			_, err := conn.Expect(mockrouter.TypeOpen)
			r.must(err)
			r.requireTTL(conn, math.MaxUint8)
			if c.open != nil {
				r.must(conn.Send(c.open.Message(), mockrouter.Keepalive()))
			}
			r.accept()
			expectProblem(t, r.speaker, model.SessionFailed, "the session does not come up")
			expect.Equal(t, true, r.speaker.Refused())
		})
	}
}

func TestSilentBFDStandsUntilItIsUp(t *testing.T) {
	timetest.Test(t, func(t *testing.T) {
		speaker, s := newTestSession(zap.NewNop())
		o := observe(s)
		s.bfd.onChange(bfd.Change{State: model.BFDDown})
		time.Sleep(2 * bfdUpTimeout)
		expectNoProblem(t, speaker)

		o.onUp(routerOpen{}, time.Now())
		time.Sleep(bfdUpTimeout)
		expectNoProblem(t, speaker)
		time.Sleep(time.Second)
		expectProblem(t, speaker, model.SessionFailed, "BGP is up but BFD is not")
		s.bfd.onChange(bfd.Change{State: model.BFDUp})
		expectNoProblem(t, speaker)
	})
}

func TestBFDSocketThatCannotBeOpenedIsOneProblemUntilBFDIsOff(t *testing.T) {
	speaker, s := newTestSession(zap.NewNop())
	peer := s.peer
	peer.BFD = model.DefaultBFD
	peer.Source = netip.MustParseAddr("fe80::1") // no socket can bind it without a link
	peer.Address = netip.MustParseAddrPort("[::1]:179")
	s.bfd.sync(t.Context(), peer)
	expectProblem(t, speaker, model.SessionFailed, "open a BFD socket")
	first := speaker.Problems()[0]
	s.bfd.sync(t.Context(), peer)
	expectProblem(t, speaker, model.SessionFailed, first.Message)

	peer.BFD = model.BFDTimers{}
	s.bfd.sync(t.Context(), peer)
	expectNoProblem(t, speaker)
}

// stuckWriter is a log that nobody reads.
type stuckWriter struct{ entered, release chan struct{} }

func (w stuckWriter) Write(data []byte) (int, error) {
	signal(w.entered)
	<-w.release
	return len(data), nil
}

func TestNoMethodWaitsForTheLog(t *testing.T) {
	for name, write := range map[string]func(*session, *observer){
		"up": func(_ *session, o *observer) { o.onUp(routerOpen{}, time.Now()) },
		"down": func(_ *session, o *observer) {
			o.current.up = true
			o.onClosed(errRouterClosed)
		},
	} {
		t.Run(name, func(t *testing.T) {
			writer := stuckWriter{entered: make(chan struct{}, 1), release: make(chan struct{})}
			defer close(writer.release)
			encoder := zapcore.NewJSONEncoder(zap.NewProductionEncoderConfig())
			speaker, s := newTestSession(zap.New(zapcore.NewCore(encoder, zapcore.AddSync(writer), zap.InfoLevel)))
			go write(s, observe(s))
			<-writer.entered

			returned := make(chan struct{})
			go func() {
				defer close(returned)
				speaker.SetPredecessor(model.EarlierAgent)
				speaker.SetPeers(nil)
				speaker.SetUnnumberedLinks(nil)
				speaker.Advertise(nthVIP(0), model.Offer{})
				speaker.Withdraw(nthVIP(0), model.NoEndpoints)
				speaker.Status()
				speaker.Problems()
			}()
			select {
			case <-returned:
			case <-time.After(10 * time.Second):
				t.Error("a method waits for the log")
			}
		})
	}
}

func TestRouterAdvertisementsArePacedAndTheirProblemStands(t *testing.T) {
	timetest.Test(t, func(t *testing.T) {
		speaker, s := newTestSession(zap.NewNop())
		// Each attempt takes the next result.
		results := []error{errors.New("the link is down"), errNoRawSocket, errNoRawSocket, nil, nil}
		attempts := make(chan time.Time, 100)
		speaker.advertiser.send = func(string) error {
			attempts <- time.Now()
			result := results[0]
			results = append(results[1:], nil)
			return result
		}
		go speaker.advertiser.run(t.Context())
		start := time.Now()
		expectAttemptAt := func(want time.Duration) {
			t.Helper()
			if got := (<-attempts).Sub(start); got != want {
				t.Fatalf("an attempt came at %s, want %s", got, want)
			}
			time.Sleep(time.Millisecond) // for its result to be recorded
		}

		speaker.SetUnnumberedLinks([]model.UnnumberedLink{{Name: "eth1", Origin: s.peer.Origin}})
		expectAttemptAt(0)
		expectNoProblem(t, speaker)
		for _, at := range []time.Duration{time.Second, 2 * time.Second} {
			expectAttemptAt(at)
			expectProblem(t, speaker, model.InvalidPeer, "give the agent the capability NET_RAW")
		}
		expectAttemptAt(3 * time.Second)
		expectNoProblem(t, speaker)
		expectAttemptAt(3*time.Second + routerAdvertInterval)

		speaker.SetUnnumberedLinks(nil)
		time.Sleep(time.Minute)
		if len(attempts) > 0 {
			t.Error("it goes on without a link")
		}
	})
}
