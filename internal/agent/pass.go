package agent

import (
	"context"
	"errors"
	"iter"
	"maps"
	"slices"

	"go.uber.org/zap"

	"github.com/fairlead-lb/fairlead/internal/dataplane"
	"github.com/fairlead-lb/fairlead/internal/health"
	"github.com/fairlead-lb/fairlead/internal/linux/ipvs"
	"github.com/fairlead-lb/fairlead/internal/linux/nft"
	"github.com/fairlead-lb/fairlead/internal/model"
	"github.com/fairlead-lb/fairlead/internal/plan"
)

// pass plans what has changed and applies it, along with the frontends in redo.
func (a *Agent) pass(ctx context.Context, redo []model.FrontendKey) {
	begun := a.Now()
	a.readCluster()
	if a.sessions.stale {
		a.resolvePeers()
	}
	delta := a.planner.Replan()
	if !a.Dataplane.Ready() {
		// The table is written whole, so it must hear of everything at once.
		redo = slices.AppendSeq(redo, maps.Keys(a.failing))
	}
	for _, key := range redo {
		a.planner.Touch(key, delta)
	}

	a.retract(delta)
	replan := a.apply(ctx, delta)
	if ctx.Err() != nil {
		return // writes that were cut short are nobody's problem
	}
	a.started = a.started || !a.failsAPIService()
	a.publishNode()
	a.publish(delta)
	a.publishPeers()
	if a.Passed != nil {
		a.Passed(a.Now().Sub(begun), a.triggers)
	}
	a.triggers = nil
	if a.passed = true; replan {
		a.pass(ctx, nil)
	}
}

// apply writes the frontends in delta, and reports whether it learnt something that changes the plan.
func (a *Agent) apply(ctx context.Context, delta plan.Delta) (replan bool) {
	work := a.Dataplane.Apply(ctx, a.node(), a.changes(maps.Keys(delta.Frontends)), a.Now(), func(key model.FrontendKey, err error) {
		a.Health.Beat()
		if err == nil {
			a.recovered(key)
			return
		}
		f := a.planner.Frontend(key)
		switch {
		case errors.Is(err, ipvs.ErrNoScheduler) && f.Scheduler != a.config.Plan.Scheduler:
			a.planner.SetSchedulerMissing(f.Scheduler)
			replan, err = true, errReplanning
		case errors.Is(err, ipvs.ErrForeign):
			a.planner.SetForeign(key, true)
			replan, err = true, errReplanning
		}
		a.failed(key, err)
	})
	level, message := zap.DebugLevel, "Applied a pass"
	if !a.passed {
		level, message = zap.InfoLevel, "Finished the first pass"
	}
	a.Log.Log(level, message, zap.Int("services", len(delta.Services)), zap.Int("frontends", len(delta.Frontends)),
		zap.Int("failing", len(a.failing)), zap.Int("ipvsWrites", work.IPVSWrites), zap.Int("routeWrites", work.RouteWrites),
		zap.Duration("writing", work.Took))
	return replan
}

func (a *Agent) changes(keys iter.Seq[model.FrontendKey]) []dataplane.Change {
	var changes []dataplane.Change
	for key := range keys {
		changes = append(changes, dataplane.Change{Key: key, Frontend: a.planner.Frontend(key)})
	}
	return changes
}

// errReplanning marks a failure that the next pass plans around, and reports in its own words.
var errReplanning = errors.New("planning the frontend again")

func (a *Agent) failed(key model.FrontendKey, err error) {
	if first := a.failing.add(key, err, a.Now()); first {
		affected := plan.NewDelta()
		a.planner.Touch(key, affected)
		a.retract(affected)
	}
}

func (a *Agent) recovered(key model.FrontendKey) {
	if failure, ok := a.failing[key]; ok && !errors.Is(failure.err, errReplanning) {
		a.Log.Info("Programmed a frontend that had failed", zap.Stringer("frontend", key))
	}
	delete(a.failing, key)
}

func (a *Agent) applied(key model.FrontendKey) bool {
	_, failing := a.failing[key]
	return !failing
}

func (a *Agent) failsAPIService() bool {
	for key := range a.failing {
		if f := a.planner.Frontend(key); f != nil && f.Service.Name == model.APIService {
			return true
		}
	}
	return false
}

func (a *Agent) publishNode() {
	a.Health.Set(health.State{
		Programmed: a.started && a.Dataplane.Ready(),
		Eligible:   a.planner.NodeEligible(),
		Drained:    a.planner.Drained(),
		Updated:    a.Now(),
	})
}

func (a *Agent) node() dataplane.Node {
	return dataplane.Node{Rules: a.rules(), Addrs: a.planner.Primary()}
}

// rules returns the settings of the nftables rules, which may depend on the Node.
func (a *Agent) rules() nft.Settings {
	rules := nft.Settings{RuleSettings: a.config.Rules}
	if a.config.PodsFromNode {
		if node := a.planner.Self(); node != nil {
			a.nodePods = node.PodCIDRs.Merged()
		}
		rules.PodCIDRs = a.nodePods
	}
	return rules
}

func (a *Agent) warnOfUnknownPods() {
	rules := a.rules()
	for _, family := range model.Families {
		if a.planner.Primary()[family].IsValid() && rules.PodLink == "" && len(rules.PodCIDRs.Of(family)) == 0 {
			a.Log.Warn("Nothing says which sources are pods, so none is treated as one", zap.Stringer("family", family),
				zap.String("remedy", "set --cluster-cidr or --detect-local-mode"))
		}
	}
}
