package agent

import (
	"maps"
	"math"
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
	node.Rules.IPv6Source = a.planner.IPv6Source(a.peers.input.Network.AddrsByLink)
	if a.options.PodsFromNode {
		// The Node as it last was, since pods outlive a deleted one.
		node.Rules.PodCIDRs = a.peers.input.Node.PodCIDRs.Merged()
	}
	return node
}

// readReports reads some of what the forwarder has found, and reports whether there may be more.
func (a *Agent) readReports() (more bool) {
	budget := reportBudget
	if !a.forwarder.Adopted {
		budget = math.MaxInt // no withdrawal waits yet, and the sessions must begin with every route
	}
	wasBehind := len(a.unread) > 0
	if !wasBehind {
		a.takeReports()
	}
	now := a.Now()
	for key, report := range a.drainUnread {
		a.decider.Reported(key, report, now)
		a.reportWrite(key, report)
		budget--
		if budget == 0 {
			break
		}
	}
	behind := len(a.unread) > 0
	a.decider.SetReportsUnread(behind)
	// The signal of later reports may have been spent meanwhile.
	return behind || wasBehind
}

// drainUnread removes and yields the unread reports, the urgent ones first.
func (a *Agent) drainUnread(yield func(model.FrontendKey, model.Report) bool) {
	for len(a.urgent) > 0 {
		key := a.urgent[0]
		a.urgent = a.urgent[1:]
		report, unread := a.unread[key]
		delete(a.unread, key)
		if unread && !yield(key, report) {
			return
		}
	}
	for key, report := range a.unread {
		delete(a.unread, key)
		if !yield(key, report) {
			return
		}
	}
}

func (a *Agent) takeReports() {
	reports := a.Forwarder.TakeReports()
	a.unread = reports.Frontends
	a.urgent = reports.Urgent
	a.forwarder = reports.Status
	a.decider.SetForwarderStatus(reports.Status)
	for key, present := range reports.Foreign {
		a.planner.SetForeign(key, present)
	}
	for _, scheduler := range reports.MissingSchedulers {
		a.planner.SetSchedulerMissing(scheduler)
	}
	for _, took := range reports.Passes {
		a.Timings.ObservePass(took)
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
	if a.options.Plan.SpeakerOnly {
		return
	}
	rules := a.submitted.Rules
	for _, family := range model.Families {
		if a.planner.Primary()[family].IsValid() && rules.PodLink == "" && len(rules.PodCIDRs.Of(family)) == 0 {
			a.Log.Warn("Nothing says which sources are pods, so none is treated as one", zap.Stringer("family", family),
				zap.String("remedy", "set --cluster-cidr or --detect-local-mode"))
		}
	}
}
