package bfd

import (
	"context"
	"sync"
	"testing"
	"time"

	"github.com/fairlead-lb/fairlead/internal/expect"
	"github.com/fairlead-lb/fairlead/internal/model"
	"github.com/fairlead-lb/fairlead/internal/timetest"
)

func TestPassedSessionKeepsTheNeighbourUpAndEndsInSilence(t *testing.T) {
	timetest.Test(t, func(t *testing.T) {
		a, b := link(t, usual, usual)
		a.Pass()
		pass(time.Minute)
		a.stop()
		pass(time.Millisecond)
		expect.Equal(t, nil, b.history().changes)
	})
}

func TestResumedSessionIsTheSameAndNoticesSilence(t *testing.T) {
	timetest.Test(t, func(t *testing.T) {
		a, _ := link(t, usual, usual)
		m, err := resumeMachine(a.Pass())
		if err != nil || *m != *a.machine {
			t.Fatalf("got %+v, %v; want %+v", m, err, a.machine)
		}

		next := &end{Session: newSession(m, func([]byte) {}, func() {})}
		ctx, stop := context.WithCancel(t.Context())
		var running sync.WaitGroup
		running.Go(func() { next.Run(ctx, next.note) })
		pass(3 * usual.Interval)
		expect.Equal(t, []Change{{State: model.BFDDown, Failed: true}}, next.history().changes)
		stop()
		running.Wait()
	})
}
