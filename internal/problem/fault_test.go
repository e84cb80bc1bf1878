package problem

import (
	"testing"
	"time"

	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"github.com/fairlead-lb/fairlead/internal/expect"
	"github.com/fairlead-lb/fairlead/internal/model"
)

// rig is a Tracker with a clock.
type rig struct {
	*Tracker[string]
	events  recorder
	logs    *observer.ObservedLogs
	clock   time.Time
	deleted bool
}

func newRig() *rig {
	core, logs := observer.New(zap.InfoLevel)
	r := &rig{logs: logs, clock: time.Date(2026, time.January, 1, 0, 0, 0, 0, time.UTC)}
	r.Tracker = NewTracker[string](&r.events, func(model.Object) bool { return !r.deleted }, zap.New(core))
	r.Remind(r.clock)
	return r
}

func (r *rig) pass(d time.Duration) {
	for range d / time.Second {
		r.clock = r.clock.Add(time.Second)
		r.Remind(r.clock)
	}
}

// expectEnds checks the ends since the last call, at the Recorder and in the log.
func (r *rig) expectEnds(t *testing.T, want ...[]model.Problem) {
	t.Helper()
	expect.Alike(t, want, r.events.cleared)
	expect.Equal(t, len(want), r.logs.FilterMessage("A problem has cleared").Len())
	r.events.cleared = nil
	r.logs.TakeAll()
}

func TestEndIsToldOnceTheFaultHasStayedAway(t *testing.T) {
	r := newRig()
	for _, hold := range []time.Duration{15 * time.Second, 30 * time.Second} {
		r.Set("web", problems("a"))
		r.events.expect(t, "a")
		r.Set("web", nil)
		r.pass(hold)
		r.expectEnds(t)
		r.pass(time.Second)
		r.expectEnds(t, problems("a"))
	}

	r.pass(2 * time.Hour)
	r.expectEnds(t)
	expect.Equal(t, 0, len(r.faults))
}

func TestNewWordingIsNoEnd(t *testing.T) {
	r := newRig()
	r.Set("web", problems("a"))
	r.pass(time.Second)
	r.Set("web", problems("b"))
	r.pass(time.Minute)
	r.Set("web", nil)
	r.pass(5 * time.Second)
	r.Set("other source", problems("c"))
	r.pass(time.Minute)
	r.events.expect(t, "a", "b", "c")
	r.expectEnds(t)

	r.Set("other source", nil)
	r.pass(time.Minute)
	r.expectEnds(t, problems("c", "b", "a"))
}

func TestEachReasonAndObjectEndsByItself(t *testing.T) {
	r := newRig()
	standing := problems("mended", "other reason", "other object")
	standing[1].Reason = model.PortConflict
	standing[2].Object.UID = "2"
	r.Set("web", standing)
	r.Set("web", standing[1:])
	r.pass(time.Minute)
	r.expectEnds(t, standing[:1])
}

func TestDeletionIsNoEnd(t *testing.T) {
	r := newRig()
	r.Set("web", problems("a"))
	r.Set("web", nil) // as when the slices of a namespace go before its Services
	r.pass(5 * time.Second)
	r.deleted = true
	r.pass(time.Minute)
	r.expectEnds(t)
	expect.Equal(t, 0, len(r.faults))
}

func TestFlappingFaultMakesFewEvents(t *testing.T) {
	for _, seconds := range []time.Duration{1, 16, 65, 250, 490, 610} {
		r := newRig()
		end := r.clock.Add(time.Hour)
		for r.clock.Before(end) {
			r.Set("web", problems("a"))
			r.pass(time.Second)
			r.Set("web", nil)
			r.pass(seconds * time.Second)
		}
		raised, cleared := len(r.events.raised), len(r.events.cleared)
		if raised == 0 || raised > 12 || cleared > 7 {
			t.Errorf("away for %d s at a time: raised %d times and cleared %d times in an hour",
				seconds, raised, cleared)
		}
	}
}

func TestOldWordingsAreForgotten(t *testing.T) {
	r := newRig()
	r.Set("web", problems("old"))
	r.Set("web", problems("new"))
	r.pass(2 * time.Hour)
	r.Set("web", nil)
	r.pass(time.Minute)
	r.expectEnds(t, problems("new"))
}
