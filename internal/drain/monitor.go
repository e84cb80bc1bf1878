// Package drain counts the connections from outside that a drained node still carries, so that
// an operator knows when to reboot it. It tells the control loop, and the cluster by Events.
//
// It says zero only when that is certain. While the node is not drained, it does nothing.
package drain

import (
	"context"
	"net/netip"
	"slices"
	"time"

	"go.uber.org/zap"

	"github.com/fairlead-lb/fairlead/internal/model"
)

const (
	minPause = time.Second
	// pauseFactor keeps counting to a tenth of the time, however large the table.
	pauseFactor = 9
	// countSlack is how late the next count may be before the last is out of date.
	countSlack   = 5 * time.Second
	countTimeout = time.Minute
)

// Agent is the control loop.
type Agent interface {
	// Drain returns nil while the node is not drained.
	Drain(context.Context) (*model.Drain, error)
	DrainBegun() <-chan struct{}
	DrainRequest(context.Context) (string, error)
	SetDrainCount(ctx context.Context, of *model.Drain, count model.DrainCount, holds time.Duration) (bool, error)
}

// Connections is the kernel's table of them.
type Connections interface {
	CountOpen(ctx context.Context, match func(client netip.Addr, to model.FrontendKey) bool) (int, error)
	// Close releases what counting holds. A later count works all the same.
	Close()
}

// Events takes reports to the cluster.
type Events interface {
	Publish(context.Context, model.Object, model.DrainReport) error
}

// Monitor follows the drains of one node.
type Monitor struct {
	Agent       Agent
	Connections Connections
	// PrefixesOn returns what is routed to the links that a PodLink names.
	PrefixesOn func(podLink string) (model.Prefixes, error)
	Events     Events
	Log        *zap.Logger

	// emptySince is the Since of the drain whose last count was zero after it had settled.
	emptySince time.Time
	// nextCount and request are as of the last count.
	nextCount time.Time
	request   string
}

// Run counts until ctx ends. It may be called again after that.
func (m *Monitor) Run(ctx context.Context) error {
	m.emptySince = time.Time{}
	defer m.Connections.Close()
	reports := newReporter(m.Events, m.Log)
	defer reports.wait()
	for {
		mayBeDrained := true
		if m.isDue(ctx) {
			mayBeDrained = m.step(ctx, reports)
		}
		var next <-chan time.Time
		if mayBeDrained {
			next = time.After(minPause)
		}
		select {
		case <-ctx.Done():
			return nil
		case <-m.Agent.DrainBegun():
		case <-next:
		}
	}
}

// isDue ends a pause if somebody has just asked: "fairlead drain" does not wait long for its first answer.
func (m *Monitor) isDue(ctx context.Context) bool {
	if !time.Now().Before(m.nextCount) {
		return true
	}
	request, err := m.Agent.DrainRequest(ctx)
	return err == nil && request != m.request
}

func (m *Monitor) step(ctx context.Context, reports *reporter) (mayBeDrained bool) {
	start := time.Now()
	drain, err := m.Agent.Drain(ctx)
	if err != nil {
		return true // the loop's own status says why it does not answer
	}
	if drain == nil {
		return false
	}
	count := m.confirmedCount(ctx, drain)
	took := time.Since(start)
	pause := max(minPause, pauseFactor*took)
	m.nextCount = time.Now().Add(pause)
	m.request = drain.Request

	current, err := m.Agent.SetDrainCount(ctx, drain, count, pause+2*took+countSlack)
	if err == nil && current {
		reports.offer(ctx, drain, count)
	}
	return true
}

// confirmedCount believes only the second zero in a row: a dump can miss entries while the table changes.
func (m *Monitor) confirmedCount(ctx context.Context, drain *model.Drain) model.DrainCount {
	wasEmpty := m.emptySince.Equal(drain.Since)
	m.emptySince = time.Time{}
	connections, err := m.count(ctx, drain)
	switch {
	case err != nil:
		return model.DrainCount{Unknown: "the count failed: " + err.Error()}
	case connections > 0:
		return model.DrainCount{Connections: connections}
	case !drain.Settled:
		return model.DrainCount{Unknown: "none is open, but a router may still have the node's routes"}
	}
	m.emptySince = drain.Since
	if !wasEmpty {
		return model.DrainCount{Unknown: "none is open, which a second count has yet to confirm"}
	}
	return model.DrainCount{}
}

func (m *Monitor) count(ctx context.Context, drain *model.Drain) (int, error) {
	pods := drain.PodCIDRs
	if drain.PodLink != "" {
		var err error
		pods, err = m.PrefixesOn(drain.PodLink)
		if err != nil {
			return 0, err
		}
	}
	ctx, cancel := context.WithTimeout(ctx, countTimeout)
	defer cancel()
	return m.Connections.CountOpen(ctx, func(client netip.Addr, to model.FrontendKey) bool {
		// A pod that reaches a VIP here is this node's, since its own node would have taken the connection.
		// One that comes to the node's address may be any node's.
		counted := drain.NodeFrontends[to] || drain.VIPFrontends[to] && !pods.Contains(client)
		return counted && !slices.Contains(drain.NodeAddrs, client)
	})
}
