// Package allocator gives LoadBalancer Services their addresses. Package ipam
// decides; this one reads the cluster, writes the decisions, and retries.
package allocator

import (
	"context"
	"errors"
	"time"

	"go.uber.org/zap"

	"github.com/fairlead-lb/fairlead/internal/ipam"
	"github.com/fairlead-lb/fairlead/internal/model"
	"github.com/fairlead-lb/fairlead/internal/problem"
)

const (
	tickInterval = time.Second
	// fenceTimeout is past the minute after which the API server has given up any write of an earlier leader.
	fenceTimeout = 90 * time.Second
)

// Cluster is a view of the API server that began in this leader's term.
type Cluster interface {
	Synced() <-chan struct{}
	Changed() <-chan struct{}
	Take() model.AllocatorChanges
}

// Writer writes statuses. An error wraps [model.ErrOutdated] or [model.ErrRefused] if the write has surely not landed.
type Writer interface {
	WriteAddresses(context.Context, model.StatusWrite) error
	WriteUsage(context.Context, model.PoolUsage) error
}

// Observer is told what the allocator has decided. None of its methods blocks.
type Observer interface {
	// NoteAssignment is given nil for a Service that is not the allocator's, or not yet decided.
	NoteAssignment(model.NamespacedName, *model.Assignment)
	// NotePools is given the usage of every pool, and the number of all standing problems, each second.
	NotePools(usage []model.PoolUsage, problems int)
}

// Deps are what an Allocator reads from and writes to.
type Deps struct {
	Cluster  Cluster
	Writer   Writer
	Events   problem.Recorder
	Log      *zap.Logger
	Observer Observer
}

// Allocator is one term of a leader.
type Allocator struct {
	Deps
	state        *ipam.State
	problems     *problem.Tracker[model.Object]
	retries      []pendingWrite
	writtenUsage map[model.NamespacedName]model.PoolUsage
}

// New returns an Allocator, which does nothing until it is run.
func New(settings model.AllocatorSettings, deps Deps) *Allocator {
	a := &Allocator{
		Deps:         deps,
		writtenUsage: map[model.NamespacedName]model.PoolUsage{},
	}
	a.state = ipam.New(settings, a.report)
	a.problems = problem.NewTracker[model.Object](deps.Events, a.state.Has, deps.Log)
	return a
}

// Run allocates until ctx ends.
func (a *Allocator) Run(ctx context.Context) error {
	select {
	case <-ctx.Done():
		return nil
	case <-a.Cluster.Synced():
	}
	a.observe()
	for _, fence := range a.state.Fences() {
		a.write(ctx, newPendingWrite(fence))
	}
	fencesDue := time.After(fenceTimeout)
	ticker := time.NewTicker(tickInterval)
	defer ticker.Stop()
	atOnce := make(chan struct{})
	close(atOnce)
	for {
		a.observe()
		// One write to a round, so that each is decided on the newest view, and the timers have their turn.
		var more <-chan struct{}
		if next, ok := a.state.Next(); ok {
			a.write(ctx, newPendingWrite(next))
			more = atOnce
		}
		select {
		case <-ctx.Done():
			return nil
		case <-more:
		case <-a.Cluster.Changed():
		case <-fencesDue:
			a.abandonFences()
		case now := <-ticker.C:
			a.problems.Remind(now)
			a.retry(ctx, now)
			a.writeUsage(ctx)
		}
	}
}

func (a *Allocator) observe() {
	changes := a.Cluster.Take()
	for name := range changes.Pools {
		delete(a.writtenUsage, name)
	}
	a.state.Observe(changes)
	for name, service := range changes.Services {
		if service == nil || service.Class == model.OtherClass {
			a.Observer.NoteAssignment(name, nil)
		}
	}
}

func (a *Allocator) writeUsage(ctx context.Context) {
	all := a.state.Usage()
	a.Observer.NotePools(all, len(a.problems.All()))
	for _, usage := range all {
		if a.writtenUsage[usage.Pool.Name] == usage {
			continue
		}
		err := a.Writer.WriteUsage(ctx, usage)
		if err == nil {
			a.writtenUsage[usage.Pool.Name] = usage
		} else if ctx.Err() == nil && !errors.Is(err, model.ErrOutdated) {
			a.Log.Warn("Could not write a pool's status; trying again",
				zap.String("pool", usage.Pool.Name.Name), zap.Error(err))
		}
	}
}

// report takes all the present issues of an object.
func (a *Allocator) report(object model.Object, issues []model.Issue) {
	a.problems.Set(object, object.Problems(issues...))
	if object.Kind == model.ServiceObject {
		a.Observer.NoteAssignment(object.Name, a.state.Assignment(object, issues))
	}
}
