package bgp

import (
	"context"
	"errors"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/fairlead-lb/fairlead/internal/model"
)

// connector keeps a server connected to its router, on a goroutine of its own.
type connector struct {
	server   *server
	observer *observer
	others   *otherSpeakerCheck
	history  *sessionHistory
	peer     func() model.Peer

	cancel context.CancelCauseFunc
	done   chan struct{}
	// endAttempt ends the present dial or connection, and no later one.
	endAttempt atomic.Pointer[context.CancelCauseFunc]

	// passing has a session that ends with all sent left open, as passed, which may be read once done is closed.
	passing atomic.Bool
	passed  *PassedSession
}

// sessionHistory is what outlasts a server, and decides an OPEN's restart flags.
type sessionHistory struct {
	restarted bool // the router may still hold the routes of an earlier agent
	hasBeenUp atomic.Bool
}

func (h *sessionHistory) flags() restartFlags {
	hasBeenUp := h.hasBeenUp.Load()
	return restartFlags{restarted: h.restarted && !hasBeenUp, keptForwarding: h.restarted || hasBeenUp}
}

// start goes on with the inherited session, if there is one, before it dials any.
func (c *connector) start(ctx context.Context, inherited *PassedSession) {
	ctx, c.cancel = context.WithCancelCause(ctx)
	c.done = make(chan struct{})
	go func() {
		defer close(c.done)
		c.run(ctx, inherited)
	}()
}

// stop ends the connection for that cause, and waits until it is closed.
func (c *connector) stop(cause error) {
	c.observer.stopping.Store(true)
	c.cancel(cause)
	<-c.done
}

// reset ends the connection for that cause. Another is dialled.
func (c *connector) reset(cause error) {
	if end := c.endAttempt.Load(); end != nil {
		(*end)(cause)
	}
}

func (c *connector) run(ctx context.Context, inherited *PassedSession) {
	var delays backoff
	for inherited != nil || !c.observer.stopping.Load() {
		uptime := c.attempt(ctx, inherited)
		inherited = nil
		delay := delays.next(uptime)
		if uptime > 0 && delays.flapping() {
			c.observer.onFlapping()
		}
		if c.observer.stopping.Load() || !await(ctx, time.After(delay)) {
			return
		}
	}
}

// attempt dials once if it may, and returns how long the session was up.
func (c *connector) attempt(ctx context.Context, inherited *PassedSession) (uptime time.Duration) {
	ctx, end := context.WithCancelCause(ctx)
	defer end(nil)
	c.endAttempt.Store(&end)
	if inherited != nil {
		return c.resume(ctx, inherited)
	}

	session := c.server.session
	objection := session.Withheld
	if objection == "" {
		objection = c.others.objection(c.peer())
	}
	if objection != "" {
		c.observer.onHeldBack(objection)
		return 0
	}
	c.observer.onDialling()

	var socket ownSocket
	defer func() { c.disown(socket) }()
	conn, err := dial(ctx, session, func(fd int) {
		c.others.sockets.remove(socket) // Go may try more than one
		socket = c.others.sockets.add(fd)
	})
	if err != nil {
		if ctx.Err() == nil {
			c.observer.onDialFailed(err)
		}
		return 0
	}
	return c.converse(ctx, newConnection(conn, c.history.flags()))
}

// resume looks for no other speaker, since the session is ours already.
func (c *connector) resume(ctx context.Context, inherited *PassedSession) (uptime time.Duration) {
	c.observer.onDialling()
	var socket ownSocket
	raw, err := inherited.Conn.SyscallConn()
	if err == nil {
		// If it is closed, the relay says so.
		_ = raw.Control(func(fd uintptr) { socket = c.others.sockets.add(int(fd)) })
	}
	defer c.disown(socket)
	return c.converse(ctx, resumeConnection(inherited))
}

// disown leaves a socket that is passed on among ours: should the next agent die, it may still be closing.
func (c *connector) disown(socket ownSocket) {
	if c.passed == nil {
		c.others.sockets.remove(socket)
	}
}

// converse holds a session over a connection, and closes it or passes it on.
func (c *connector) converse(ctx context.Context, conn *connection) (uptime time.Duration) {
	watchCtx, stopWatching := context.WithCancel(ctx)
	var watching sync.WaitGroup
	var upSince time.Time
	stalled := time.AfterFunc(failurePatience, c.observer.onStalled)
	cause := c.server.converse(ctx, conn, func(open routerOpen) {
		stalled.Stop()
		upSince = time.Now()
		if conn.resumed != nil {
			upSince = conn.resumed.Since
		}
		c.history.hasBeenUp.Store(true)
		c.observer.onUp(open, upSince)
		watching.Go(func() { c.watchOthers(watchCtx) })
	})
	stalled.Stop()
	stopWatching()
	if !upSince.IsZero() {
		uptime = max(time.Since(upSince), time.Nanosecond)
	}
	state := c.observer.state()
	c.observer.onClosed(cause)
	tcp, isTCP := conn.router.(*net.TCPConn)
	if isTCP && c.passing.Load() && errors.Is(cause, errAllSent) {
		c.passed = newPassedSession(tcp, c.server.session, state)
		c.passed.Unread = conn.fromRouter.unread()
	} else {
		closeConnection(conn.router, cause)
	}
	watching.Wait()
	c.observer.setWarning("")
	return uptime
}

// watchOthers warns of a speaker that has come since we dialled. A session that works is never ended for it.
func (c *connector) watchOthers(ctx context.Context) {
	c.others.onUp(c.peer())
	for {
		c.observer.setWarning(c.others.warning(c.peer()))
		if !await(ctx, time.After(otherSpeakerInterval)) {
			return
		}
	}
}
