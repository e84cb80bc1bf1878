package bgp

import (
	"context"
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

func (c *connector) start(ctx context.Context) {
	ctx, c.cancel = context.WithCancelCause(ctx)
	c.done = make(chan struct{})
	go func() {
		defer close(c.done)
		c.run(ctx)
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

func (c *connector) run(ctx context.Context) {
	var delays backoff
	for !c.observer.stopping.Load() {
		uptime := c.attempt(ctx)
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
func (c *connector) attempt(ctx context.Context) (uptime time.Duration) {
	ctx, end := context.WithCancelCause(ctx)
	defer end(nil)
	c.endAttempt.Store(&end)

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
	defer func() { c.others.sockets.remove(socket) }()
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
	return c.converse(ctx, conn)
}

// converse holds a session over a connection, and closes it.
func (c *connector) converse(ctx context.Context, conn net.Conn) (uptime time.Duration) {
	watchCtx, stopWatching := context.WithCancel(ctx)
	var watching sync.WaitGroup
	var upSince time.Time
	cause := c.server.converse(ctx, conn, c.history.flags(), func(open routerOpen) {
		upSince = time.Now()
		c.history.hasBeenUp.Store(true)
		c.observer.onUp(open)
		watching.Go(func() { c.watchOthers(watchCtx) })
	})
	stopWatching()
	if !upSince.IsZero() {
		uptime = max(time.Since(upSince), time.Nanosecond)
	}
	c.observer.onClosed(cause)
	closeConnection(conn, cause)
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
