package dataplane

import (
	"context"
	"errors"
	"slices"

	"go.uber.org/zap"

	"github.com/fairlead-lb/fairlead/internal/linux/conntrack"
	"github.com/fairlead-lb/fairlead/internal/linux/ipvs"
	"github.com/fairlead-lb/fairlead/internal/model"
)

var errNoVia = errors.New("its Service's ClusterIP has no local route yet")

// written is a frontend whose route and virtual server are as wanted, but for any backends that were refused.
type written struct {
	*frontendState
	refused error
}

// writeBatch writes the most urgent frontends, with at most two nftables transactions.
// One that fails is left in a safe state, to be tried again, and holds up no other.
func (w *Worker) writeBatch(ctx context.Context) {
	b := w.queue.next(w.entriesPerBatch(), w.size)
	if len(b.frontends) == 0 {
		return
	}
	writesBefore := w.writes.total()
	defer func() { w.queue.advance(b, w.writes.total()-writesBefore) }()

	during := newElements(len(b.frontends))
	for _, s := range b.frontends {
		w.addTransitional(during, s)
	}
	rulesErr := w.setElements(ctx, during)

	stale := make(conntrack.Stale, len(b.frontends))
	done := w.writeServers(b.frontends, during, rulesErr, stale)
	w.finish(ctx, done, stale)
	if len(stale) > 0 {
		w.kernel.Flows.Sweep(stale)
	}
}

// writeServers writes the routes and servers of a batch, as far as its budget goes, and returns those that are done.
func (w *Worker) writeServers(
	batch []*frontendState, during elements, rulesErr error, stale conntrack.Stale,
) []written {
	budget := w.newBudget()
	done := make([]written, 0, len(batch))
	mayCreate := rulesErr == nil
	var created []*model.Frontend
	for i, s := range batch {
		// Until some write has shown the kernel's pace, they go singly.
		if mayCreate && budget.pace() > 0 && w.isAbsent(s) {
			mayCreate = false
			created = w.create(batch[i:], budget)
		}
		var (
			progress ipvs.Progress
			err      error
		)
		switch {
		case slices.Contains(created, s.wanted):
			progress.Done = true
			err = w.releaseUnused(s, s.wanted)
		case budget.Room() == 0:
			continue
		case rulesErr != nil && !w.holds(during, s):
			w.handleRulesFailure(s, rulesErr)
			continue
		default:
			progress, err = w.write(s, budget)
		}
		if err != nil {
			w.noteFlows(s, stale) // some backends may have gone all the same
			w.handleFailure(s, err)
		} else if progress.Done {
			done = append(done, written{frontendState: s, refused: progress.Refused})
		}
		if errors.Is(err, ipvs.ErrTimeout) {
			break // each of the others might take as long, with no sign of life in between
		}
	}
	w.pass.pace = budget.pace()
	return done
}

// write brings a frontend's route, record and virtual server up to date, or some way towards that.
func (w *Worker) write(s *frontendState, budget budget) (ipvs.Progress, error) {
	f := w.toWrite(s)
	if f == nil {
		return ipvs.Progress{Done: true}, w.remove(s)
	}
	// Nothing is opened that may lack its guard or its source ranges. What is open goes on following its endpoints.
	doubt := w.doubt(s)
	if doubt != nil && (!w.isLocal(f) || !w.servers.Has(s.key)) {
		return ipvs.Progress{}, doubt
	}
	if err := w.claim(s, f); err != nil {
		return ipvs.Progress{}, err
	}
	progress, err := w.servers.Sync(f, w.options.Now(), budget)
	switch {
	case err == nil && progress.Done:
		err = w.releaseUnused(s, f)
	case progress.Created && s.state.Served():
		w.markLost(s) // it had gone, and is not back yet
	}
	return progress, err
}

func (w *Worker) remove(s *frontendState) error {
	if err := w.servers.Remove(s.key); err != nil {
		return err
	}
	return w.release(s, false, false)
}

func (w *Worker) claim(s *frontendState, f *model.Frontend) error {
	if f.Binding == model.VIP {
		return w.routes.Ensure(f.Key.Addr())
	}
	if s.recorded && !s.recordUnsure {
		return nil
	}
	err := w.kernel.Owned.Record(f.Key)
	s.recorded = true
	s.recordUnsure = err != nil
	return err
}

// releaseUnused gives up the route or the record that an earlier version of the frontend had instead.
func (w *Worker) releaseUnused(s *frontendState, f *model.Frontend) error {
	return w.release(s, f.Binding == model.VIP, f.Binding != model.VIP)
}

func (w *Worker) release(s *frontendState, keepRoute, keepRecord bool) error {
	if s.routed && !keepRoute {
		if err := w.routes.Release(s.key.Addr()); err != nil {
			return err
		}
		s.routed = false
	}
	if s.recorded && !keepRecord {
		if err := w.kernel.Owned.Erase(s.key); err != nil {
			s.recordUnsure = true
			return err
		}
		s.recorded = false
	}
	return nil
}

// finish gives the frontends their final elements, and reports those that have them.
func (w *Worker) finish(ctx context.Context, done []written, stale conntrack.Stale) {
	if len(done) == 0 {
		return
	}
	after := newElements(len(done))
	for _, s := range done {
		w.addFinal(after, s.frontendState)
	}
	rulesErr := w.setElements(ctx, after)
	for _, s := range done {
		if s.state == model.Unserved {
			s.flows.served = false // flows may have stuck meanwhile
		}
		w.noteFlows(s.frontendState, stale)
		w.reportWritten(s, after, rulesErr)
	}
}

// reportWritten judges a frontend by the elements that it was left with.
func (w *Worker) reportWritten(s written, final elements, rulesErr error) {
	unfinished := rulesErr != nil && !w.holds(final, s.frontendState)
	doubt := w.doubt(s.frontendState)
	switch {
	case unfinished && !w.onlyHairpinsRemain(final, s.frontendState):
		w.handleRulesFailure(s.frontendState, rulesErr)
	case doubt != nil:
		w.fail(s.frontendState, doubt)
	case w.lacksVia(w.toWrite(s.frontendState)):
		w.fail(s.frontendState, errNoVia)
	case unfinished:
		w.degrade(s.frontendState, rulesErr)
	case s.refused != nil:
		w.degrade(s.frontendState, s.refused)
	default:
		w.succeed(s.frontendState)
	}
}

func (w *Worker) succeed(s *frontendState) {
	failure, failed := w.retries[s.key]
	if failed && s.wanted != nil && !errors.Is(failure.err, ipvs.ErrNoScheduler) {
		w.options.Log.Info("Programmed a frontend that had failed", zap.Stringer("frontend", s.key))
	}
	delete(w.retries, s.key)
	w.dequeue(s)
	w.clearLost(s)
	state := model.Serving
	if w.toWrite(s) == nil {
		state = model.Unserved
	}
	w.report(s, model.Report{State: state})
	if s.wanted == nil {
		delete(w.frontends, s.key)
	}
}

func (w *Worker) dequeue(s *frontendState) {
	w.queue.remove(s)
	w.pass.frontends++
}
