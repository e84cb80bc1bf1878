package dataplane

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"go.uber.org/zap"

	"github.com/fairlead-lb/fairlead/internal/linux/ipvs"
	"github.com/fairlead-lb/fairlead/internal/linux/nft"
	"github.com/fairlead-lb/fairlead/internal/model"
)

// startup is how far the start has come. Its steps are:
//
//  1. Adopt: read what the kernel still serves of the announced frontends, and report it.
//     Routers can then hear what died meanwhile, before anything is written.
//  2. Check: find whose each virtual server is, and prove the default scheduler.
//  3. Stage: write every frontend. A previous proxy's DNAT rules still take the new connections.
//  4. Switch: take those over in one transaction, if every frontend is served.
//  5. Prune: remove what is no longer wanted. It shares the queue with step 3, and comes last in it.
type startup struct {
	done           bool // steps 1 and 2
	rulesAdopted   bool // an earlier process's rules are in force, and have yet to be replaced
	kernelWasEmpty bool // neither an earlier process nor another proxy had left anything
	rulesWritten   bool
	staging        bool
	firstPassDone  bool
	blockedSaid    bool
}

// initialState is what a start finds of those who were there before.
type initialState struct {
	left   leftovers
	mode   nft.Mode
	marked bool // as a cold start, by an earlier process
	// takeover says that a previous proxy's rules are in force.
	// Once ours have taken the new connections, a restart must not hand them back.
	takeover bool
}

func (s initialState) restarted() bool { return len(s.left.vips)+len(s.left.records) > 0 }

func (s initialState) predecessor() model.Predecessor {
	if s.takeover {
		return model.AnotherProxy
	}
	return model.EarlierAgent
}

func (w *Worker) start(node model.ForwardingNode, changes map[model.FrontendKey]model.FrontendChange) error {
	w.setNode(node)
	for _, change := range changes {
		w.setWanted(change)
	}
	if err := w.auditSysctls(); err != nil {
		return err
	}
	initial, err := w.readInitialState()
	if err != nil {
		return err
	}
	w.adoptKernel(initial)
	if err := w.checkServers(initial); err != nil {
		return err
	}
	w.settleColdStart(initial)

	w.startup.staging = initial.takeover && len(w.options.PreviousProxy.VIPs) == 0
	w.setNode(node)
	w.startup.done = true
	w.enqueue(resync, w.selectFrontends(func(*frontendState) bool { return true })...)
	w.ownUnusedRoutes(initial.left)
	w.audit.ended = w.options.Now()
	return nil
}

func (w *Worker) readInitialState() (initialState, error) {
	left, err := w.readLeftovers()
	if err != nil {
		return initialState{}, err
	}
	mode, err := w.kernel.Rules.Mode()
	if err != nil {
		return initialState{}, err
	}
	marked, err := w.kernel.ColdStart.Exists()
	takeover := w.options.PreviousProxy.Present && mode != nft.Active
	return initialState{left: left, mode: mode, marked: marked, takeover: takeover}, err
}

// adoptKernel is step 1.
func (w *Worker) adoptKernel(initial initialState) {
	status := &w.unposted.Status
	if initial.restarted() {
		status.Predecessor = initial.predecessor()
	}
	status.ColdStart = initial.marked || !initial.restarted() && !w.options.PreviousProxy.Present
	w.startup.rulesAdopted = initial.mode == nft.Active
	if initial.restarted() && !initial.takeover && !w.startup.rulesAdopted {
		w.noteRulesLapse()
	}
	complete := !w.startup.rulesAdopted || w.adoptAnnounced()
	// Otherwise the sessions wait for the first pass, so that routers keep the routes that they hold until then.
	status.Adopted = status.Adopted || complete && !initial.takeover
	w.post()
}

// checkServers is step 2.
func (w *Worker) checkServers(initial initialState) error {
	found, err := w.survey(initial.left)
	if err != nil {
		return err
	}
	if err := w.checkScheduler(found); err != nil {
		return err
	}
	if err := w.inherit(found.inherited); err != nil {
		return err
	}
	if len(found.inherited) > 0 {
		w.unposted.Status.Predecessor = initial.predecessor()
	}
	w.warnOfUnrecorded(found.unrecorded)
	nobodyBefore := initial.mode == nft.Absent && !initial.restarted() && !w.options.PreviousProxy.Present
	w.startup.kernelWasEmpty = nobodyBefore && len(found.unrecorded) == 0
	return nil
}

func (w *Worker) settleColdStart(initial initialState) {
	if w.unposted.Status.ColdStart && (initial.marked || !w.node.HasBeenReady) {
		w.setColdStart(!w.node.HasBeenReady)
	} else {
		w.unposted.Status.ColdStart = false
	}
}

