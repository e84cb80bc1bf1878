// Package httpserve serves HTTP with limits on time, size and connections.
package httpserve

import (
	"container/list"
	"context"
	"errors"
	"net"
	"net/http"
	"sync"
	"time"
)

// mostConnections bounds the memory and the descriptors that probers can hold.
const mostConnections = 512

// Listen binds a TCP address. A wildcard address serves both families.
func Listen(address string) (net.Listener, error) {
	var config net.ListenConfig
	config.SetMultipathTCP(false)
	return config.Listen(context.Background(), "tcp", address)
}

// Serve answers on listener until ctx ends, with the same limits as a health port.
func Serve(ctx context.Context, listener net.Listener, handler http.Handler) error {
	server := NewServer(handler, NewConnLimiter())
	server.WriteTimeout = time.Minute // a large report takes longer than a probe
	defer context.AfterFunc(ctx, func() { _ = server.Close() })()
	if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}

func NewServer(handler http.Handler, crowd *ConnLimiter) *http.Server {
	return &http.Server{
		Handler:        handler,
		ConnState:      crowd.track,
		ReadTimeout:    10 * time.Second,
		WriteTimeout:   10 * time.Second,
		IdleTimeout:    90 * time.Second,
		MaxHeaderBytes: 8 << 10,
	}
}

// ConnLimiter limits the open connections by closing the one that has been quiet for
// longest. Refusing new ones instead would let an idle client lock out the probes.
type ConnLimiter struct {
	mu    sync.Mutex
	order *list.List // of net.Conn, the most recently active first
	place map[net.Conn]*list.Element
}

func NewConnLimiter() *ConnLimiter {
	return &ConnLimiter{order: list.New(), place: map[net.Conn]*list.Element{}}
}

func (c *ConnLimiter) track(conn net.Conn, state http.ConnState) {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch place := c.place[conn]; {
	case state == http.StateNew:
		c.place[conn] = c.order.PushFront(conn)
		if c.order.Len() > mostConnections {
			quietest, _ := c.order.Remove(c.order.Back()).(net.Conn)
			delete(c.place, quietest)
			_ = quietest.Close()
		}
	case place == nil:
	case state == http.StateClosed:
		c.order.Remove(place)
		delete(c.place, conn)
	default:
		c.order.MoveToFront(place)
	}
}
