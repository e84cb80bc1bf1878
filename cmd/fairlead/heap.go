package main

import (
	"context"
	"os"
	"runtime"
	"runtime/debug"
	"sync"
	"time"
)

// How far the heap may grow between two collections, as GOGC gives it.
const (
	// firstGCPercent puts the first collection at 32 MiB, which a start of some thousand Services hardly reaches.
	firstGCPercent = 800
	startGCPercent = 100
	// steadyGCPercent is low since the heap is nearly all long-lived, and every node pays for its slack.
	steadyGCPercent = 50

	startedPoll = time.Second
)

// heapPolicy trades memory for time while the agent starts, and time for memory afterwards. GOGC overrides it.
type heapPolicy struct {
	mu      sync.Mutex
	percent int // 0 if it is the operator's choice
}

func newHeapPolicy() *heapPolicy {
	if os.Getenv("GOGC") != "" {
		return &heapPolicy{}
	}
	debug.SetGCPercent(firstGCPercent)
	policy := &heapPolicy{percent: firstGCPercent}
	runtime.AddCleanup(new(*byte), policy.lowerTo, startGCPercent) // it runs after the first collection
	return policy
}

func (p *heapPolicy) lowerTo(percent int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if percent < p.percent {
		p.percent = percent
		debug.SetGCPercent(percent)
	}
}

// shrinkAfter returns a runner that gives back what the start has used, once that is over.
func (p *heapPolicy) shrinkAfter(programmed func() (rules, all bool)) runner {
	return func(ctx context.Context) error {
		for started := false; !started; started, _ = programmed() {
			select {
			case <-ctx.Done():
				return nil
			case <-time.After(startedPoll):
			}
		}
		p.lowerTo(steadyGCPercent)
		debug.FreeOSMemory()
		return nil
	}
}
