package drain

import (
	"context"
	"errors"
	"net/netip"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/zap"

	"github.com/fairlead-lb/fairlead/internal/expect"
	"github.com/fairlead-lb/fairlead/internal/model"
	"github.com/fairlead-lb/fairlead/internal/timetest"
)

var (
	vip      = frontend("203.0.113.1:80")
	nodePort = frontend("10.0.1.11:30080")
	outsider = netip.MustParseAddr("198.51.100.2")
	nodeAddr = netip.MustParseAddr("10.0.1.11")
	ownPod   = netip.MustParseAddr("10.244.1.2")
)

func frontend(text string) model.FrontendKey {
	return model.KeyOf(netip.MustParseAddrPort(text), model.TCP)
}

type connection struct {
	client netip.Addr
	to     model.FrontendKey
}

// world is the loop, the kernel and the API server. Its lock is the test's, except while that waits.
type world struct {
	mu          sync.Mutex
	drain       *model.Drain
	open        []connection
	countErr    error
	countTime   time.Duration
	publishErr  error
	publishTime time.Duration

	drainBegun chan struct{}

	asked   int
	dumps   int
	count   model.DrainCount
	holds   time.Duration
	reports []model.DrainReport
}

func inWorld(t *testing.T, test func(*testing.T, *world)) {
	timetest.Test(t, func(t *testing.T) {
		w := &world{drainBegun: make(chan struct{}, 1), drain: &model.Drain{
			Node:          model.Object{Name: model.NamespacedName{Name: "node1"}},
			Since:         time.Now(),
			Settled:       true,
			VIPFrontends:  map[model.FrontendKey]bool{vip: true},
			NodeFrontends: map[model.FrontendKey]bool{nodePort: true},
			NodeAddrs:     []netip.Addr{nodeAddr},
			PodCIDRs:      model.Prefixes{netip.MustParsePrefix("10.244.0.0/16")},
		}}
		monitor := &Monitor{Agent: w, Connections: w, Events: w, Log: zap.NewNop()}
		w.mu.Lock()
		defer w.mu.Unlock()
		go func() { _ = monitor.Run(t.Context()) }()
		test(t, w)
	})
}

// pass lets the monitor run. The first count comes at once, and then one a second.
func (w *world) pass(d time.Duration) {
	w.mu.Unlock()
	defer w.mu.Lock()
	time.Sleep(d)
	synctest.Wait()
}

// spend takes time in a method that holds the lock.
func (w *world) spend(ctx context.Context, d time.Duration) {
	w.mu.Unlock()
	defer w.mu.Lock()
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
}

func (w *world) Drain(context.Context) (*model.Drain, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.asked++
	if w.drain == nil {
		return nil, nil
	}
	return new(*w.drain), nil
}

func (w *world) DrainBegun() <-chan struct{} { return w.drainBegun }

func (w *world) DrainRequest(context.Context) (string, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.drain == nil {
		return "", nil
	}
	return w.drain.Request, nil
}

func (w *world) SetDrainCount(
	_ context.Context, of *model.Drain, count model.DrainCount, holds time.Duration,
) (bool, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.count = count
	w.holds = holds
	return w.drain != nil && w.drain.Since.Equal(of.Since), nil
}

func (w *world) CountOpen(ctx context.Context, match func(netip.Addr, model.FrontendKey) bool) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.dumps++
	w.spend(ctx, w.countTime)
	count := 0
	for _, c := range w.open {
		if match(c.client, c.to) {
			count++
		}
	}
	return count, w.countErr
}

func (*world) Close() {}

func (w *world) Publish(ctx context.Context, _ model.Object, report model.DrainReport) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.spend(ctx, w.publishTime)
	if w.publishErr == nil {
		w.reports = append(w.reports, report)
	}
	return w.publishErr
}

func (w *world) lastReport() model.DrainReport { return w.reports[len(w.reports)-1] }

func TestOnlyConnectionsFromOutsideCount(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		for c, want := range map[connection]int{
			{outsider, vip}:                         1,
			{outsider, nodePort}:                    1,
			{ownPod, nodePort}:                      1,
			{ownPod, vip}:                           0,
			{nodeAddr, vip}:                         0,
			{nodeAddr, nodePort}:                    0,
			{outsider, frontend("10.0.1.11:10256")}: 0,
		} {
			w.open = []connection{c}
			w.pass(2 * time.Second)
			if w.count != (model.DrainCount{Connections: want}) {
				t.Errorf("%v gave %+v, want %d", c, w.count, want)
			}
		}
	})
}

func TestZeroNeedsASettledDrainAndTwoCountsThatSucceed(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		needsTwoCounts := func() {
			t.Helper()
			w.pass(time.Second)
			expect.Says(t, w.count.Unknown, "second count")
			w.pass(time.Second)
			expect.Equal(t, true, w.count.Drained())
		}
		w.drain.Settled = false
		w.pass(10 * time.Second)
		expect.Says(t, w.count.Unknown, "a router may still have")
		expect.Equal(t, false, w.lastReport().Drained)
		w.drain.Settled = true
		needsTwoCounts()
		expect.Equal(t, true, w.lastReport().Drained)

		w.countErr = errors.New("no buffer space")
		w.pass(5 * time.Second)
		expect.Says(t, w.count.Unknown, "no buffer space")
		expect.Equal(t, false, w.lastReport().Drained)
		w.countErr = nil
		needsTwoCounts()

		w.drain.Since = time.Now()
		needsTwoCounts()
	})
}

func TestCountingTakesATenthOfTheTimeAndNoneWithoutADrain(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.countTime = 3 * time.Second
		w.pass(299 * time.Second)
		expect.Equal(t, 10, w.dumps)
		expect.Equal(t, true, w.holds > 30*time.Second)
		w.drain = nil
		w.pass(time.Hour)
		expect.Equal(t, 10, w.dumps)
	})
}

func TestLoopIsLeftAloneUntilADrainBegins(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		later := w.drain
		w.drain = nil
		w.pass(time.Hour)
		expect.Equal(t, 1, w.asked)

		w.drain = later
		w.drainBegun <- struct{}{}
		w.pass(0)
		expect.Equal(t, 1, w.dumps)
		w.pass(time.Second)
		expect.Equal(t, true, w.count.Drained())
	})
}

func TestNewRequestEndsThePauseAfterASlowCount(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.countTime = 5 * time.Second
		w.pass(10 * time.Second)
		w.drain.Request = "token"
		w.pass(7 * time.Second)
		expect.Equal(t, "token", w.lastReport().Request)
	})
}

func TestEventsAreFewButZeroAndANewRequestAreSaidAtOnce(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		for range 600 {
			w.open = append(w.open, connection{outsider, vip})
			w.pass(time.Second)
		}
		expect.Equal(t, 14, len(w.reports))
		w.open = nil
		w.pass(2 * time.Second)
		drained := model.DrainReport{Drained: true, Message: "Node node1 carries no connection from outside any more"}
		expect.Equal(t, drained, w.lastReport())

		before := len(w.reports)
		w.pass(time.Hour)
		w.drain.Request = "token"
		w.pass(time.Second)
		drained.Request = "token"
		expect.Equal(t, []model.DrainReport{drained}, w.reports[before:])
	})
}

func TestAPIServerThatHangsHoldsUpNoCountAndLosesNoReport(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.publishErr = errors.New("timed out")
		w.publishTime = 15 * time.Second
		w.pass(40 * time.Second)
		expect.Equal(t, 41, w.dumps)
		w.publishErr = nil
		w.pass(time.Minute)
		expect.Equal(t, true, w.lastReport().Drained)
	})
}
