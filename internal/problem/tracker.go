// Package problem keeps the standing problems of a loop. It tells which are
// new, and raises them all again before their Events expire.
package problem

import (
	"slices"
	"time"

	"go.uber.org/zap"

	"github.com/fairlead-lb/fairlead/internal/model"
)

// remindInterval is well within the hour for which the API server keeps an Event.
const remindInterval = 15 * time.Minute

// Recorder turns a problem into an Event. It must not block.
type Recorder interface {
	Raise(model.Problem)
}

// Tracker holds problems by their source: whatever finds all of its own at once, such as one Service's plan.
// It belongs to one goroutine.
type Tracker[S comparable] struct {
	events   Recorder
	log      *zap.Logger
	bySource map[S][]model.Problem

	counting     bool // Remind has been called
	lastReminder time.Time
}

// NewTracker returns a Tracker with no problems.
func NewTracker[S comparable](events Recorder, log *zap.Logger) *Tracker[S] {
	return &Tracker[S]{events: events, log: log, bySource: map[S][]model.Problem{}}
}

// Set takes all the present problems of a source, and logs and raises those that are new.
func (t *Tracker[S]) Set(source S, problems []model.Problem) {
	previous := t.bySource[source]
	var current []model.Problem
	for _, problem := range problems {
		if slices.Contains(current, problem) {
			continue
		}
		current = append(current, problem)
		if slices.Contains(previous, problem) {
			continue
		}
		t.log.Warn("An object has a problem", zap.Stringer("object", problem.Object),
			zap.String("reason", string(problem.Reason)), zap.String("problem", problem.Message))
		t.events.Raise(problem)
	}
	if len(current) == 0 {
		delete(t.bySource, source)
		return
	}
	t.bySource[source] = current
}

// Remind raises every problem again each 15 minutes, counted from its first call. Between those it does nothing.
func (t *Tracker[S]) Remind(now time.Time) {
	if !t.counting {
		t.counting = true
		t.lastReminder = now
	}
	if now.Sub(t.lastReminder) < remindInterval {
		return
	}
	t.lastReminder = now
	for _, problem := range t.All() {
		t.events.Raise(problem)
	}
}

// All returns the standing problems in a new slice, in no order.
func (t *Tracker[S]) All() []model.Problem {
	var all []model.Problem
	for _, problems := range t.bySource {
		all = append(all, problems...)
	}
	return all
}
