package handover

import (
	"context"
	"net"
	"time"

	"go.uber.org/zap"

	"github.com/fairlead-lb/fairlead/internal/bgp"
)

// closingTime lets the kernel close the rest of a dead process's sockets, which would pass for another speaker's.
const closingTime = 100 * time.Millisecond

// request is another agent's wish to take over.
type request struct {
	*conn
	pod string
}

// acceptRequests hands lead one at a time. The others wait in the socket's queue.
func (t *term) acceptRequests(ctx context.Context) error {
	listener, err := t.Socket.Listen()
	if err != nil {
		return err
	}
	defer func() { _ = listener.Close() }()
	defer context.AfterFunc(ctx, func() { _ = listener.Close() })()
	for ctx.Err() == nil {
		socket, err := listener.Accept()
		if err != nil {
			pause(ctx, time.Second) // such as for want of descriptors
			continue
		}
		t.offer(ctx, newConn(socket))
	}
	return nil
}

func (t *term) offer(ctx context.Context, c *conn) {
	first, cancel := context.WithTimeout(ctx, t.Limits.Answer)
	defer cancel()
	asked, err := c.await(first, askLock)
	if err != nil {
		c.close()
		return
	}
	select {
	case t.requests <- request{conn: c, pod: asked.Pod}:
	case <-ctx.Done():
		c.close()
	}
}

// lead is the time in charge. It returns the connection to the agent that has taken over, or nil if none has.
func (t *term) lead() (successor *conn) {
	// After a signal, there is a last chance to hand over.
	last, end := context.WithCancel(t.alive)
	defer end()
	defer context.AfterFunc(t.wanted, func() {
		pause(last, t.Limits.Exit)
		end()
	})()

	for {
		select {
		case <-t.wanted.Done():
			return t.invitePredecessor(last)
		case r := <-t.requests:
			if r.pod != "" && r.pod == t.predecessorPod {
				t.keepInReserve(r)
			} else if t.handOver(last, r) {
				return r.conn
			}
		}
	}
}

// keepInReserve answers the previous Pod, whose container the kubelet has restarted.
func (t *term) keepInReserve(r request) {
	t.predecessor.close()
	t.predecessor = r.conn
	_ = r.send(message{Kind: stayInReserve, Version: version}) // if it has gone, an invitation will show that
}

// invitePredecessor makes a rollback as smooth as an upgrade: the newer Pod is deleted, and the older stays.
func (t *term) invitePredecessor(ctx context.Context) (successor *conn) {
	if ctx.Err() != nil || t.predecessor == nil || t.predecessor.send(message{Kind: invite}) != nil {
		return nil
	}
	t.Log.Info("Stopping; the previous agent is still there, and is asked to take the node back")
	for {
		select {
		case <-ctx.Done():
			return nil
		case next, open := <-t.predecessor.items:
			next.discard()
			if !open {
				return nil
			}
		case r := <-t.requests:
			if t.handOver(ctx, r) {
				return r.conn
			}
		}
	}
}

// handOver reports whether the node is no longer ours. If it still is, the connection has been closed.
func (t *term) handOver(ctx context.Context, r request) (gone bool) {
	t.Log.Info("Another agent asks for the node; passing it the lock", zap.String("pod", r.pod))
	standing := t.standing()
	if time.Now().Before(t.recoveringUntil) {
		standing = standing.orBetter(t.recovering)
	}
	t.recovering = standing
	t.stopWriting()
	sessionsPassed, err := t.answer(ctx, r.conn, standing)
	if err == nil {
		t.Lock.Release()
		t.Log.Info("Handed the node over; waiting in reserve")
		t.linger(r.conn)
		return true
	}

	// Until it closes the connection, it may be writing.
	if !r.awaitClose(ctx) {
		return true
	}
	r.close()
	t.Log.Warn("The other agent has not taken over; taking the lock back", zap.Error(err))
	t.startRecovering()
	t.startWriting()
	if sessionsPassed {
		pause(t.alive, closingTime)
		t.agent.Sessions.Resume(t.alive, bgp.Handover{})
	}
	return false
}

// linger answers the HTTP connections that are open, unless the successor fails and the node needs this process.
func (t *term) linger(successor *conn) {
	ctx, cancel := context.WithTimeout(t.alive, t.Limits.Linger)
	defer cancel()
	if successor.awaitInvitation(ctx) {
		<-ctx.Done() // it serves meanwhile
	}
}

// answer gives the successor all that it asks for, in the protocol's order.
func (t *term) answer(ctx context.Context, c *conn, standing Standing) (sessionsPassed bool, err error) {
	for _, file := range t.Lock.Files() {
		if err := c.sendWith(message{Kind: lockItem}, file); err != nil {
			return false, err
		}
	}
	grant := message{
		Kind:     endOfItems,
		Version:  version,
		Pod:      t.Pod,
		Standing: standing,
		Ports:    t.agent.Listeners.Ports(),
	}
	if err := c.send(grant); err != nil {
		return false, err
	}

	if _, err := c.await(ctx, askSessions); err != nil {
		return false, err
	}
	err = t.agent.Sessions.Pass(ctx, func(sessions bgp.Handover) error {
		return confirm(ctx, c, haveSessions, sendSessions(c, sessions))
	})
	if err != nil {
		return true, err
	}

	if _, err := c.await(ctx, askListeners); err != nil {
		return true, err
	}
	return true, t.agent.Listeners.Pass(func(listeners map[string]*net.TCPListener) error {
		return confirm(ctx, c, haveListeners, sendListeners(c, listeners))
	})
}

// confirm waits for the receipt of what has been sent. It has no limit of its own, since the successor
// may count on having them from the moment that it sends it.
func confirm(ctx context.Context, c *conn, receipt kind, sendErr error) error {
	if sendErr != nil {
		return sendErr
	}
	_, err := c.await(ctx, receipt)
	return err
}
