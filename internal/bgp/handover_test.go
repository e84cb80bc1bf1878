package bgp

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"strings"
	"testing"
	"time"

	"go.uber.org/zap"

	"github.com/fairlead-lb/fairlead/e2e/lab/mockrouter"
	"github.com/fairlead-lb/fairlead/internal/expect"
	"github.com/fairlead-lb/fairlead/internal/model"
)

// successor returns a second speaker for the same router, which is held and has no route.
func (r *rig) successor() *rig {
	next := &rig{T: r.T, peer: r.peer, listener: r.listener}
	next.speaker = NewSpeaker(Options{Node: "node1", Log: zap.NewNop(), Leaving: func() bool { return false }})
	next.speaker.Hold()
	return next
}

// passTo moves the sessions as between two processes: as JSON, and a copy of each socket.
// Each preparation is made on the successor's sessions while they are held.
func (r *rig) passTo(next *rig, preparations ...func(*session)) {
	r.Helper()
	next.start()
	r.eventually("the successor has its routes", next.speaker.Loaded)
	for _, prepare := range preparations {
		next.inEachSession(prepare)
	}
	r.must(r.speaker.Pass(r.Context(), func(sent Handover) error {
		text, err := json.Marshal(sent.Sessions)
		r.must(err)
		var received Handover
		r.must(json.Unmarshal(text, &received.Sessions))
		for i, session := range sent.Sessions {
			file, err := session.Conn.File()
			r.must(err)
			conn, err := net.FileConn(file)
			r.must(errors.Join(err, file.Close()))
			received.Sessions[i].Conn = conn.(*net.TCPConn)
		}
		next.speaker.Resume(r.Context(), received)
		return nil
	}))
}

func (r *rig) inEachSession(work func(*session)) {
	r.speaker.onRun(r.Context(), func(context.Context) { r.speaker.inEachSession(work) })
}

func (r *rig) isClosedOnQuietly(conn *mockrouter.Conn) {
	r.Helper()
	m, err := conn.Expect(mockrouter.TypeNotification)
	if !errors.Is(err, io.EOF) {
		r.Fatalf("got %v, %v; want the connection's end", m, err)
	}
	r.must(conn.Close())
}

func TestSessionGoesOnInTheNextSpeaker(t *testing.T) {
	first := newRig(t, "127.0.0.1")
	conn := first.establishFully()
	since := first.status().Since

	second := first.successor()
	added := netip.MustParsePrefix("203.0.113.2/32")
	second.speaker.Advertise(added, model.Offer{})
	second.speaker.Advertise(vip6, model.Offer{})
	first.passTo(second)
	first.stop()
	second.hears(conn, "203.0.113.2/32 via 127.0.0.1", route6, "203.0.113.1/32 withdrawn")
	second.eventually("the session is up", func() bool { return second.status().Up })
	expect.Equal(t, true, second.status().Since.Equal(since))

	// Nothing else was withdrawn, or it would come first.
	second.speaker.Advertise(vip4, model.Offer{})
	second.hears(conn, route4)

	third := second.successor()
	third.speaker.Advertise(vip4, model.Offer{})
	third.speaker.Advertise(added, model.Offer{})
	second.passTo(third)
	third.hears(conn, route4, "203.0.113.2/32 via 127.0.0.1", "2001:db8:f::1/128 withdrawn")
	third.speaker.Withdraw(added, model.NoEndpoints)
	third.hears(conn, "203.0.113.2/32 withdrawn")
}

func TestManyRoutesThatTheNextSpeakerLacksAreWithdrawn(t *testing.T) {
	first := newRig(t, "127.0.0.1")
	advertised := []string{route4, route6, endOfRIB4, endOfRIB6}
	withdrawn := []string{"203.0.113.1/32 withdrawn", "2001:db8:f::1/128 withdrawn"}
	vip := vip6.Addr()
	for range 3 * maxPrefixesPerWithdrawal {
		vip = vip.Next()
		first.speaker.Advertise(model.HostPrefix(vip), model.Offer{})
		advertised = append(advertised, fmt.Sprint(vip, "/128 via 2001:db8::11"))
		withdrawn = append(withdrawn, fmt.Sprint(vip, "/128 withdrawn"))
	}
	conn, _ := first.establish(fullOpen(), advertised...)
	first.passTo(first.successor())
	first.hears(conn, withdrawn...)
}

func TestHalfReadMessageIsFinishedByTheNextSpeaker(t *testing.T) {
	first := newRig(t, "127.0.0.1")
	conn := first.establishFully()
	// The answer to the first shows that the speaker has read the start of the second, which is in its segment.
	refresh := mockrouter.Refresh(mockrouter.IPv4)
	first.must(conn.Send(append(mockrouter.Refresh(mockrouter.IPv6), refresh[:10]...)))
	first.hears(conn, route6)

	second := first.successor()
	second.speaker.Advertise(vip4, model.Offer{})
	second.speaker.Advertise(vip6, model.Offer{})
	first.passTo(second)
	second.hears(conn, route4, route6)
	second.must(conn.Send(refresh[10:]))
	second.hears(conn, route4)
}

