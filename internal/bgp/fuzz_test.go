package bgp

import (
	"context"
	"errors"
	"io"
	"net"
	"net/netip"
	"runtime"
	"slices"
	"testing"
	"time"

	"go.uber.org/zap"

	"github.com/fairlead-lb/fairlead/e2e/lab/mockrouter"
	"github.com/fairlead-lb/fairlead/internal/model"
)

// addressedPipe is a connection in memory with the addresses of one over TCP.
type addressedPipe struct{ net.Conn }

func (addressedPipe) LocalAddr() net.Addr {
	return &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: 40000}
}
func (addressedPipe) RemoteAddr() net.Addr {
	return &net.TCPAddr{IP: net.IPv4(192, 0, 2, 1), Port: 179}
}

// startLoadedServer returns a server that has a VIP of each family.
func startLoadedServer(t testing.TB) *server {
	peer := dualStackPeer(netip.MustParseAddrPort("192.0.2.1:179"))
	server, err := startServer(t.Context(), peer.Session, zap.NewNop())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(server.stop)
	for _, vip := range []netip.Prefix{vip4, vip6} {
		if err := server.advertise(t.Context(), vip, announcementFor(peer, vip, model.Offer{})); err != nil {
			t.Fatal(err)
		}
	}
	return server
}

func TestConnectionsLeaveNoGoroutineBehind(t *testing.T) {
	const rounds = 500
	server := startLoadedServer(t)
	open := fullOpen().Message()
	goroutines := runtime.NumGoroutine()
	for range rounds {
		for _, sent := range []mockrouter.Message{
			mockrouter.New(6),
			slices.Concat(open, mockrouter.New(6)),
			slices.Concat(open, mockrouter.Keepalive(), mockrouter.New(6)),
			slices.Concat(open, mockrouter.Keepalive(), mockrouter.Refresh(mockrouter.IPv4)),
		} {
			play(t, server, nil, []mockrouter.Message{sent})
		}
	}
	// GoBGP frees a peer after the call that deletes it has returned.
	for deadline := time.Now().Add(patience); runtime.NumGoroutine() > goroutines; time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("%d goroutines are left", runtime.NumGoroutine()-goroutines)
		}
	}
}

func TestRouterThatDoesNotReadLosesItsSession(t *testing.T) {
	server := startLoadedServer(t)
	server.session.HoldTime = 3 * time.Second
	ours, theirs := net.Pipe()
	t.Cleanup(func() { _ = ours.Close() })
	go func() {
		router := mockrouter.NewConn(theirs)
		// With a hold time of 0, no timer of GoBGP's can end the session.
		_, _ = router.Establish(mockrouter.Open{ASN: routerASN})
	}()
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	cause := server.converse(ctx, newConnection(addressedPipe{ours}, restartFlags{}), func(routerOpen) {})
	if !errors.Is(cause, errRouterNotReading) {
		t.Errorf("the session ended with %v", cause)
	}
}

// FuzzRouter holds a session between a real GoBGP and a mock router. The router sends the body of an OPEN,
// and then a message of any type and any raw bytes, in either order. With no OPEN, the raw bytes are all there is.
func FuzzRouter(f *testing.F) {
	open := fullOpen()
	open.ExtendedNextHop = true
	goodOpen := open.Message().Body()
	for _, m := range append(mockrouter.MalformedUpdates(), mockrouter.New(6), mockrouter.Keepalive(), open.Message(),
		mockrouter.Refresh(mockrouter.IPv6), mockrouter.Routes(routerASN, 0, 3), mockrouter.Update(nil, nil),
		mockrouter.New(mockrouter.TypeNotification, 6, 2, 1, 'x'),
	) {
		f.Add(goodOpen, uint8(m.Type()), m.Body(), []byte(m), false)
		whole := slices.Concat(open.Message(), mockrouter.Keepalive(), m)
		f.Add([]byte{}, uint8(m.Type()), m.Body(), []byte(whole), true)
	}

	server := startLoadedServer(f)
	f.Fuzz(func(t *testing.T, openBody []byte, kind uint8, body, raw []byte, rawFirst bool) {
		var greeting mockrouter.Message
		if len(openBody) > 0 {
			greeting = slices.Concat(mockrouter.New(mockrouter.TypeOpen, openBody...), mockrouter.Keepalive())
		}
		rest := []mockrouter.Message{mockrouter.New(mockrouter.Type(kind), body...), raw}
		if rawFirst {
			slices.Reverse(rest)
		}
		play(t, server, greeting, rest)

		// Whatever that was, the next session is whole.
		heard := play(t, server, slices.Concat(open.Message(), mockrouter.Keepalive()), nil)
		if !slices.Contains(heard, route4) && !slices.Contains(heard, route6) {
			t.Errorf("the next session was sent %q", heard)
		}
	})
}

// play sends a greeting, waits for its outcome, sends the rest and hangs up. It returns the changes that it heard.
func play(t *testing.T, server *server, greeting mockrouter.Message, rest []mockrouter.Message) (heard []string) {
	ours, theirs := net.Pipe()
	router := mockrouter.NewConn(theirs)
	up := make(chan routerOpen, 1)
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		conn := addressedPipe{ours}
		onUp := func(open routerOpen) { up <- open }
		closeConnection(conn, server.converse(t.Context(), newConnection(conn, restartFlags{}), onUp))
	}()
	updated := make(chan struct{}, 1)
	listened := make(chan struct{})
	go func() {
		defer close(listened)
		heard = listen(t, router, updated)
	}()

	// A write fails once the speaker has had enough.
	if len(greeting) > 0 && router.Send(greeting) == nil {
		select {
		case <-up:
		case <-ended:
		case <-time.After(patience):
			t.Error("the OPEN was neither accepted nor refused")
		}
	}
	if rest == nil {
		select {
		case <-updated:
		case <-time.After(patience):
		}
	}
	// The last write returns only when the relay has dealt with those before it.
	_ = router.Send(append(rest, mockrouter.Keepalive())...)
	_ = router.Close()
	select {
	case <-ended:
	case <-time.After(patience):
		t.Fatal("the session does not end")
	}
	<-listened
	return heard
}

// listen checks that all that the speaker sends is well formed.
func listen(t *testing.T, router *mockrouter.Conn, updated chan<- struct{}) (heard []string) {
	for {
		m, err := router.Receive()
		switch {
		case errors.Is(err, io.EOF), errors.Is(err, io.ErrClosedPipe):
			return heard
		case err != nil:
			t.Error(err)
			return heard
		case m.Type() == mockrouter.TypeUpdate:
			heard = append(heard, m.Changes()...)
			signal(updated)
		}
	}
}
