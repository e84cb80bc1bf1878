package bgp

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/fairlead-lb/fairlead/internal/model"
)

// closeTimeout bounds each wait for a router that does not read, or does not close its side.
const closeTimeout = time.Second

var (
	errRouterClosed     = errors.New("the router closed the connection")
	errRouterNotReading = errors.New("the router has read nothing for the hold time")
	errRouterSilent     = errors.New("the router accepts the connection and sends no OPEN")
	errGoBGPClosed      = errors.New("GoBGP closed the connection")
	// errGracefulRestart ends a connection without a NOTIFICATION, so that the router keeps our routes.
	errGracefulRestart = errors.New("the agent is restarting gracefully")
	// errAllSent is the same, once the router has been sent whole all that GoBGP had queued.
	errAllSent = fmt.Errorf("%w", errGracefulRestart)
)

// connection is a socket to the router, and how its session begins.
type connection struct {
	router     net.Conn
	fromRouter messageReader
	flags      restartFlags
	// resumed is set if an earlier agent has exchanged the OPENs.
	resumed *PassedSession
}

func newConnection(router net.Conn, flags restartFlags) *connection {
	return &connection{router: router, fromRouter: newMessageReader(router), flags: flags}
}

func resumeConnection(passed *PassedSession) *connection {
	stream := io.MultiReader(bytes.NewReader(passed.Unread), passed.Conn)
	return &connection{router: passed.Conn, fromRouter: newMessageReader(stream), resumed: passed}
}

// relay stands between a router and GoBGP for one connection. GoBGP v3 panics on some messages
// and stores every route, so it is passed none of the router's bytes: only an OPEN,
// KEEPALIVEs and ROUTE-REFRESHes that are made here. The router is passed only what it has negotiated.
type relay struct {
	session model.Session
	*connection
	gobgp   net.Conn
	backlog *backlog
	early   earlyWithdrawals

	open          atomic.Pointer[routerOpen] // set before GoBGP hears of it
	acknowledged  chan struct{}              // signalled once, when the router has our first KEEPALIVE
	refreshWanted model.PerFamily[chan struct{}]
	tableSent     model.PerFamily[chan struct{}]
}

func newRelay(session model.Session, conn *connection, gobgp net.Conn, backlog *backlog) *relay {
	r := &relay{session: session, connection: conn, gobgp: gobgp, backlog: backlog}
	r.acknowledged = make(chan struct{}, 1)
	for _, family := range model.Families {
		r.refreshWanted[family] = make(chan struct{}, 1)
		r.tableSent[family] = make(chan struct{}, 1)
	}
	return r
}

// run relays until ctx or the connection ends, and returns why. The router has not been told yet.
func (r *relay) run(ctx context.Context) error {
	ctx, end := context.WithCancelCause(ctx)
	defer end(nil)
	var running sync.WaitGroup
	running.Go(func() {
		stalled := time.AfterFunc(r.session.HoldTime, func() { end(errRouterNotReading) })
		defer stalled.Stop()
		out := outbound{relay: r, stalled: stalled}
		if err := out.begin(); err != nil {
			end(err)
			return
		}
		// Only now, so that no NOTIFICATION goes ahead of our OPEN.
		running.Go(func() { end(r.receive()) })
		end(out.send(ctx))
	})
	for _, family := range model.Families {
		running.Go(func() { r.paceRefreshes(ctx, family) })
	}

	// GoBGP would wait for four minutes.
	openTimer := time.AfterFunc(r.session.HoldTime, func() {
		if r.open.Load() == nil {
			end(errRouterSilent)
		}
	})
	defer openTimer.Stop()

	<-ctx.Done()
	// These fail only on what is closed already.
	_ = r.gobgp.Close()
	_ = r.router.SetReadDeadline(time.Now())
	_ = r.router.SetWriteDeadline(time.Now().Add(closeTimeout))
	running.Wait()
	return context.Cause(ctx)
}

// closeConnection tells the router why, if the cause is a notification. If any step fails, the router has gone.
func closeConnection(router net.Conn, cause error) {
	defer func() { _ = router.Close() }()
	farewell, tell := errors.AsType[*notification](cause)
	if !tell && !errors.Is(cause, errGracefulRestart) {
		return
	}
	if tell {
		// The relay's deadline stands, so this cannot follow a message that it cut short.
		_, _ = router.Write(farewell.message())
	}
	// To close with anything unread would reset the connection, and discard what we have yet to send.
	if tcp, ok := router.(*net.TCPConn); ok {
		_ = tcp.CloseWrite()
		_ = tcp.SetReadDeadline(time.Now().Add(closeTimeout))
		_, _ = io.Copy(io.Discard, tcp)
	}
}

// describeSocketError leaves out the ports, which would make each failure a new one.
func describeSocketError(err error) error {
	if errors.Is(err, io.EOF) || errors.Is(err, syscall.ECONNRESET) || errors.Is(err, syscall.EPIPE) {
		return errRouterClosed
	}
	if failed, ok := errors.AsType[*net.OpError](err); ok {
		return failed.Err
	}
	return err
}
