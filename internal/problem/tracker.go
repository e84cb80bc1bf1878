// Package problem keeps the standing problems of a loop. It tells which are
// new and which have cleared, and raises them all again before their Events expire.
package problem

import (
	"slices"
	"time"

	"go.uber.org/zap"

	"github.com/fairlead-lb/fairlead/internal/model"
)

// remindInterval is well within the hour for which the API server keeps an Event.
const remindInterval = 15 * time.Minute

// Recorder turns problems into Events. It must not block.
type Recorder interface {
	Raise(model.Problem)
	// Clear tells that an object has no problem of one reason any more. It is given those that it had, the last first.
	Clear([]model.Problem)
}

// Tracker holds problems by their source: whatever finds all of its own at once, such as one Service's plan.
// It belongs to one goroutine.
//
// A Tracker tells of an end as soon as it has no problem of that object and reason itself.
// So two Trackers that share a Recorder must not raise the same reason on the same object.
type Tracker[S comparable] struct {
	events   Recorder
	exists   func(model.Object) bool
	log      *zap.Logger
	bySource map[S][]model.Problem
	faults   map[faultKey]*fault
	// absent has the faults that no source has now, and whose end is yet to be told.
	absent map[faultKey]*fault

	counting     bool // Remind has been called
	now          time.Time
	lastReminder time.Time
}

// NewTracker returns a Tracker with no problems.
// It asks exists before it tells of an end, since a problem that went with its object was not mended.
func NewTracker[S comparable](events Recorder, exists func(model.Object) bool, log *zap.Logger) *Tracker[S] {
	return &Tracker[S]{
		events:   events,
		exists:   exists,
		log:      log,
		bySource: map[S][]model.Problem{},
		faults:   map[faultKey]*fault{},
		absent:   map[faultKey]*fault{},
	}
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
		if !slices.Contains(previous, problem) {
			t.add(problem)
		}
	}
	for _, problem := range previous {
		if !slices.Contains(current, problem) {
			t.remove(problem)
		}
	}
	if len(current) == 0 {
		delete(t.bySource, source)
		return
	}
	t.bySource[source] = current
}

func (t *Tracker[S]) add(problem model.Problem) {
	t.log.Warn("An object has a problem", logFields(problem)...)
	key := keyOf(problem)
	if t.faults[key] == nil {
		t.faults[key] = newFault()
	}
	delete(t.absent, key)
	t.faults[key].standing++
	t.raise(problem)
}

func (t *Tracker[S]) remove(problem model.Problem) {
	key := keyOf(problem)
	f := t.faults[key]
	f.standing--
	if f.standing == 0 {
		f.last = problem
		f.absentSince = time.Time{}
		t.absent[key] = f
	}
}

// raise leaves out what the Recorder has had lately, so that a problem that flaps costs no request.
func (t *Tracker[S]) raise(problem model.Problem) {
	f := t.faults[keyOf(problem)]
	at, known := f.raised[problem]
	if known && !at.Before(t.lastReminder) {
		return
	}
	f.raised[problem] = t.now
	t.events.Raise(problem)
}

// Remind is the Tracker's clock, and should be called about once a second. It tells of the faults that have stayed
// away, and raises every problem again each 15 minutes, counted from its first call.
func (t *Tracker[S]) Remind(now time.Time) {
	t.now = now
	if !t.counting {
		t.counting = true
		t.lastReminder = now
	}
	t.clearAbsent()
	if now.Sub(t.lastReminder) < remindInterval {
		return
	}
	t.lastReminder = now
	for _, problem := range t.All() {
		t.raise(problem)
	}
	for key, f := range t.faults {
		f.forgetOldMessages(now)
		if f.standing == 0 && t.absent[key] == nil && now.Sub(f.absentSince) > memory {
			delete(t.faults, key)
		}
	}
}

func (t *Tracker[S]) clearAbsent() {
	for key, f := range t.absent {
		if f.absentSince.IsZero() {
			f.absentSince = t.now
		}
		if t.now.Sub(f.absentSince) < f.hold {
			continue
		}
		delete(t.absent, key)
		if !t.exists(key.object) {
			delete(t.faults, key)
			continue
		}
		t.log.Info("A problem has cleared", logFields(f.last)...)
		t.events.Clear(f.end())
	}
}

func logFields(problem model.Problem) []zap.Field {
	return []zap.Field{
		zap.Stringer("object", problem.Object),
		zap.String("reason", string(problem.Reason)),
		zap.String("problem", problem.Message),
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
