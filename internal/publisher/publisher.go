// Package publisher keeps a node's NodeReport current, at a rate that the API server can bear from every node.
// It only reads from the agent, so no announcement waits for it.
package publisher

import (
	"context"
	"errors"
	"math/rand/v2"
	"reflect"
	"time"

	"go.uber.org/zap"
	"golang.org/x/time/rate"

	"github.com/fairlead-lb/fairlead/internal/model"
)

const (
	pollInterval = time.Second
	// burst lets a fault, its explanation and its end each be written at once.
	burst = 3
	// confirmAfter is when the first report is written again. The previous agent's last may have landed after it.
	confirmAfter = 2 * time.Second
)

// Source reads how the node stands.
type Source interface {
	Read(context.Context) (model.NodeSnapshot, error)
}

// Writer writes the report. An error wraps [model.ErrRefused] if asking again soon is of no use.
type Writer interface {
	WriteReport(ctx context.Context, node model.Object, state model.NodeState, validFor time.Duration) error
}

// Pace is how often each node of a cluster writes.
type Pace struct {
	// Change is the least average time between two writes, and Heartbeat the most between any two.
	Change, Heartbeat time.Duration
	// ValidFor lets a report outlast a heartbeat that is lost, and one that is late.
	ValidFor time.Duration
}

// PaceFor keeps all nodes together under 50 writes a second.
func PaceFor(nodes int) Pace {
	const (
		perNode  = time.Second / 50
		maxNodes = 15000 // keeps ValidFor within what the CRD takes
	)
	change := max(2*time.Second, time.Duration(min(nodes, maxNodes))*perNode)
	heartbeat := max(10*time.Second, 3*change.Round(time.Second))
	return Pace{Change: change, Heartbeat: heartbeat, ValidFor: 3 * heartbeat}
}

// Publisher writes one node's report.
type Publisher struct {
	source Source
	writer Writer
	log    *zap.Logger

	limiter     *rate.Limiter
	written     *model.NodeState // nil while what the API server has is not known
	renewAt     time.Time
	pausedUntil time.Time
	hasWritten  bool
	failing     bool // the log has a write's error
}

// New returns a Publisher, which does nothing until it is run.
func New(source Source, writer Writer, log *zap.Logger) *Publisher {
	limiter := rate.NewLimiter(rate.Every(PaceFor(1).Change), burst)
	return &Publisher{source: source, writer: writer, log: log, limiter: limiter}
}

// Run publishes until ctx ends. No failure ends it. The last report stays, as another agent may take this one's place.
func (p *Publisher) Run(ctx context.Context) error {
	ticker := time.NewTicker(pollInterval)
	defer ticker.Stop()
	for {
		p.poll(ctx, time.Now())
		select {
		case <-ctx.Done():
			return nil
		case <-ticker.C:
		}
	}
}

func (p *Publisher) poll(ctx context.Context, now time.Time) {
	if now.Before(p.pausedUntil) || p.limiter.TokensAt(now) < 1 {
		return
	}
	snapshot, err := p.source.Read(ctx)
	if err != nil {
		return // an agent that cannot say how it stands must let its report run out
	}
	if now.Before(p.renewAt) && reflect.DeepEqual(p.written, &snapshot.State) {
		return
	}
	pace := PaceFor(snapshot.ClusterSize)
	p.limiter.SetLimitAt(now, rate.Every(pace.Change))
	p.limiter.ReserveN(now, 1)

	err = p.writer.WriteReport(ctx, snapshot.Node, snapshot.State, pace.ValidFor)
	if ctx.Err() != nil {
		return
	}
	p.logResult(err)
	p.written = nil
	switch {
	case err == nil && !p.hasWritten:
		p.hasWritten = true
		p.written = &snapshot.State
		p.renewAt = now.Add(confirmAfter)
	case err == nil:
		p.written = &snapshot.State
		// A change that reaches all nodes would otherwise keep their heartbeats in step.
		p.renewAt = now.Add(pace.Heartbeat - pollInterval - rand.N(pace.Heartbeat/10))
	case errors.Is(err, model.ErrRefused):
		p.pausedUntil = now.Add(pace.Heartbeat)
	}
}

func (p *Publisher) logResult(err error) {
	switch {
	case err == nil && p.failing:
		p.log.Info("The node's NodeReport is written again")
	case err == nil, p.failing:
	case errors.Is(err, model.ErrRefused):
		p.log.Warn("Going on without a NodeReport, so no condition or cluster-wide command sees this node",
			zap.Error(err), zap.String("remedy", "apply the CRDs and the ClusterRole from the manifests"))
	default:
		p.log.Warn("Could not write the node's NodeReport; trying again", zap.Error(err))
	}
	p.failing = err != nil
}
