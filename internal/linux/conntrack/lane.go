package conntrack

import (
	"context"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/fairlead-lb/fairlead/internal/model"
)

const (
	retryDelay = time.Second
	// lastSweepTimeout bounds what a sweep adds to the agent's exit.
	lastSweepTimeout = time.Second
)

// lane does one sweep at a time. All that is asked for meanwhile shares the next.
type lane struct {
	pause       func(sweep time.Duration) time.Duration
	log         *zap.Logger
	wake        chan struct{}
	table       table
	deleteFlows func(context.Context, []scope, func(Flow) bool) error

	mu      sync.Mutex
	pending Stale
	running Stale
}

func newLane(pause func(time.Duration) time.Duration, log *zap.Logger) *lane {
	l := &lane{pause: pause, log: log, wake: make(chan struct{}, 1), pending: Stale{}}
	l.deleteFlows = l.table.deleteFlows
	return l
}

func (l *lane) request(stale Stale, isOwn func(model.FrontendKey) bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	asked := false
	for key, keep := range stale {
		if isOwn(key) {
			l.pending.Set(key, keep)
			asked = true
		}
	}
	if !asked {
		return
	}
	select {
	case l.wake <- struct{}{}:
	default:
	}
}

func (l *lane) amend(key model.FrontendKey, keep Keep) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, stale := range []Stale{l.pending, l.running} {
		if _, swept := stale[key]; swept {
			stale.Set(key, keep)
		}
	}
}

func (l *lane) run(ctx context.Context) {
	defer l.table.close()
	defer l.sweepWhatIsLeft(ctx)
	var retry <-chan time.Time
	for {
		select {
		case <-ctx.Done():
			return
		case <-l.wake:
		case <-retry:
		}
		retry = nil
		start := time.Now()
		err := l.sweep(ctx)
		if err != nil && ctx.Err() == nil {
			l.log.Warn("Some flows may still go to old backends; trying again", zap.Error(err))
			retry = time.After(retryDelay)
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(l.pause(time.Since(start))):
		}
	}
}

// sweepWhatIsLeft is for the frontends that have just been removed, of which the next agent will find no trace.
func (l *lane) sweepWhatIsLeft(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), lastSweepTimeout)
	defer cancel()
	if err := l.sweep(ctx); err != nil {
		l.log.Warn("Some flows may still go to old backends", zap.Error(err))
	}
}

func (l *lane) sweep(ctx context.Context) error {
	l.mu.Lock()
	l.running = l.pending
	l.pending = Stale{}
	scopes := l.running.scopes()
	l.mu.Unlock()
	if len(scopes) == 0 {
		return nil
	}

	err := l.deleteFlows(ctx, scopes, l.isStale)

	l.mu.Lock()
	defer l.mu.Unlock()
	if err != nil {
		l.running.add(l.pending) // what came meanwhile is newer
		l.pending = l.running
	}
	l.running = nil
	return err
}

// isStale judges by the list as it is now: a dump can show flows that began after the sweep did.
func (l *lane) isStale(f Flow) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.running.Includes(f)
}
