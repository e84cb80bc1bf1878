package handback

import (
	"context"
	"slices"
	"sync"
	"time"
)

type problemSource uint8

const (
	fromSockets problemSource = iota
	fromOwner
	fromFinder
	problemSources
)

// standingProblems has what each loop last found. It is safe for concurrent use.
type standingProblems struct {
	mu       sync.Mutex
	bySource [problemSources][]string
}

func (p *standingProblems) set(source problemSource, problems []string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.bySource[source] = problems
}

func (p *standingProblems) all() []string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Concat(p.bySource[:]...)
}

// reportProblems tells the agent of each change, on a goroutine of its own, since the agent may be busy or starting.
func (h *HandBack) reportProblems(ctx context.Context, report Reporter) {
	var reported []string
	repeat(ctx, time.Second, func() {
		problems := slices.Concat(h.problems.all(), h.options.Key.Problems())
		if !slices.Equal(problems, reported) && report(ctx, problems) == nil {
			reported = problems
		}
	})
}
