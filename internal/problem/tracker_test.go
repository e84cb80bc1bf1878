package problem

import (
	"slices"
	"testing"
	"time"

	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"github.com/fairlead-lb/fairlead/internal/model"
)

type recorder struct {
	raised  []model.Problem
	cleared [][]model.Problem
}

func (r *recorder) Clear(problems []model.Problem) { r.cleared = append(r.cleared, problems) }

func always(model.Object) bool { return true }

func (r *recorder) Raise(problem model.Problem) { r.raised = append(r.raised, problem) }

// expect checks what has been raised since the last call.
func (r *recorder) expect(t *testing.T, want ...string) {
	t.Helper()
	expectMessages(t, r.raised, want...)
	r.raised = nil
}

func expectMessages(t *testing.T, problems []model.Problem, want ...string) {
	t.Helper()
	var got []string
	for _, problem := range problems {
		got = append(got, problem.Message)
	}
	slices.Sort(got)
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func problems(messages ...string) []model.Problem {
	var all []model.Problem
	for _, message := range messages {
		all = append(all, model.Problem{Issue: model.Issue{Reason: model.InvalidService, Message: message}})
	}
	return all
}

func TestOnlyNewProblemsAreLoggedAndRaised(t *testing.T) {
	var events recorder
	core, logs := observer.New(zap.WarnLevel)
	tracker := NewTracker[string](&events, always, zap.New(core))

	tracker.Set("web", problems("a", "a"))
	events.expect(t, "a")
	tracker.Set("web", problems("a", "b"))
	events.expect(t, "b")
	tracker.Set("db", problems("c"))
	events.expect(t, "c")
	expectMessages(t, tracker.All(), "a", "b", "c")

	tracker.Set("web", nil)
	events.expect(t)
	expectMessages(t, tracker.All(), "c")
	tracker.Set("web", problems("a"))
	events.expect(t) // its end was never told

	if got := logs.FilterMessage("An object has a problem").Len(); got != 4 {
		t.Errorf("logged %d problems, want 4", got)
	}
}

func TestRemindersCountFromTheFirstCall(t *testing.T) {
	var events recorder
	tracker := NewTracker[string](&events, always, zap.NewNop())
	tracker.Set("web", problems("a"))
	events.expect(t, "a")

	start := time.Date(2026, time.January, 1, 0, 0, 0, 0, time.UTC)
	for _, step := range []struct {
		minute time.Duration
		want   []string
	}{{0, nil}, {14, nil}, {15, []string{"a"}}, {29, nil}, {30, []string{"a"}}} {
		tracker.Remind(start.Add(step.minute * time.Minute))
		events.expect(t, step.want...)
	}
}
