// Package announce keeps the promise: it turns the plan, and what the kernel is
// known to serve, into every route and health answer, each with its reason.
//
// It is pure: it reads no clock, kernel or API. To start announcing, every
// frontend concerned must be reported served, at the generation that made it
// wanted or later. To go on, none may be reported unserved, and none may have
// a change that has waited for too long. So an endpoint's change causes no flap,
// a loss withdraws at once, and a slow kernel is noticed.
package announce

import (
	"cmp"
	"maps"
	"net/netip"
	"slices"
	"time"

	"github.com/fairlead-lb/fairlead/internal/model"
	"github.com/fairlead-lb/fairlead/internal/plan"
	"github.com/fairlead-lb/fairlead/internal/policy"
)

// Options are the operator's choices.
type Options struct {
	Plan model.PlanSettings
	// StuckAfter is how long a change may wait, or the forwarder be silent.
	StuckAfter time.Duration
	// MaxStaleView is how long Local VIPs outlast the API server's silence, or 0 for ever.
	MaxStaleView time.Duration
	// ReadyWithoutBGP lets an agent that has peers be ready before any session has come up.
	ReadyWithoutBGP bool
	// AssumeServed decides for a kernel that has the whole plan. It is for a dry run, or a look from outside.
	AssumeServed bool
}

// Decider holds the present decisions. Its other methods record what changed;
// Decide then does work in proportion to that.
type Decider struct {
	options   Options
	planner   *plan.Planner
	frontends frontendTable
	node      nodeFacts

	policy     policy.NodePolicy
	labelled   *model.Node // whose labels the policy has
	aggregates aggregateTable

	// conditions are those that the present decisions were made under.
	conditions conditions
	// resuming is set for one Decide after a graceful restart, in which routers still have our routes.
	resuming bool

	routes      map[netip.Addr]*Route // those of the routable
	unrouted    map[netip.Addr]unroutedAddr
	routeCounts map[model.RouteReason]int
	revision    Revision
	// routable are the addresses that the flags and the Services would have advertised.
	// Only they depend on the node and the kernel, and most addresses are not among them.
	routable map[netip.Addr]*routableVIP
	ports    map[uint16]*healthPort

	dirtyAddrs plan.Set[netip.Addr]
	dirtyPorts plan.Set[uint16]

	// reportsUnread keeps any announcement from starting, since one of those reports may be of its loss.
	reportsUnread bool
	// These are decided again once the reports are read.
	deferredAddrs plan.Set[netip.Addr]
	deferredPorts plan.Set[uint16]
}

// Decisions are those that were made anew. Some may be as they were.
type Decisions struct {
	Routes      []RouteDecision
	HealthPorts []HealthDecision
	// Prefixes are what follows for BGP, in the order in which routers are to hear it.
	Prefixes []PrefixDecision
}

// New returns a Decider that announces nothing.
func New(options Options, planner *plan.Planner) *Decider {
	d := &Decider{
		options:       options,
		planner:       planner,
		frontends:     newFrontendTable(),
		node:          nodeFacts{mayAdvertise: plan.Set[string]{}},
		aggregates:    newAggregateTable(),
		routes:        map[netip.Addr]*Route{},
		unrouted:      map[netip.Addr]unroutedAddr{},
		routeCounts:   map[model.RouteReason]int{},
		routable:      map[netip.Addr]*routableVIP{},
		ports:         map[uint16]*healthPort{},
		dirtyAddrs:    plan.Set[netip.Addr]{},
		dirtyPorts:    plan.Set[uint16]{},
		deferredAddrs: plan.Set[netip.Addr]{},
		deferredPorts: plan.Set[uint16]{},
	}
	if options.AssumeServed {
		d.node.forwarder = model.ForwarderStatus{Adopted: true, Started: true, RulesLoaded: true}
	}
	return d
}

// Replanned records a change of the plan, and returns the generation of the frontends in it.
func (d *Decider) Replanned(delta plan.Delta, now time.Time) model.Generation {
	if d.node.heard.IsZero() {
		d.node.heard = now
		// The first plan changes nothing that was announced, and a large one takes long.
		now = time.Time{}
	}
	if len(delta.Frontends) > 0 {
		d.frontends.generation++
	}
	for key := range delta.Frontends {
		f := d.planner.Frontend(key)
		if f == nil {
			d.frontends.remove(key)
		} else {
			d.frontends.change(key, f.Verdict, now)
		}
	}
	if delta.ClusterAddrs {
		d.checkClusterUses()
	}
	for addr := range delta.Addrs {
		d.dirtyAddrs.Add(addr)
	}
	for port := range delta.HealthPorts {
		d.dirtyPorts.Add(port)
	}
	return d.frontends.generation
}

