// Package dataplane writes the wanted frontends to the kernel, and reports what the kernel serves.
// It decides nothing about routes or health.
//
// A [Worker] takes bounded batches, so that no amount of work keeps it from a
// fresh change or from the audit. The order is safe at every step: nftables,
// then the local route, then IPVS on the way up, and the reverse on the way down.
package dataplane

import (
	"context"
	"time"

	"go.uber.org/zap"

	"github.com/fairlead-lb/fairlead/internal/linux/ipvs"
	"github.com/fairlead-lb/fairlead/internal/linux/localroute"
	"github.com/fairlead-lb/fairlead/internal/linux/nft"
	"github.com/fairlead-lb/fairlead/internal/model"
)

// Options are what a Worker needs of the process around it.
type Options struct {
	// Scheduler is the node's default.
	Scheduler model.Scheduler
	// GracefulPeriod is how long a backend that has left the slices keeps its connections.
	GracefulPeriod time.Duration
	PreviousProxy  model.PreviousProxy
	Log            *zap.Logger
	Now            func() time.Time
}

// Worker is the only writer of Fairlead's state in the kernel. Submit, Reported, TakeReports
// and Programmed may be called from any goroutine. All else belongs to the one that runs it.
type Worker struct {
	*mailbox
	options Options

	kernel Kernel
	writes *writeCounts
	kernelState

	node    model.ForwardingNode
	foreign map[model.FrontendKey]bool // the virtual servers of other programs that we know of

	// unposted is what has been found since the last post, and the present status.
	unposted model.Reports
}

// kernelState is what a worker knows of the kernel, and has yet to do there. It is void once another has written it.
type kernelState struct {
	rules   *nft.Table
	routes  *localroute.Routes
	servers *ipvs.Table

	frontends map[model.FrontendKey]*frontendState
	queue     queue
	retries   map[model.FrontendKey]retry
	lost      int // counts the frontends that are marked so

	startup    startup
	rulesRetry retry
	audit      auditState
	pass       passState
}

// passState is the work that waited when the pass began, and whatever is done meanwhile.
type passState struct {
	begun     time.Time // zero between passes
	frontends int
	pace      time.Duration // of the last batch's writes
}

// NewWorker returns a Worker, which touches nothing until it is run and given work.
func NewWorker(kernel Kernel, options Options) *Worker {
	writes := &writeCounts{}
	kernel.Servers = countedServers{Kernel: kernel.Servers, counts: writes}
	kernel.Routes = countedRoutes{Kernel: kernel.Routes, counts: writes}
	return &Worker{
		mailbox:     newMailbox(),
		options:     options,
		kernel:      kernel,
		writes:      writes,
		kernelState: newKernelState(kernel, options),
		foreign:     map[model.FrontendKey]bool{},
	}
}

func newKernelState(kernel Kernel, options Options) kernelState {
	return kernelState{
		rules:  nft.NewTable(kernel.Rules),
		routes: localroute.NewRoutes(kernel.Routes),
		// Only an audit notices that the time is up.
		servers:   ipvs.NewTable(kernel.Servers, options.GracefulPeriod-AuditInterval),
		frontends: map[model.FrontendKey]*frontendState{},
		retries:   map[model.FrontendKey]retry{},
		audit:     auditState{sampleSize: maxSample, effort: maxEffort, sysctlErrs: map[string]error{}},
	}
}

// Run works until ctx ends, and leaves the kernel as it is then.
func (w *Worker) Run(ctx context.Context) error {
	select {
	case <-ctx.Done():
		return nil
	case <-w.submitted:
	}
	for ctx.Err() == nil {
		busy, err := w.Step(ctx)
		if err != nil {
			return err
		}
		pause := time.Duration(0)
		if !busy {
			pause = w.nextAudit().Sub(w.options.Now())
		}
		select {
		case <-ctx.Done():
		case <-w.submitted:
		case <-time.After(pause):
		}
	}
	return nil
}

// Step takes the new changes, audits if that is due, writes one batch, and
// reports whether there is more to do at once. An error means that it cannot start.
func (w *Worker) Step(ctx context.Context) (busy bool, err error) {
	node, changes := w.takeChanges()
	switch {
	case w.startup.done && node != nil:
		w.setNode(*node)
		w.accept(changes)
	case node != nil:
		if err := w.start(*node, changes); err != nil {
			return false, err
		}
	case !w.startup.done:
		return false, nil
	}

	if now := w.options.Now(); !now.Before(w.nextAudit()) {
		w.runAudit(now)
		w.queueRetries(now)
		w.post()
	}
	if w.pass.begun.IsZero() && (w.queue.size > 0 || !w.rules.Current()) {
		w.pass.begun = w.options.Now()
		w.queue.beginPass()
	}
	w.writeRules(ctx)
	if w.rules.Mode() != nft.Absent {
		w.writeBatch(ctx)
	}
	// A pass does not wait for later changes, which in a busy cluster may never end.
	if w.queue.leftInPass == 0 && w.rules.Mode() != nft.Absent {
		w.switchFromPreviousProxy(ctx)
		w.finishPass()
	}
	if ctx.Err() == nil { // writes that were cut short are nobody's problem
		w.post()
	}
	return w.queue.size > 0 && w.rules.Mode() != nft.Absent, nil
}

func (w *Worker) finishPass() {
	if w.pass.begun.IsZero() || !w.rules.Current() && w.startup.firstPassDone {
		return
	}
	took := w.options.Now().Sub(w.pass.begun)
	level, message := zap.DebugLevel, "Applied a pass"
	if !w.startup.firstPassDone {
		level, message = zap.InfoLevel, "Finished the first pass"
		w.startup.firstPassDone = true
	}
	w.options.Log.Log(level, message,
		zap.Int("frontends", w.pass.frontends),
		zap.Int("failing", len(w.retries)),
		zap.Int("ipvsWrites", w.writes.ipvs),
		zap.Int("routeWrites", w.writes.routes),
		zap.Duration("writing", took),
		zap.Duration("writingIPVS", w.writes.ipvsTime))
	w.unposted.Passes = append(w.unposted.Passes, took)
	w.pass = passState{}
	*w.writes = writeCounts{}
}

// post hands the control loop all that has been found, with a sign of life.
func (w *Worker) post() {
	status := &w.unposted.Status
	status.At = w.options.Now()
	status.Waiting = w.queue.size
	status.Repairing = w.lost > 0
	status.RulesLoaded = w.rules.Mode() == nft.Active || w.startup.rulesAdopted
	status.RulesErr = w.rulesRetry.err
	status.Staging = w.startup.staging
	if w.startup.firstPassDone && status.RulesLoaded {
		status.Adopted = true
		status.Started = status.Started || !w.failsAPIService()
	}
	complete := w.startup.firstPassDone && !status.Repairing && w.blockingFailure() == nil
	w.mailbox.post(w.unposted, complete)
	w.unposted = model.Reports{Status: *status}
}

func (w *Worker) failsAPIService() bool {
	for key := range w.retries {
		if s := w.frontends[key]; s.service == model.APIService && !s.state.Served() {
			return true
		}
	}
	return false
}
