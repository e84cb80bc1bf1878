package publisher_test

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/zap"

	"github.com/fairlead-lb/fairlead/internal/expect"
	"github.com/fairlead-lb/fairlead/internal/model"
	"github.com/fairlead-lb/fairlead/internal/publisher"
	"github.com/fairlead-lb/fairlead/internal/timetest"
)

// cluster is the state of all its nodes, and the API server that they write to.
type cluster struct {
	mu       sync.Mutex
	size     int
	state    model.NodeState
	churning bool // the state differs at each look
	readErr  error
	writeErr error

	requests   int
	stored     model.NodeState
	lastWrite  time.Time
	longestGap time.Duration
}

func start(t *testing.T, size, running int) *cluster {
	c := &cluster{size: size, lastWrite: time.Now()}
	var group sync.WaitGroup
	t.Cleanup(group.Wait)
	for range running {
		group.Go(func() { _ = publisher.New(c, c, zap.NewNop()).Run(t.Context()) })
	}
	return c
}

// after lets time pass, and then calls do with the lock.
func (c *cluster) after(d time.Duration, do func()) {
	time.Sleep(d)
	synctest.Wait()
	c.mu.Lock()
	defer c.mu.Unlock()
	do()
}

func (c *cluster) Read(context.Context) (model.NodeSnapshot, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.churning {
		c.state.ProblemCount++
	}
	return model.NodeSnapshot{ClusterSize: c.size, State: c.state}, c.readErr
}

func (c *cluster) WriteReport(_ context.Context, _ model.Object, state model.NodeState, _ time.Duration) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.requests++
	if c.writeErr == nil {
		c.stored = state
		c.longestGap = max(c.longestGap, time.Since(c.lastWrite))
		c.lastWrite = time.Now()
	}
	return c.writeErr
}

func TestChangeIsWrittenWithinASecondAndIdlenessWithinTheHeartbeat(t *testing.T) {
	for _, size := range []int{3, 500, 5000} {
		timetest.Test(t, func(t *testing.T) {
			c := start(t, size, 1)
			c.after(time.Hour, func() { c.state.Drained = true })
			c.after(time.Second, func() {
				expect.Equal(t, true, c.stored.Drained)
				if heartbeat := publisher.PaceFor(size).Heartbeat; c.longestGap > heartbeat {
					t.Errorf("with %d nodes, %s passed between two writes", size, c.longestGap)
				}
			})
		})
	}
}

// The figures are those of docs/reference/status.md.
func TestCostOfReportsAt500Nodes(t *testing.T) {
	want := publisher.Pace{Change: 10 * time.Second, Heartbeat: 30 * time.Second, ValidFor: 90 * time.Second}
	expect.Equal(t, want, publisher.PaceFor(500))
	timetest.Test(t, func(t *testing.T) {
		const seconds = 120
		c := start(t, 500, 500)
		for _, phase := range []struct {
			churning    bool
			least, most int
		}{{false, 16, 20}, {true, 45, 50}} {
			c.after(0, func() { c.churning = phase.churning })
			c.after(30*time.Second, func() { c.requests = 0 })
			c.after(seconds*time.Second, func() {
				if c.requests < phase.least*seconds || c.requests > phase.most*seconds {
					t.Errorf("%+v: %d writes in %d seconds", phase, c.requests, seconds)
				}
			})
		}
	})
}

func TestFailedWriteIsRepeatedSoonUnlessItIsRefused(t *testing.T) {
	for failure, requests := range map[error]int{
		errors.New("the server is away"):              33,
		fmt.Errorf("%w: forbidden", model.ErrRefused): 7,
	} {
		timetest.Test(t, func(t *testing.T) {
			c := start(t, 3, 1)
			c.after(0, func() {
				c.writeErr = failure
				c.state.Drained = true
			})
			c.after(time.Minute, func() {
				expect.Equal(t, requests, c.requests)
				c.writeErr = nil
			})
			c.after(10*time.Second, func() { expect.Equal(t, true, c.stored.Drained) })
		})
	}
}

func TestFirstReportIsConfirmed(t *testing.T) {
	timetest.Test(t, func(t *testing.T) {
		c := start(t, 500, 1)
		c.after(0, func() { c.stored.Drained = true }) // by the previous agent
		c.after(2*time.Second, func() { expect.Equal(t, false, c.stored.Drained) })
	})
}

func TestAgentThatCannotSayHowItStandsSendsNoHeartbeat(t *testing.T) {
	timetest.Test(t, func(t *testing.T) {
		c := start(t, 3, 1)
		c.after(0, func() { c.readErr = errors.New("the loop does not answer") })
		c.after(time.Minute, func() { expect.Equal(t, 1, c.requests) })
	})
}