func TestPassedSessionWithOtherSettingsIsDialledAnew(t *testing.T) {
	t.Run("with graceful restart", func(t *testing.T) {
		first := newRig(t, "127.0.0.1")
		conn := first.establishFully()
		second := first.successor()
		second.peer.HoldTime = time.Minute
		first.passTo(second)
		second.isClosedOnQuietly(conn)
		second.establish(fullOpen(), endOfRIB4, endOfRIB6)
	})
	t.Run("without", func(t *testing.T) {
		first := newRig(t, "127.0.0.1")
		conn := first.establishFully()
		second := first.successor()
		second.peer.RestartTime = 0
		first.passTo(second)
		second.isToldOf(conn, "6/6")
		second.establish(fullOpen())
	})
}

func TestSessionEndsBeforeItsBFDDoes(t *testing.T) {
	// Real BFD needs its fixed port, so this is only the state of one that the peer no longer asks for.
	up := bfdStatus{state: model.BFDUp}
	t.Run("at an edit", func(t *testing.T) {
		r := newRig(t, "127.0.0.1")
		r.peer.RestartTime = 0
		r.start()
		conn, _ := r.establish(fullOpen(), route4, route6)
		r.eventually("the session is up", func() bool { return r.status().Up })
		r.inEachSession(func(s *session) { s.bfd.setStatus(up) })
		r.isToldOf(conn, "6/6")
		r.establish(fullOpen(), route4, route6)
	})
	t.Run("at a handover", func(t *testing.T) {
		first := newRig(t, "127.0.0.1")
		conn := first.establishFully()
		second := first.successor()
		first.passTo(second, func(s *session) { s.bfd.setStatus(up) })
		second.isClosedOnQuietly(conn)
		second.establish(fullOpen(), endOfRIB4, endOfRIB6)
	})
}

func TestPassedSettingsTellPasswordsApartAndShowNone(t *testing.T) {
	session := dualStackPeer(netip.MustParseAddrPort("192.0.2.1:179")).Session
	session.Password = model.NewPassword("open-sesame")
	passed := newPassedSession(nil, session, sessionState{})
	text, err := json.Marshal(passed)
	if err != nil || strings.Contains(string(text), "sesame") {
		t.Errorf("got %s, %v", text, err)
	}
	expect.Equal(t, true, passed.fits(session))
	session.Password = model.NewPassword("another")
	expect.Equal(t, false, passed.fits(session))
}

func TestPassingTheSessionsOnEndsNoProblem(t *testing.T) {
	r := newRig(t, "127.0.0.1")
	r.must(r.accept().Send(mockrouter.New(mockrouter.TypeNotification, 2, 2)))
	r.eventually("there is a problem", func() bool { return len(r.speaker.Problems()) > 0 })
	r.must(r.speaker.Pass(t.Context(), func(Handover) error { return nil }))
	expectProblem(t, r.speaker, model.SessionFailed, "AS")
	r.speaker.Resume(t.Context(), Handover{})
	expectNoProblem(t, r.speaker)
}

func TestSpeakerDialsAgainOnlyOnceItIsResumed(t *testing.T) {
	r := newRig(t, "127.0.0.1")
	conn := r.establishFully()
	r.must(r.speaker.Pass(t.Context(), func(Handover) error { return nil }))
	r.isClosedOnQuietly(conn)
	r.must(r.listener.SetDeadline(time.Now().Add(2 * firstRedialDelay)))
	if _, err := r.listener.Accept(); err == nil {
		t.Fatal("it dialled while it was held")
	}
	r.speaker.Resume(t.Context(), Handover{})
	r.establishFully()
}

func TestNewSettingsUnderGracefulRestartKeepTheRoutes(t *testing.T) {
	r := newRig(t, "127.0.0.1")
	conn := r.establishFully()
	r.peer.HoldTime = time.Minute
	r.speaker.SetPeers([]model.Peer{r.peer})
	r.isClosedOnQuietly(conn)

	const forwardingKept = 0x80
	noRestart := fullOpen()
	noRestart.GracefulRestart = false
	conn, open := r.establish(noRestart, route4, route6)
	expect.Equal(t, byte(forwardingKept), open.Capability(mockrouter.CapGracefulRestart)[5])

	// A router that keeps no routes is told why.
	r.peer.HoldTime = 2 * time.Minute
	r.speaker.SetPeers([]model.Peer{r.peer})
	r.isToldOf(conn, "6/6")
}
