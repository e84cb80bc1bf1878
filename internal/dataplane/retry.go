package dataplane

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/fairlead-lb/fairlead/internal/linux/ipvs"
	"github.com/fairlead-lb/fairlead/internal/model"
)

// The waits before a failed write is tried again.
const (
	minRetryWait = 500 * time.Millisecond
	maxRetryWait = 8 * time.Second
)

// retry is a write that failed. The zero value is one that did not.
type retry struct {
	err  error
	wait time.Duration
	due  time.Time
}

// after returns the retry that follows one more failure.
func (r retry) after(err error, now time.Time) retry {
	wait := min(max(2*r.wait, minRetryWait), maxRetryWait)
	// Jitter parts frontends that failed in one transaction, in case only one of them is to blame.
	return retry{err: err, wait: wait, due: now.Add(wait/2 + rand.N(wait/2))}
}

func (w *Worker) handleFailure(s *frontendState, err error) {
	switch {
	case errors.Is(err, ipvs.ErrForeign):
		// It stays in the queue, to give up what was made for it.
		w.setForeign(s.key, true)
		w.report(s, model.Report{State: model.Unserved, Pending: true})
		w.post()
	case errors.Is(err, ipvs.ErrNoScheduler) && s.wanted != nil && s.wanted.Scheduler != w.options.Scheduler:
		// The next plan falls back to the default, and tells the Service's owner.
		w.unposted.MissingSchedulers = append(w.unposted.MissingSchedulers, s.wanted.Scheduler)
		w.retryLater(s, model.Report{State: s.state, Pending: true}, err)
	case errors.Is(err, ipvs.ErrTimeout):
		w.postpone(s, err) // a lost answer says nothing of the kernel
	default:
		w.fail(s, err)
	}
}

// handleRulesFailure is for a change whose elements could not be written. What the kernel has may still do.
func (w *Worker) handleRulesFailure(s *frontendState, err error) {
	f := w.toWrite(s)
	if f != nil && s.state.Served() && w.servers.Coverage(f).Reaches && !w.rules.Closes(s.key) && w.doubt(s) == nil {
		w.postpone(s, err)
	} else {
		w.fail(s, err)
	}
}

// postpone leaves a frontend in the state that it had. Its change goes on waiting, and so counts towards being stuck.
func (w *Worker) postpone(s *frontendState, err error) {
	w.retryLater(s, model.Report{State: s.state, Pending: true, Err: err}, err)
}

// degrade reports a frontend that serves, though some of it is still to be written.
func (w *Worker) degrade(s *frontendState, err error) {
	w.retryLater(s, model.Report{State: model.Degraded, Err: err}, err)
}

// fail reports a frontend as unserved, before anything more is written.
func (w *Worker) fail(s *frontendState, err error) {
	w.retryLater(s, model.Report{State: model.Unserved, Err: err}, err)
	w.post()
}

func (w *Worker) retryLater(s *frontendState, report model.Report, err error) {
	w.retries[s.key] = w.retries[s.key].after(err, w.options.Now())
	w.dequeue(s)
	if report.State.Served() || errors.Is(err, ipvs.ErrBadAddress) {
		w.clearLost(s) // the rest is the Service's own doing
	}
	w.report(s, report)
}

func (w *Worker) queueRetries(now time.Time) {
	var due []*frontendState
	for key, failure := range w.retries {
		if !now.Before(failure.due) {
			due = append(due, w.frontends[key])
		}
	}
	w.enqueue(bulk, due...)
}

// blockingFailure returns that of some frontend which another proxy might serve, and this one does not.
func (w *Worker) blockingFailure() error {
	for key, failure := range w.retries {
		s := w.frontends[key]
		if s.wanted != nil && !s.state.Served() && !errors.Is(failure.err, ipvs.ErrBadAddress) {
			return fmt.Errorf("%s of Service %s: %w", key, s.service, failure.err)
		}
	}
	return nil
}
