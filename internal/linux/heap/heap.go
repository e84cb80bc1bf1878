// Package heap tunes the garbage collector of an agent.
package heap

import (
	"context"
	"os"
	"runtime"
	"runtime/debug"
	"sync"
	"time"

	"golang.org/x/sys/unix"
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

// Policy trades memory for time while the agent starts, and time for memory afterwards. GOGC overrides it.
type Policy struct {
	overridden bool

	mu      sync.Mutex
	percent int
}

// NewPolicy puts the policy in force for the whole process.
func NewPolicy() *Policy {
	if os.Getenv("GOGC") != "" {
		return &Policy{overridden: true}
	}
	debug.SetGCPercent(firstGCPercent)
	policy := &Policy{percent: firstGCPercent}
	runtime.AddCleanup(new(*byte), policy.lowerTo, startGCPercent) // it runs after the first collection
	return policy
}

func (p *Policy) lowerTo(percent int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !p.overridden && percent < p.percent {
		p.percent = percent
		debug.SetGCPercent(percent)
	}
}

// ShrinkAfter waits until the agent has started, and then gives back the memory that the start has used.
func (p *Policy) ShrinkAfter(ctx context.Context, started func() bool) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(startedPoll):
		}
		if started() {
			p.lowerTo(steadyGCPercent)
			// Or the kernel would fill the gaps again, to make huge pages. A refusal costs only that memory.
			_ = unix.Prctl(unix.PR_SET_THP_DISABLE, 1, 0, 0, 0)
			debug.FreeOSMemory()
			return
		}
	}
}
