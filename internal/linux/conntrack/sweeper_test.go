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

	"github.com/fairlead-lb/fairlead/internal/model"
)

var (
	dns     = udp("10.96.0.1:53")
	web     = tcp("10.96.0.1:80")
	left    = at("10.244.0.1:53")
	stays   = at("10.244.0.2:53")
	joins   = at("10.244.0.3:53")
	onlyOld = []netip.AddrPort{left}
)

// dump is a sweep that has started, and lasts until the test gives its result.
type dump struct {
	stale  func(Flow) bool
	result chan error
	scopes []scope
}

func keeping(backends ...netip.AddrPort) Keep {
	var keep Keep
	for _, addr := range backends {
		keep.Backends = append(keep.Backends, model.Backend{Addr: model.Pack(addr)})
	}
	return keep
}

// newFakeSweeper returns a Sweeper whose dumps arrive on the channel.
func newFakeSweeper() (*Sweeper, chan dump) {
	dumps := make(chan dump)
	sweeper := NewSweeper(zap.NewNop())
	deleteFlows := func(_ context.Context, scopes []scope, stale func(Flow) bool) error {
		d := dump{stale: stale, result: make(chan error), scopes: scopes}
		dumps <- d
		return <-d.result
	}
	sweeper.datagrams.deleteFlows = deleteFlows
	sweeper.connections.deleteFlows = deleteFlows
	return sweeper, dumps
}

func startSweeper(t *testing.T) (*Sweeper, chan dump) {
	sweeper, dumps := newFakeSweeper()
	go func() { _ = sweeper.Run(t.Context()) }()
	return sweeper, dumps
}

// finish checks which of the three backends would lose their flows.
func (d dump) finish(t *testing.T, want []netip.AddrPort) {
	t.Helper()
	var got []netip.AddrPort
	for _, backend := range []netip.AddrPort{left, stays, joins} {
		if d.stale(Flow{Frontend: dns, Backend: backend}) {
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
		sweeper.Sweep(Stale{dns: keeping(stays)})
		running := <-dumps
		sweeper.Sweep(Stale{dns: keeping(stays)})
		sweeper.Spare(dns, keeping(stays, joins))
		running.finish(t, onlyOld)
		(<-dumps).finish(t, onlyOld)
	})
}

func TestSpareReachesARetry(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		sweeper, dumps := startSweeper(t)
		sweeper.Sweep(Stale{dns: {}})
		failing := <-dumps
		sweeper.Spare(dns, keeping(stays))
		failing.result <- errors.New("no memory")
		synctest.Wait()
		sweeper.Spare(dns, keeping(stays, joins))
		(<-dumps).finish(t, onlyOld)
	})
}

func TestSpareStartsNoSweepAndBindsNoLaterOne(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		sweeper, dumps := startSweeper(t)
		sweeper.Spare(dns, keeping(stays, joins))
		sweeper.Sweep(Stale{udp("10.96.0.2:53"): {}})
		(<-dumps).finish(t, nil)
		sweeper.Sweep(Stale{dns: keeping(stays)})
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
			{idle: 0, wantWait: maxDatagramPause, lasts: 3000 * ms},
			{idle: maxDatagramPause, wantWait: 0, lasts: 0},
		} {
			time.Sleep(step.idle)
			asked := time.Now()
			sweeper.Sweep(Stale{dns: keeping(stays, joins)})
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

func TestChurnOfConnectionsTakesATenthOfTheTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		sweeper, dumps := startSweeper(t)
		const lasts = 200 * time.Millisecond
		sweeper.Sweep(Stale{web: {}})
		first := <-dumps
		begun := time.Now()
		for range 100 {
			sweeper.Sweep(Stale{web: keeping(stays)})
			time.Sleep(lasts / 100)
		}
		first.result <- nil
		second := <-dumps
		if got := time.Since(begun); got != 10*lasts {
			t.Errorf("the second sweep began %s after the first, want %s", got, 10*lasts)
		}
		second.result <- nil
		select {
		case third := <-dumps:
			t.Error("the requests did not share a sweep")
			third.result <- nil
		case <-time.After(time.Hour):
		}
	})
}

func TestConnectionsDoNotHoldUpDatagrams(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		sweeper, dumps := startSweeper(t)
		sweeper.Sweep(Stale{web: {}})
		slow := <-dumps
		sweeper.Sweep(Stale{dns: keeping(stays, joins)})
		(<-dumps).finish(t, onlyOld)
		slow.result <- nil
	})
}

func TestLaterRequestsForgetNoBypass(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		sweeper, dumps := newFakeSweeper()
		sweeper.Sweep(Stale{web: {Bypassed: true}})
		sweeper.Spare(web, keeping(stays))
		sweeper.Sweep(Stale{web: keeping(stays)})
		go func() { _ = sweeper.Run(t.Context()) }()
		d := <-dumps
		if !d.stale(Flow{Frontend: web, Backend: web.AddrPort()}) || len(d.scopes) != 2 {
			t.Errorf("a handshake older than its Service stays; the dumps are %+v", d.scopes)
		}
		d.result <- nil
	})
}

func TestExitDoesTheSweepThatWaits(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		sweeper, dumps := newFakeSweeper()
		ctx, exit := context.WithCancel(t.Context())
		go func() { _ = sweeper.Run(ctx) }()
		sweeper.Sweep(Stale{web: keeping(stays)})
		first := <-dumps
		time.Sleep(time.Second)
		first.result <- nil
		sweeper.Sweep(Stale{web: {}})
		exit()
		last := <-dumps
		if !last.stale(Flow{Frontend: web, Backend: stays, Status: DNAT | Answered}) {
			t.Error("a connection to the removed frontend stays")
		}
		last.result <- nil
	})
}
