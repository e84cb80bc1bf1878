package conntrack

import (
	"context"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/fairlead-lb/fairlead/internal/model"
)

// A pause follows each sweep, so that a stream of changes shares dumps.
const (
	maxDatagramPause = 250 * time.Millisecond
	// connectionPauseFactor keeps the sweeps of TCP and SCTP to a tenth of the time, unless each takes over a second.
	connectionPauseFactor = 9
	maxConnectionPause    = 9 * time.Second
)

// datagramPause is short, since a UDP flow gets no answer while it waits.
func datagramPause(sweep time.Duration) time.Duration { return min(sweep, maxDatagramPause) }

func connectionPause(sweep time.Duration) time.Duration {
	return min(connectionPauseFactor*sweep, maxConnectionPause)
}

// Sweeper deletes stale flows in the background, since reading a full table takes seconds.
type Sweeper struct {
	// TCP has far more changes and entries, and must not hold up UDP.
	datagrams, connections *lane
}

// NewSweeper returns a Sweeper, which does nothing until it is run.
func NewSweeper(log *zap.Logger) *Sweeper {
	return &Sweeper{datagrams: newLane(datagramPause, log), connections: newLane(connectionPause, log)}
}

func (s *Sweeper) laneOf(key model.FrontendKey) *lane {
	if key.Protocol == model.UDP {
		return s.datagrams
	}
	return s.connections
}

// Sweep asks for the flows to be deleted, and returns at once. It overrides
// what was asked for the same frontends before and has not been started.
func (s *Sweeper) Sweep(stale Stale) {
	for _, l := range []*lane{s.datagrams, s.connections} {
		l.request(stale, func(key model.FrontendKey) bool { return s.laneOf(key) == l })
	}
}

// Spare has every sweep of the frontend that has been asked for, whether it waits, runs or is tried
// again, keep these flows instead. It returns at once. Call it before a backend joins the frontend.
func (s *Sweeper) Spare(key model.FrontendKey, keep Keep) { s.laneOf(key).amend(key, keep) }

// Run sweeps until ctx ends.
func (s *Sweeper) Run(ctx context.Context) error {
	var lanes sync.WaitGroup
	lanes.Go(func() { s.datagrams.run(ctx) })
	lanes.Go(func() { s.connections.run(ctx) })
	lanes.Wait()
	return nil
}
