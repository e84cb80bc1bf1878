package httpserve

import (
	"container/list"
	"net"
	"sync"
)

// These bound the memory and the descriptors that clients can hold.
const (
	keepAlivesPerPort = 2 // for a pair of load balancers
	sharedKeepAlives  = 128
	maxTransientConns = 384
)

// ConnLimiter bounds the connections that wait for their clients, and never refuses
// a new one: that would let idle clients lock out the probes.
//
// A connection takes a keep-alive slot of its port, or else a shared one, and then only the server's
// timeouts end it. With no slot free it is transient: its answer says "Connection: close", and
// when there are too many such, the oldest may send no more.
type ConnLimiter struct {
	mu          sync.Mutex
	sharedSlots slotPool
	slotOf      map[net.Conn]*slotPool
	transient   list.List // of net.Conn, the oldest first
	elementOf   map[net.Conn]*list.Element
}

// slotPool counts keep-alive slots. The limiter's lock guards it.
type slotPool struct{ free int }

// NewConnLimiter returns a limiter for any number of ports.
func NewConnLimiter() *ConnLimiter {
	return &ConnLimiter{
		sharedSlots: slotPool{free: sharedKeepAlives},
		slotOf:      map[net.Conn]*slotPool{},
		elementOf:   map[net.Conn]*list.Element{},
	}
}

// admit takes a new connection, and reports whether it may be kept alive.
func (l *ConnLimiter) admit(conn net.Conn, portSlots *slotPool) (keepAlive bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, pool := range []*slotPool{portSlots, &l.sharedSlots} {
		if pool.free > 0 {
			pool.free--
			l.slotOf[conn] = pool
			return true
		}
	}
	l.elementOf[conn] = l.transient.PushBack(conn)
	if l.transient.Len() > maxTransientConns {
		oldest, _ := l.transient.Remove(l.transient.Front()).(net.Conn)
		delete(l.elementOf, oldest)
		stopWaitingFor(oldest)
	}
	return false
}

func (l *ConnLimiter) release(conn net.Conn) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if pool, ok := l.slotOf[conn]; ok {
		pool.free++
		delete(l.slotOf, conn)
	}
	if element, ok := l.elementOf[conn]; ok {
		l.transient.Remove(element)
		delete(l.elementOf, conn)
	}
}

// stopWaitingFor shuts only the reading side. Linux still hands over what has arrived, and then gives
// EOF in place of waiting. So a whole request is answered, however far the server has got with it, and
// anything less makes the server close the connection.
func stopWaitingFor(conn net.Conn) {
	if halves, ok := conn.(interface{ CloseRead() error }); ok {
		_ = halves.CloseRead() // it fails only if the connection has ended already
		return
	}
	_ = conn.Close()
}
