package lab

import (
	"context"
	"fmt"
	"net/netip"
	"slices"
	"sync"
	"time"
)

// streamPause leaves an emulated CPU some time for what is being tested.
const streamPause = 10 * time.Millisecond

// Stream makes one request after another, and counts how they end.
type Stream struct {
	stop func()

	mu    sync.Mutex
	tally Tally
}

// Tally is what became of a stream's requests.
type Tally struct {
	Sent int
	Lost []error
	// Moved failed while the router changed their next hops, which no node can prevent.
	Moved int
}

func (t Tally) String() string {
	return fmt.Sprintf("%d sent, %d moved by the router, %d lost %v",
		t.Sent, t.Moved, len(t.Lost), t.Lost[:min(3, len(t.Lost))])
}

type movedError struct{ error }

// StartStream calls request until ctx ends or the stream is stopped.
func StartStream(ctx context.Context, request func() error) *Stream {
	ctx, cancel := context.WithCancel(ctx)
	var running sync.WaitGroup
	s := &Stream{stop: func() {
		cancel()
		running.Wait()
	}}
	running.Go(func() {
		for ; ctx.Err() == nil; time.Sleep(streamPause) {
			s.count(request())
		}
	})
	return s
}

func (s *Stream) count(err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.tally.Sent++
	if _, moved := err.(movedError); moved { //nolint:errorlint // It is never wrapped.
		s.tally.Moved++
	} else if err != nil {
		s.tally.Lost = append(s.tally.Lost, err)
	}
}

// Tally returns the counts so far.
func (s *Stream) Tally() Tally {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.tally
}

// Await waits until n more requests have ended.
func (s *Stream) Await(timeout time.Duration, n int) error {
	goal := s.Tally().Sent + n
	return Eventually(timeout, func() error {
		if tally := s.Tally(); tally.Sent < goal {
			return fmt.Errorf("the stream is slow: %s", tally)
		}
		return nil
	})
}

// Stop waits for the request under way, and returns the counts.
func (s *Stream) Stop() Tally {
	s.stop()
	return s.Tally()
}

// Connects returns a request that is a new TCP connection from the host.
func (h *Host) Connects(to netip.AddrPort, options ...DialOption) func() error {
	return func() error {
		_, err := h.Ask(TCP, to, options...)
		return err
	}
}

// Rehashing wraps a request to a VIP, so that a stream counts it as moved if it
// fails and the router's next hops changed while it was under way.
func (g *Gateway) Rehashing(vip netip.Addr, request func() error) func() error {
	return func() error {
		before, _ := g.KernelRoutes(vip) // Without them, a failure counts as lost.
		err := request()
		if err == nil {
			return nil
		}
		if after, _ := g.KernelRoutes(vip); len(before) > 0 && len(after) > 0 && !slices.Equal(before, after) {
			return movedError{err}
		}
		return err
	}
}
