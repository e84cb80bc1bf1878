package conntrack

import (
	"context"
	"errors"
	"net/netip"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/zap"
)

var (
	dns     = udp("10.96.0.1:53")
	left    = at("10.244.0.1:53")
	stays   = at("10.244.0.2:53")
	joins   = at("10.244.0.3:53")
	onlyOld = []netip.AddrPort{left}
)

// dump is a sweep that has started, and lasts until the test gives its result.
type dump struct {
	stale  func(flow) bool
	result chan error
}

// startSweeper runs a Sweeper whose dumps arrive on the channel.
func startSweeper(t *testing.T) (*Sweeper, chan dump) {
	dumps := make(chan dump)
	sweeper := NewSweeper(zap.NewNop())
	sweeper.deleteFlows = func(_ context.Context, _ []scope, stale func(flow) bool) error {
		d := dump{stale, make(chan error)}
		dumps <- d
		return <-d.result
	}
	go func() { _ = sweeper.Run(t.Context()) }()
	return sweeper, dumps
}

// finish checks which of the three backends would lose their flows.
func (d dump) finish(t *testing.T, want []netip.AddrPort) {
	t.Helper()
	var got []netip.AddrPort
	for _, backend := range []netip.AddrPort{left, stays, joins} {
		if d.stale(flow{dns, backend}) {
			got = append(got, backend)
		}
	}
	if !slices.Equal(got, want) {
		t.Errorf("the flows of %v are deleted, want those of %v", got, want)
	}
	d.result <- nil
}

func TestSpareReachesARunningSweepAndAWaitingOne(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		sweeper, dumps := startSweeper(t)
		sweeper.Sweep(Stale{dns: {stays}})
		running := <-dumps
		sweeper.Sweep(Stale{dns: {stays}})
		sweeper.Spare(dns, []netip.AddrPort{joins})
		running.finish(t, onlyOld)
		(<-dumps).finish(t, onlyOld)
	})
}

func TestSpareReachesARetry(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		sweeper, dumps := startSweeper(t)
		sweeper.Sweep(Stale{dns: nil})
		failing := <-dumps
		sweeper.Spare(dns, []netip.AddrPort{stays})
		failing.result <- errors.New("no memory")
		synctest.Wait()
		sweeper.Spare(dns, []netip.AddrPort{joins})
		(<-dumps).finish(t, onlyOld)
	})
}

func TestSpareStartsNoSweepAndBindsNoLaterOne(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		sweeper, dumps := startSweeper(t)
		sweeper.Spare(dns, []netip.AddrPort{joins})
		sweeper.Sweep(Stale{udp("10.96.0.2:53"): nil})
		(<-dumps).finish(t, nil)
		sweeper.Sweep(Stale{dns: {stays}})
		(<-dumps).finish(t, []netip.AddrPort{left, joins})
	})
}

// The clock is synctest's, so these times are exact.
func TestOnlyASweepThatFollowsAnotherWaits(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		sweeper, dumps := startSweeper(t)
		const ms = time.Millisecond
		for i, step := range []struct{ idle, wantWait, lasts time.Duration }{
			{idle: 0, wantWait: 0, lasts: 5 * ms},
			{idle: 0, wantWait: 5 * ms, lasts: 3000 * ms},
			{idle: 0, wantWait: maxPause, lasts: 3000 * ms},
			{idle: maxPause, wantWait: 0, lasts: 0},
		} {
			time.Sleep(step.idle)
			asked := time.Now()
			sweeper.Sweep(Stale{dns: {stays, joins}})
			running := <-dumps
			if got := time.Since(asked); got != step.wantWait {
				t.Errorf("sweep %d started after %s, want %s", i, got, step.wantWait)
			}
			time.Sleep(step.lasts)
			running.finish(t, onlyOld)
			synctest.Wait()
		}
	})
}
