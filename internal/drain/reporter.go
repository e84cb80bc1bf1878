package drain

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"github.com/fairlead-lb/fairlead/internal/model"
	"github.com/fairlead-lb/fairlead/internal/status"
)

// The gap between two reports doubles, so that a long drain adds one Event a minute at most.
const (
	minReportGap = 2 * time.Second
	maxReportGap = time.Minute
)

// reporter picks the counts that become Events and lines of the log.
type reporter struct {
	events Events
	log    *zap.Logger

	// One report at a time is published in the background, so that an API server that hangs holds up no count.
	publishing sync.WaitGroup
	busy       atomic.Bool

	// These belong to the publishing goroutine while there is one.
	since       time.Time // of the drain
	request     string
	published   model.DrainReport
	saidDrained bool
	gap         time.Duration
	notBefore   time.Time
}

func newReporter(events Events, log *zap.Logger) *reporter {
	return &reporter{events: events, log: log}
}

// offer publishes a count if it is news and the gap has passed. If not, the next count takes its place.
func (r *reporter) offer(ctx context.Context, drain *model.Drain, count model.DrainCount) {
	if r.busy.Load() {
		return
	}
	if !r.since.Equal(drain.Since) || r.request != drain.Request {
		r.since = drain.Since
		r.request = drain.Request
		r.published = model.DrainReport{}
		r.saidDrained = false
		r.resetGap()
	}
	if count.Drained() && !r.saidDrained {
		r.saidDrained = true
		r.resetGap() // somebody waits for this one
	}
	report := model.DrainReport{
		Request: drain.Request,
		Drained: count.Drained(),
		Message: fmt.Sprint("Node ", drain.Node.Name.Name, " ", status.DescribeDrain(count)),
	}
	if report == r.published || time.Now().Before(r.notBefore) {
		return
	}
	r.notBefore = time.Now().Add(r.gap)
	r.gap = min(2*r.gap, maxReportGap)
	r.busy.Store(true)
	r.publishing.Go(func() {
		defer r.busy.Store(false)
		r.publish(ctx, drain.Node, report)
	})
}

func (r *reporter) resetGap() {
	r.gap = minReportGap
	r.notBefore = time.Time{}
}

func (r *reporter) publish(ctx context.Context, node model.Object, report model.DrainReport) {
	r.log.Info("The node is drained", zap.String("progress", report.Message))
	err := r.events.Publish(ctx, node, report)
	switch {
	case err == nil:
		r.published = report
	case ctx.Err() == nil:
		r.log.Warn("Could not record the drain's progress in an Event; trying again", zap.Error(err))
	}
}

func (r *reporter) wait() { r.publishing.Wait() }
