package agent

import (
	"maps"
	"reflect"

	"go.uber.org/zap"

	"github.com/fairlead-lb/fairlead/internal/model"
	"github.com/fairlead-lb/fairlead/internal/plan"
)

// submit hands the forwarder what has changed. A frontend that did not change never reaches it.
func (a *Agent) submit(delta plan.Delta, generation model.Generation) {
	node := a.forwardingNode()
	if a.started && len(delta.Frontends) == 0 && reflect.DeepEqual(node, a.submitted) {
		return
	}
	a.submitted = node
	a.Forwarder.Submit(node, a.changes(delta, generation))
}

func (a *Agent) changes(delta plan.Delta, generation model.Generation) []model.FrontendChange {
	changes := make([]model.FrontendChange, 0, len(delta.Frontends))
	for key := range delta.Frontends {
		changes = append(changes, model.FrontendChange{
			Key:        key,
			Frontend:   a.planner.Frontend(key),
			Generation: generation,
			Bulk:       delta.Bulk,
			Announced:  a.decider.RestsOn(key),
		})
	}
	return changes
}

func (a *Agent) forwardingNode() model.ForwardingNode {
	node := model.ForwardingNode{
		Rules:        a.options.Rules,
		Primary:      a.planner.Primary(),
		LinkAddrs:    a.peers.input.Network.Addrs,
		HasBeenReady: a.decider.HasBeenReady(),
	}
	if a.options.PodsFromNode {
		// The Node as it last was, since pods outlive a deleted one.
		node.Rules.PodCIDRs = a.peers.input.Node.PodCIDRs.Merged()
	}
	return node
}

// readReports reads some of what the forwarder has found, and reports whether there may be more.
func (a *Agent) readReports() (more bool) {
	behind := len(a.unread.Frontends) > 0
	if !behind {
		a.unread = a.Forwarder.TakeReports()
	}
	a.readFrontendReports()
	if len(a.unread.Frontends) > 0 {
		return true
	}

	// The status comes last, or good news of the node could bring back a route whose loss is still unread.
	a.forwarder = a.unread.Status
	a.decider.SetForwarderStatus(a.unread.Status)
	for key, present := range a.unread.Foreign {
		a.planner.SetForeign(key, present)
	}
	for _, scheduler := range a.unread.MissingSchedulers {
		a.planner.SetSchedulerMissing(scheduler)
	}
	for _, took := range a.unread.Passes {
		a.Timings.ObservePass(took)
	}
	a.unread = model.Reports{}
	return behind // the signal of later reports may have been spent meanwhile
}

func (a *Agent) readFrontendReports() {
	now := a.Now()
	left := reportBudget
	for key, report := range a.unread.Frontends {
		if left == 0 {
			return
		}
		left--
		delete(a.unread.Frontends, key)
		a.decider.Reported(key, report, now)
		a.reportWrite(key, report)
	}
}

func (a *Agent) noteTriggers(triggers []model.Trigger) {
	const maxPerService = 64 // of those that wait for a kernel that is stuck
	if !a.forwarder.Started {
		return // they would time the start
	}
	for _, trigger := range triggers {
		if waiting := a.triggers[trigger.Service]; len(waiting) < maxPerService {
			a.triggers[trigger.Service] = append(waiting, trigger)
		}
	}
}

// observeTriggers times the changes of the Services that the kernel has caught up with.
func (a *Agent) observeTriggers() {
	maps.DeleteFunc(a.triggers, func(service model.NamespacedName, triggers []model.Trigger) bool {
		if a.planner.Awaits(service) {
			return false
		}
		for key := range a.planner.KeysOf(service) {
			if a.decider.Waiting(key) {
				return false
			}
		}
		for _, trigger := range triggers {
			a.Timings.ObserveProgrammed(trigger)
		}
		return true
	})
}

func (a *Agent) warnOfUnknownPods() {
	rules := a.submitted.Rules
	for _, family := range model.Families {
		if a.planner.Primary()[family].IsValid() && rules.PodLink == "" && len(rules.PodCIDRs.Of(family)) == 0 {
			a.Log.Warn("Nothing says which sources are pods, so none is treated as one", zap.Stringer("family", family),
				zap.String("remedy", "set --cluster-cidr or --detect-local-mode"))
		}
	}
}
