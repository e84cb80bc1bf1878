// Package agent is the control loop. It plans what has changed, has package announce
// decide what may be said, says it, and hands the frontends to a forwarder.
//
// It never waits: not for the kernel, a router or the API server. All that comes
// back from them is data, and enters like any other input. So a withdrawal takes
// no longer while the kernel is busy, or hangs, than while it is idle.
package agent

import (
	"context"
	"net/netip"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"github.com/fairlead-lb/fairlead/internal/announce"
	"github.com/fairlead-lb/fairlead/internal/model"
	"github.com/fairlead-lb/fairlead/internal/peering"
	"github.com/fairlead-lb/fairlead/internal/plan"
	"github.com/fairlead-lb/fairlead/internal/problem"
)

const (
	// TickInterval is how often [Agent.Tick] should be called. A timeout or a first session can wait that long.
	TickInterval = time.Second
	// planBudget is how many frontends and backends one step plans, so that a new change soon has its turn.
	planBudget = 1024
	// reportBudget is how many frontends' reports one step reads. A flush has one for each frontend.
	reportBudget = 1024
)

// Agent is the control loop of one node. All its state belongs to the goroutine that runs it.
type Agent struct {
	Deps
	options  Options
	planner  *plan.Planner
	decider  *announce.Decider
	problems *problem.Tracker[problemSource]

	queries    chan func()
	drainBegun chan struct{}
	// unready is why queries are not answered yet, or nil.
	unready atomic.Pointer[error]

	started    bool // the forwarder has had the first plan
	hasNetwork bool
	apiServer  []netip.AddrPort // where it was reached, the newest first
	peers      peers
	drain      drain
	submitted  model.ForwardingNode
	forwarder  model.ForwarderStatus
	routing    *model.RoutingStatus
	refusals   *announce.Refusals
	unread     map[model.FrontendKey]model.Report // taken from the forwarder, and left for later steps
	urgent     []model.FrontendKey                // the keys to look for first
	failing    map[model.FrontendKey]error
	unbound    map[uint16]error
	triggers   map[model.NamespacedName][]model.Trigger
	stuck      bool

	advertisements []*model.Advertisement
	offeredByBGP   plan.Set[netip.Addr]
}

// New returns an Agent, which does nothing until it is run.
func New(options Options, deps Deps) *Agent {
	return newAgent(options, deps, false)
}

func newAgent(options Options, deps Deps, assumeServed bool) *Agent {
	if deps.RoutingRules == nil {
		deps.RoutingRules = &noRoutingRules{}
	}
	planner := plan.New(options.Plan)
	a := &Agent{
		Deps:    deps,
		options: options,
		planner: planner,
		decider: announce.New(announce.Options{
			Plan:            options.Plan,
			StuckAfter:      options.StuckAfter,
			MaxStaleView:    options.MaxStaleView,
			ReadyWithoutBGP: options.ReadyWithoutBGP,
			AssumeServed:    assumeServed,
		}, planner),
		queries:  make(chan func()),
		peers:    peers{resolver: peering.NewResolver(options.BGP)},
		failing:  map[model.FrontendKey]error{},
		triggers: map[model.NamespacedName][]model.Trigger{},

		drainBegun:   make(chan struct{}, 1),
		offeredByBGP: plan.Set[netip.Addr]{},
	}
	a.problems = problem.NewTracker[problemSource](deps.Events, a.exists, deps.Log)
	a.unready.Store(&ErrAwaitingCluster)
	return a
}

// Run decides until ctx ends.
func (a *Agent) Run(ctx context.Context) error {
	if !a.awaitInputs(ctx) {
		return nil
	}
	ticker := time.NewTicker(TickInterval)
	defer ticker.Stop()
	always := make(chan struct{})
	close(always)
	for {
		var more <-chan struct{}
		if a.Step() {
			more = always
		}
		select {
		case <-ctx.Done():
			a.Log.Info("No longer following the cluster; the kernel goes on forwarding")
			return nil
		case <-more:
		case <-a.Cluster.Changed():
		case <-a.Forwarder.Reported():
		case <-a.RoutingRules.Reported():
		case network := <-a.Network.Updates():
			a.SetNetwork(network)
		case <-ticker.C:
			a.Tick()
		case query := <-a.queries:
			a.catchUp()
			query()
		}
	}
}

