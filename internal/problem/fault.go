package problem

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/fairlead-lb/fairlead/internal/model"
)

const (
	// firstHold is how long a fault must stay away before its end is told. It outlasts the gap between two causes:
	// an edited BGPPeer has no problem until its new session, or its BFD, has failed for up to 10 seconds.
	firstHold = 15 * time.Second
	// maxHold bounds the doubling of that time with each end, by which a fault that flaps makes few Events.
	maxHold = 10 * time.Minute
	// memory is how long a fault must stay away to count as new again.
	memory = time.Hour
)

// faultKey leaves out the message, whose wording can change while the fault goes on.
type faultKey struct {
	object model.Object
	reason model.EventReason
}

func keyOf(problem model.Problem) faultKey { return faultKey{problem.Object, problem.Reason} }

// fault is all the problems of one object and reason, whatever their sources.
type fault struct {
	standing int
	// raised says when each problem since the last end was last given to the Recorder.
	raised map[model.Problem]time.Time
	hold   time.Duration

	// These two hold while none stands.
	last        model.Problem
	absentSince time.Time // zero until the next tick of the clock
}

func newFault() *fault {
	return &fault{raised: map[model.Problem]time.Time{}, hold: firstHold}
}

// end returns the problems that there were, the last first, and gets ready for the next occurrence.
func (f *fault) end() []model.Problem {
	delete(f.raised, f.last)
	earlier := slices.SortedFunc(maps.Keys(f.raised), func(a, b model.Problem) int {
		return cmp.Or(f.raised[b].Compare(f.raised[a]), cmp.Compare(a.Message, b.Message))
	})
	clear(f.raised)
	f.hold = min(2*f.hold, maxHold)
	return slices.Insert(earlier, 0, f.last)
}

// forgetOldMessages bounds what is kept of a fault whose wording keeps changing.
func (f *fault) forgetOldMessages(now time.Time) {
	maps.DeleteFunc(f.raised, func(_ model.Problem, at time.Time) bool { return now.Sub(at) > memory })
}
