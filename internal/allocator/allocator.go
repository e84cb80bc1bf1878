// Package allocator gives LoadBalancer Services their addresses. Package book
// decides; this one reads the cluster, writes the decisions, and retries.
package allocator

import (
	"context"
	"errors"
	"slices"
	"time"

	"go.uber.org/zap"

	"github.com/fairlead-lb/fairlead/internal/ipam"
	"github.com/fairlead-lb/fairlead/internal/model"
	"github.com/fairlead-lb/fairlead/internal/problem"
)

const (
	tickInterval = time.Second
	longestRetry = 30 * time.Second
	// fenceLimit is past the minute after which the API server has given up any write of an earlier leader.
	fenceLimit = 90 * time.Second
)

// Cluster is a view of the API server that began in this leader's term.
type Cluster interface {
	Synced() <-chan struct{}
	Changed() <-chan struct{}
	Take() model.AllocatorChanges
}

// Writer writes statuses. Its errors are those of package cluster.
type Writer interface {
	WriteAddresses(context.Context, model.StatusWrite) error
	WriteUsage(context.Context, model.PoolUsage) error
}

// Parts are what an Allocator reads from and writes to.
type Parts struct {
	Cluster Cluster
	Writer  Writer
	Events  problem.Recorder
	Log     *zap.Logger
	// Counted, if set, hears the use of every pool each second.
	Counted func([]model.PoolUsage)
}

// Allocator is one term of a leader.
type Allocator struct {
	Parts
	book     *ipam.State
	retries  []retry
	problems *problem.Tracker[model.Object]
	usage    map[model.NamespacedName]model.PoolUsage // as last written
}

// retry is a write that may or may not have landed. It is only ever sent again as it is.
type retry struct {
	model.StatusWrite
	wait time.Duration
	next time.Time
}

// New returns an Allocator, which does nothing until it is run.
func New(options model.AllocatorSettings, parts Parts) *Allocator {
	a := &Allocator{Parts: parts, problems: problem.NewTracker[model.Object](parts.Events, parts.Log), usage: map[model.NamespacedName]model.PoolUsage{}}
	a.book = ipam.New(options, a.report)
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
	for _, fence := range a.book.Fences() {
		a.write(ctx, retry{StatusWrite: fence})
	}
	fencesDue := time.After(fenceLimit)
	ticker := time.NewTicker(tickInterval)
	defer ticker.Stop()
	for busy := make(chan struct{}, 1); ; {
		a.observe()
		if write, ok := a.book.Next(); ok {
			a.write(ctx, retry{StatusWrite: write})
			select {
			case busy <- struct{}{}:
			default:
			}
		}
		select {
		case <-ctx.Done():
			return nil
		case <-busy:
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

// abandonFences stops one Service whose status cannot be written from holding up all the others.
func (a *Allocator) abandonFences() {
	for _, fence := range a.book.Fences() {
		a.book.Refused(fence)
		a.report(fence.Service.Object, []model.Issue{model.Issuef(model.StatusRefused,
			"writes to the status have had no effect for %s; check any admission webhook on services/status", fenceLimit)})
	}
	a.retries = slices.DeleteFunc(a.retries, func(r retry) bool { return r.Fence })
}

func (a *Allocator) observe() {
	changes := a.Cluster.Take()
	for name := range changes.Pools {
		delete(a.usage, name)
	}
	a.book.Observe(changes)
}

func (a *Allocator) write(ctx context.Context, r retry) {
	object := r.Service.Object
	err := a.Writer.WriteAddresses(ctx, r.StatusWrite)
	switch {
	case ctx.Err() != nil, errors.Is(err, model.ErrOutdated), err == nil && r.Fence:
		return // what comes of it shows in the next version
	case err == nil:
		a.Log.Info("Set a Service's addresses", zap.Stringer("service", object.Name), zap.Stringers("addresses", r.Addrs))
		return
	case errors.Is(err, model.ErrRefused):
		a.book.Refused(r.StatusWrite)
		a.report(object, []model.Issue{model.Issuef(model.StatusRefused, "%v; check the allocator's ClusterRole and any admission policy", err)})
		if r.Fence {
			return
		}
	case r.wait == 0:
		a.Log.Warn("Could not write a Service's status; trying again", zap.Stringer("service", object.Name), zap.Error(err))
	}
	r.wait = min(max(2*r.wait, tickInterval/2), longestRetry)
	r.next = time.Now().Add(r.wait)
	a.retries = append(a.retries, r)
}

func (a *Allocator) retry(ctx context.Context, now time.Time) {
	all := a.retries
	a.retries = nil
	for _, r := range all {
		switch {
		case !a.book.Current(r.StatusWrite):
		case now.Before(r.next):
			a.retries = append(a.retries, r)
		default:
			a.write(ctx, r)
		}
	}
}

func (a *Allocator) writeUsage(ctx context.Context) {
	all := a.book.Usage()
	if a.Counted != nil {
		a.Counted(all)
	}
	for _, usage := range all {
		if a.usage[usage.Pool] == usage {
			continue
		}
		if err := a.Writer.WriteUsage(ctx, usage); err == nil {
			a.usage[usage.Pool] = usage
		} else if ctx.Err() == nil && !errors.Is(err, model.ErrOutdated) {
			a.Log.Warn("Could not write a pool's status; trying again", zap.String("pool", usage.Pool.Name), zap.Error(err))
		}
	}
}

// report takes all the present issues of an object.
func (a *Allocator) report(object model.Object, issues []model.Issue) {
	a.problems.Set(object, object.Problems(issues...))
}