// adoptAnnounced reports what the kernel does for the frontends that a route or a 200
// rests on, and whether it could read them all. It writes nothing.
func (w *Worker) adoptAnnounced() (complete bool) {
	announced := w.selectFrontends(func(s *frontendState) bool { return s.announced && s.wanted != nil })
	for chunk := range slices.Chunk(announced, batchEntries) {
		for _, s := range chunk {
			report, err := w.adopt(s.wanted)
			if err != nil {
				w.options.Log.Warn("Could not read what the kernel still serves; writing it first", zap.Error(err))
				return false
			}
			w.report(s, report)
			if report.Pending {
				w.queue.reserve(resync, s) // ahead of those that need no write
			}
		}
		w.post()
	}
	return true
}

func (w *Worker) adopt(f *model.Frontend) (model.Report, error) {
	if f.Binding == model.Intercepted && w.routes.Has(f.Key.Addr()) {
		asVIP := *f // which is how the earlier process served it, and does until it is written
		asVIP.Binding = model.VIP
		f = &asVIP
	}
	coverage, err := w.servers.Adopt(f)
	if err != nil {
		return model.Report{}, err
	}
	admits, err := nft.Admits(w.kernel.Rules, f)
	switch {
	case admits && w.isLocal(f) && coverage.Reaches:
		return model.Report{State: model.Serving, Pending: coverage.Misdirects}, err
	case !admits && !w.servers.Has(f.Key):
		return model.Report{State: model.Unknown, Pending: true}, err // it is new, such as another port
	}
	return model.Report{State: model.Unserved, Pending: true}, err
}

// checkScheduler comes before any other write, since no frontend could be served without the default.
func (w *Worker) checkScheduler(found survey) error {
	scheduler := w.options.Scheduler
	if found.schedulers[scheduler] && !found.probeLeft {
		return nil
	}
	err := ipvs.ProbeScheduler(w.kernel.Servers, scheduler)
	if errors.Is(err, ipvs.ErrNoScheduler) {
		return fmt.Errorf("the kernel cannot load the module ip_vs_%s; install it, or change --ipvs-scheduler",
			scheduler)
	}
	return err
}

// inherit makes a previous proxy's virtual servers ours, with their connections.
func (w *Worker) inherit(servers []ipvs.VirtualServer) error {
	if len(servers) == 0 {
		return nil
	}
	w.options.Log.Info("Adopting the previous proxy's virtual servers", zap.Int("count", len(servers)))
	for chunk := range slices.Chunk(servers, batchEntries) {
		for _, server := range chunk {
			server.Flags |= ipvs.Ours
			err := w.kernel.Owned.Record(server.Key)
			if err == nil {
				err = w.kernel.Servers.WriteServer(ipvs.Update, server)
			}
			if err != nil && !errors.Is(err, ipvs.ErrNotFound) {
				return fmt.Errorf("adopt a virtual server of the previous proxy: %w", err)
			}
			w.stateOf(server.Key).recorded = true
			w.servers.Invalidate(server.Key)
		}
		w.post()
	}
	return nil
}

// warnOfUnrecorded names the virtual servers that look like ours, but that nothing entitles us to delete.
func (w *Worker) warnOfUnrecorded(keys []model.FrontendKey) {
	keys = slices.DeleteFunc(keys, func(key model.FrontendKey) bool { return w.frontends[key] != nil })
	if len(keys) == 0 {
		return
	}
	w.options.Log.Warn(
		"Some virtual servers have no Service, and are left alone since the ledger or their route is missing",
		zap.Int("count", len(keys)),
		zap.Stringers("first", keys[:min(len(keys), 10)]),
		zap.String("remedy", "delete them with ipvsadm -D, and keep /run/fairlead on the host"))
}

// switchFromPreviousProxy takes the new connections over, unless some Service would be the worse for it.
func (w *Worker) switchFromPreviousProxy(ctx context.Context) {
	if !w.startup.staging {
		return
	}
	if err := w.blockingFailure(); err != nil {
		if !w.startup.blockedSaid && !errors.Is(err, ipvs.ErrNoScheduler) {
			w.startup.blockedSaid = true
			w.options.Log.Error("Not taking over from the previous proxy, whose rules go on working", zap.Error(err),
				zap.String("remedy", "put right what \"fairlead status\" lists; the agent keeps trying"))
		}
		return
	}
	if w.lost > 0 {
		return // the repair belongs to a later pass
	}
	w.startup.staging = false
	w.setNode(w.node)
	w.writeRules(ctx)
}
