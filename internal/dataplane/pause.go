package dataplane

import (
	"time"

	"github.com/fairlead-lb/fairlead/internal/model"
)

// Pause says that another process writes the kernel, so that until the worker is run, its silence is no sign that
// it is stuck. That holds until the deadline, or with the zero time for ever. Changes wait meanwhile.
// The worker must not be running.
func (w *Worker) Pause(deadline time.Time) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.complete = false
	w.excuse = func() time.Time {
		now := w.options.Now()
		if !deadline.IsZero() && now.After(deadline) {
			return deadline
		}
		return now
	}
}

// Resume ends a pause. The worker forgets all that it knew of the kernel, and starts as after a restart,
// from the frontends that are wanted now. What it has reported stands until it finds otherwise.
func (w *Worker) Resume(previous model.PreviousProxy) {
	w.options.PreviousProxy = previous
	w.mu.Lock()
	defer w.mu.Unlock()
	w.excuse = nil
	hadPlan := w.startup.done || len(w.frontends) > 0
	if hadPlan && w.mailbox.node == nil {
		node := w.node
		w.mailbox.node = &node
	}
	if w.mailbox.node == nil {
		return
	}
	if w.changes == nil {
		w.changes = map[model.FrontendKey]model.FrontendChange{}
	}
	for key, s := range w.frontends {
		if _, newer := w.changes[key]; !newer && s.wanted != nil {
			w.changes[key] = model.FrontendChange{
				Key:        key,
				Frontend:   s.wanted,
				Generation: s.generation,
				Announced:  s.announced,
			}
		}
	}
	w.kernelState = newKernelState(w.kernel, w.options)
	signal(w.submitted)
}