// SetForwarderStatus records how the forwarder stands as a whole.
func (d *Decider) SetForwarderStatus(status model.ForwarderStatus) {
	if status.Adopted && !d.node.forwarder.Adopted {
		d.resuming = status.Predecessor != model.NoPredecessor && d.node.gracefulRestart
	}
	if status.Started != d.node.forwarder.Started {
		d.aggregates.markAllDirty()
	}
	d.node.forwarder = status
	if status.At.After(d.node.heard) {
		d.node.heard = status.At
		d.node.forwarderSilent = false
	}
}

// Reported records what the forwarder has found of a frontend.
func (d *Decider) Reported(key model.FrontendKey, report model.Report, now time.Time) {
	d.frontends.report(key, report, now)
	d.markDependentsDirty(key)
}

// SetReportsUnread records whether some of the forwarder's reports have yet to be passed to Reported.
func (d *Decider) SetReportsUnread(unread bool) {
	if d.reportsUnread && !unread {
		d.aggregates.markAllDirty()
		maps.Copy(d.dirtyAddrs, d.deferredAddrs)
		maps.Copy(d.dirtyPorts, d.deferredPorts)
		d.deferredAddrs = plan.Set[netip.Addr]{}
		d.deferredPorts = plan.Set[uint16]{}
	}
	d.reportsUnread = unread
}

// SetTime records the time, and how long the API server has been out of reach.
func (d *Decider) SetTime(now time.Time, viewAge time.Duration) {
	deadline := now.Add(-d.options.StuckAfter)
	d.node.forwarderSilent = !d.node.heard.IsZero() && !d.node.heard.After(deadline)
	d.node.viewStale = d.options.MaxStaleView > 0 && viewAge >= d.options.MaxStaleView
	for _, key := range d.frontends.expire(deadline) {
		d.markDependentsDirty(key)
	}
}

func (d *Decider) markDependentsDirty(key model.FrontendKey) {
	if d.routable[key.Addr()] != nil {
		d.dirtyAddrs.Add(key.Addr())
	}
	for port := range d.planner.HealthPortsOf(key) {
		d.dirtyPorts.Add(port)
	}
}

// Decide brings the decisions up to date.
func (d *Decider) Decide() Decisions {
	d.noteNode()
	if current := d.currentConditions(); current != d.conditions {
		d.conditions = current
		d.markRoutableDirty()
		for port := range d.ports {
			d.dirtyPorts.Add(port)
		}
	}

	decisions := Decisions{Routes: make([]RouteDecision, 0, len(d.dirtyAddrs))}
	for addr := range d.dirtyAddrs {
		decision := d.updateRoute(addr)
		decisions.Routes = append(decisions.Routes, decision)
		if d.reportsUnread && !decision.WasAdvertised {
			d.deferredAddrs.Add(addr)
		}
	}
	d.decidePrefixes(&decisions)
	if len(decisions.Routes)+len(decisions.Prefixes) > 0 {
		d.revision++
	}
	for port := range d.dirtyPorts {
		decisions.HealthPorts = append(decisions.HealthPorts, d.updateHealthPort(port))
		if d.reportsUnread {
			d.deferredPorts.Add(port)
		}
	}
	// Ranging over a map costs as much as it once held.
	d.dirtyAddrs = plan.Set[netip.Addr]{}
	d.dirtyPorts = plan.Set[uint16]{}
	d.resuming = false
	return decisions
}

// decidePrefixes turns the decisions on VIPs into BGP routes.
func (d *Decider) decidePrefixes(decisions *Decisions) {
	var reached plan.Set[netip.Addr]
	decisions.Prefixes, reached = d.decideAggregates()
	for addr := range reached {
		if !d.dirtyAddrs.Has(addr) {
			decisions.Routes = append(decisions.Routes, d.updateRoute(addr))
		}
	}
	for _, decision := range decisions.Routes {
		if host, matters := d.decideHostRoute(decision); matters {
			decisions.Prefixes = append(decisions.Prefixes, host)
		}
	}
	slices.SortFunc(decisions.Prefixes, func(a, b PrefixDecision) int { return cmp.Compare(a.Change, b.Change) })
}

// RestsOn reports whether a route or a 200 rests on a frontend, or waits for it.
func (d *Decider) RestsOn(key model.FrontendKey) bool {
	if vip := d.routable[key.Addr()]; vip != nil && vip.hasEndpoints {
		return true
	}
	for number := range d.planner.HealthPortsOf(key) {
		port := d.ports[number]
		if port != nil && port.answer.Families[model.FamilyOf(key.Addr())].LocalEndpoints > 0 {
			return d.planner.Frontend(key).Kind.External()
		}
	}
	return false
}

// Waiting reports whether the last change to a frontend has yet to be tried.
func (d *Decider) Waiting(key model.FrontendKey) bool {
	_, waiting := d.frontends.waiting[key]
	return waiting
}

// OldestChange returns when the change that has waited longest was made, or the zero time if none waits.
func (d *Decider) OldestChange() time.Time { return d.frontends.oldestChange() }
