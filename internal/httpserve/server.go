// Package httpserve serves HTTP with limits on time, size and connections.
package httpserve

import (
	"context"
	"errors"
	"net"
	"net/http"
	"time"
)

// Serve answers on listener until ctx ends, with the same limits as a health port.
func Serve(ctx context.Context, listener net.Listener, handler http.Handler) error {
	server := NewServer(handler, NewConnLimiter())
	server.WriteTimeout = time.Minute // a large report takes longer than a probe
	stop := context.AfterFunc(ctx, func() { _ = server.Close() })
	defer stop()
	if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}

// NewServer returns the server of one port. Many may share a limiter.
// The connections that it is given should have the method CloseRead, as TCP and Unix ones do.
func NewServer(handler http.Handler, limiter *ConnLimiter) *http.Server {
	type transientKey struct{}
	portSlots := &slotPool{free: keepAlivesPerPort}
	return &http.Server{
		ConnContext: func(ctx context.Context, conn net.Conn) context.Context {
			if limiter.admit(conn, portSlots) {
				return ctx
			}
			return context.WithValue(ctx, transientKey{}, true)
		},
		ConnState: func(conn net.Conn, state http.ConnState) {
			if state == http.StateClosed || state == http.StateHijacked {
				limiter.release(conn)
			}
		},
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.Context().Value(transientKey{}) != nil {
				w.Header().Set("Connection", "close")
				// The server would take the limiter's CloseRead for a client that has gone.
				r = r.WithContext(context.WithoutCancel(r.Context()))
			}
			handler.ServeHTTP(w, r)
		}),
		ReadTimeout:    10 * time.Second,
		WriteTimeout:   10 * time.Second,
		IdleTimeout:    90 * time.Second,
		MaxHeaderBytes: 8 << 10,
	}
}