// catchUp takes steps until an answer covers all that came before its question.
func (a *Agent) catchUp() {
	a.finishUnread()
	a.Step()
	a.finishUnread()
}

func (a *Agent) finishUnread() {
	for len(a.unread) > 0 {
		a.Step()
	}
}

// awaitInputs waits for a complete view. Acting on less would prune what is still wanted.
func (a *Agent) awaitInputs(ctx context.Context) bool {
	select {
	case <-ctx.Done():
		return false
	case <-a.Cluster.Synced():
	}
	for warned := false; !a.readInputs(); {
		if a.planner.Self() == nil && !warned {
			warned = true
			a.unready.Store(&ErrAwaitingNode)
			a.Log.Warn("Waiting for this node's Node object", zap.String("node", a.options.Plan.NodeName),
				zap.String("remedy", "if the kubelet registered another name, give it as --hostname-override"))
		}
		select {
		case <-ctx.Done():
			return false
		case <-a.Cluster.Changed():
		case network := <-a.Network.Updates():
			a.SetNetwork(network)
		}
	}
	a.unready.Store(&ErrFirstPass)
	return true
}

// SetNetwork records the host's addresses and routes, for the next step.
func (a *Agent) SetNetwork(network model.HostNetwork) {
	a.hasNetwork = true
	a.planner.SetLinkAddrs(network.Addrs)
	a.peers.setNetwork(network)
}

// readInputs takes the cluster's changes, and reports whether all is there that a first plan needs.
func (a *Agent) readInputs() (complete bool) {
	changes := a.Cluster.Take()
	a.apiServer = changes.APIServer
	a.planner.SetAPIServer(changes.APIServer)
	for name, node := range changes.Nodes {
		a.planner.SetNode(name, node)
		a.decider.SetNode(name, node)
	}
	for name, state := range changes.Services {
		a.planner.SetService(name, state)
	}
	if changes.Policy != nil {
		a.decider.SetPolicy(*changes.Policy)
		a.advertisements = changes.Policy.Advertisements
	}
	a.decider.SetNamespaces(changes.Namespaces)
	a.noteTriggers(changes.Triggers)
	a.peers.setCluster(a.planner.Self(), changes.Peering)
	if a.hasNetwork {
		a.resolvePeers()
	}
	return a.planner.Self() != nil && a.hasNetwork && !a.peers.resolved.Pending
}

// Step takes what has come in, plans some of it, and tells everyone. It reports whether there is more to do.
func (a *Agent) Step() (more bool) {
	a.readInputs()
	a.readRouting()
	if !a.decider.HadSession() { // in each step, so that readiness does not lag behind the status
		a.decider.SetSessions(a.Sessions.Status())
	}
	moreReports := a.readReports()

	var delta plan.Delta
	if a.started {
		delta = a.planner.Replan(planBudget)
	} else {
		delta = a.planner.ReplanAll()
	}
	generation := a.decider.Replanned(delta, a.Now())
	// A route is withdrawn before the kernel is asked to stop serving it.
	a.publish(a.decider.Decide())
	a.submit(delta, generation)
	a.submitRouting()

	a.publishPeers()
	a.noteDrain()
	a.reportPlanProblems(delta)
	a.observeTriggers()
	if !a.started {
		a.started = true
		a.unready.Store(nil)
		a.warnOfUnknownPods()
		a.reportSetupProblems()
	}
	return moreReports || a.planner.Pending() > 0
}

// Tick notes what is due by time, for the next step.
func (a *Agent) Tick() {
	now := a.Now()
	a.decider.SetTime(now, a.Cluster.Age())
	a.planner.ExpireRetiring(now, a.options.GracefulPeriod)
	a.problems.Set(problemSource{kind: fromSessions}, a.Sessions.Problems())
	a.reportNoPeer()
	a.reportUnboundPorts()
	a.reportLayer2Problems()
	a.reportForwarderProblems()
	a.reportSetupProblems()
	a.problems.Remind(now)
}
