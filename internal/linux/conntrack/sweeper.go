package conntrack

import (
	"context"
	"maps"
	"net/netip"
	"slices"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/fairlead-lb/fairlead/internal/model"
)

const (
	// A pause follows each sweep, so that a stream of changes shares dumps. It lasts as long as the sweep did, up to
	// maxPause: where the table is small, a Service's second change is hardly delayed.
	maxPause   = 250 * time.Millisecond
	retryDelay = time.Second
)

// Sweeper deletes stale flows in the background, since reading a full table takes seconds.
type Sweeper struct {
	log         *zap.Logger
	wake        chan struct{}
	table       table
	deleteFlows func(context.Context, []scope, func(flow) bool) error

	mu      sync.Mutex
	pending Stale
	running Stale
}

// NewSweeper returns a Sweeper, which does nothing until it is run.
func NewSweeper(log *zap.Logger) *Sweeper {
	s := &Sweeper{log: log, wake: make(chan struct{}, 1), pending: Stale{}}
	s.deleteFlows = s.table.deleteFlows
	return s
}

// Sweep asks for the flows to be deleted, and returns at once. It overrides
// what was asked for the same frontends before and has not been started.
func (s *Sweeper) Sweep(stale Stale) {
	if len(stale) == 0 {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	maps.Copy(s.pending, stale)
	select {
	case s.wake <- struct{}{}:
	default:
	}
}

// Spare keeps every sweep of the frontend that has been asked for, whether it waits, runs or is tried again, from
// deleting the flows of these backends. It returns at once. Call it before they join the frontend.
func (s *Sweeper) Spare(key model.FrontendKey, backends []netip.AddrPort) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.pending.spare(key, backends)
	s.running.spare(key, backends)
}

func (s Stale) spare(key model.FrontendKey, backends []netip.AddrPort) {
	keep, swept := s[key]
	if !swept {
		return
	}
	// The list is the caller's, so it is copied. It must not grow with each call while a sweep keeps failing.
	keep = slices.Concat(keep, backends)
	slices.SortFunc(keep, netip.AddrPort.Compare)
	s[key] = slices.Compact(keep)
}

// Run sweeps until ctx ends.
func (s *Sweeper) Run(ctx context.Context) error {
	defer s.table.close()
	var retry <-chan time.Time
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-s.wake:
		case <-retry:
		}
		retry = nil
		start := time.Now()
		err := s.sweep(ctx)
		if err != nil && ctx.Err() == nil {
			s.log.Warn("Some UDP flows may still go to old backends; trying again", zap.Error(err))
			retry = time.After(retryDelay)
		}
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(min(time.Since(start), maxPause)):
		}
	}
}

func (s *Sweeper) sweep(ctx context.Context) error {
	s.mu.Lock()
	s.running = s.pending
	s.pending = Stale{}
	scopes := s.running.scopes()
	s.mu.Unlock()

	err := s.deleteFlows(ctx, scopes, s.isStale)

	s.mu.Lock()
	defer s.mu.Unlock()
	if err != nil {
		maps.Copy(s.running, s.pending) // what came meanwhile is newer
		s.pending = s.running
	}
	s.running = nil
	return err
}

// isStale judges by the list as it is now: a dump can show flows that began after the sweep did.
func (s *Sweeper) isStale(f flow) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.running.includes(f)
}
