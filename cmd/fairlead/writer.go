package main

import (
	"context"
	"time"

	"github.com/fairlead-lb/fairlead/internal/dataplane"
	"github.com/fairlead-lb/fairlead/internal/handover"
	"github.com/fairlead-lb/fairlead/internal/health"
	"github.com/fairlead-lb/fairlead/internal/model"
	"github.com/fairlead-lb/fairlead/internal/takeover"
)

// kernelWriter is the parts that run only while this process holds the lock. They are stopped
// and waited for before it is passed on, and run again if it comes back.
type kernelWriter struct {
	start   *startup
	worker  *dataplane.Worker
	remover *takeover.Remover
	probes  *health.Agent
	others  []runner
}

func (w *kernelWriter) run(ctx context.Context) error {
	previous, err := w.start.prepareKernel(ctx)
	if err != nil {
		return err
	}
	w.remover.SetFound(previous)
	w.worker.Resume(previousProxy(previous))
	w.probes.LimitExcuse(time.Now().Add(w.start.cfg.StuckAfter))
	defer w.pause()
	return runAll(ctx, append([]runner{w.worker.Run, w.remover.Run}, w.others...))
}

// pause keeps the node healthy for as long as the next agent may take to give the lock back.
func (w *kernelWriter) pause() {
	lockIsBack := time.Now().Add(handover.DefaultLimits.FirstPass)
	w.worker.Pause(lockIsBack)
	w.probes.Excuse(lockIsBack.Add(w.start.cfg.StuckAfter))
}

func previousProxy(state *takeover.ProxyState) model.PreviousProxy {
	return model.PreviousProxy{Present: state.Present(), VIPs: state.VIPs()}
}
