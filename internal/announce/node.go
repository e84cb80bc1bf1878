package announce

import (
	"slices"
	"time"

	"github.com/fairlead-lb/fairlead/internal/model"
	"github.com/fairlead-lb/fairlead/internal/plan"
)

// nodeFacts is what is known of this node as a whole, and of the others.
type nodeFacts struct {
	self         *model.Node
	hasBeenReady bool
	shuttingDown bool
	mayAdvertise plan.Set[string] // the nodes whose objects allow it

	forwarder       model.ForwarderStatus
	heard           time.Time // the forwarder's last sign of life; zero until it is given work
	forwarderSilent bool
	viewStale       bool

	hasPeers        bool
	gracefulRestart bool // some router keeps our routes while the agent restarts
	hadSession      bool
}

// conditions is all that every decision depends on.
type conditions struct {
	withheld        model.Optional[model.RouteReason] // by the Node object
	drained         model.Optional[model.RouteReason] // which fails the health checks too
	awaitingReady   bool
	proxyUnhealthy  bool
	hasAddress      model.PerFamily[bool]
	forwards        model.PerFamily[bool]
	adopted         bool
	kernelInUse     bool
	forwarderSilent bool
	viewStale       bool
}

// SetNode records a Node, or that it has gone when node is nil.
func (d *Decider) SetNode(name string, node *model.Node) {
	if name == d.options.Plan.NodeName {
		d.node.self = node
		d.node.hasBeenReady = d.node.hasBeenReady || node != nil && node.Ready
		// Only the kubelet can call a shutdown off. Once it has stopped, the node controller overwrites its last word.
		if node != nil && !node.KubeletSilent {
			d.node.shuttingDown = node.ShuttingDown
		}
	}
	mayAdvertise := !d.withheldBy(node).Set
	if mayAdvertise == d.node.mayAdvertise.Has(name) {
		return
	}
	d.node.mayAdvertise.Put(name, mayAdvertise)
	for addr, vip := range d.routable {
		if vip.followsOtherNodes {
			d.dirtyAddrs.Add(addr)
		}
	}
}

// SetPeers records the node's BGP peers.
func (d *Decider) SetPeers(peers []model.Peer) {
	d.node.hasPeers = len(peers) > 0
	d.node.gracefulRestart = slices.ContainsFunc(peers, func(peer model.Peer) bool { return peer.RestartTime > 0 })
}

// SetSessions records how the sessions with them stand.
func (d *Decider) SetSessions(sessions []model.SessionStatus) {
	up := slices.ContainsFunc(sessions, func(session model.SessionStatus) bool { return session.Up })
	d.node.hadSession = d.node.hadSession || up
}

// HadSession reports whether any has been up, after which SetSessions changes nothing.
func (d *Decider) HadSession() bool { return d.node.hadSession }

// AssumeOtherProxy records the result of a check for a Decider that has no forwarder.
func (d *Decider) AssumeOtherProxy(err error) { d.node.forwarder.OtherProxyFailed = err != nil }

// HasBeenReady reports whether this node has been seen Ready.
func (d *Decider) HasBeenReady() bool { return d.node.hasBeenReady }

func (d *Decider) currentConditions() conditions {
	forwarder := d.node.forwarder
	c := conditions{
		withheld: d.withheldBy(d.node.self),
		drained:  d.drainedBy(d.node.self),
		// A new node has no pod network yet. Later, NotReady may be the control plane's fault, and hit all nodes.
		awaitingReady:   forwarder.ColdStart && !d.node.hasBeenReady,
		proxyUnhealthy:  forwarder.OtherProxyFailed,
		adopted:         forwarder.Adopted,
		kernelInUse:     forwarder.Adopted && forwarder.RulesLoaded,
		forwarderSilent: d.node.forwarderSilent,
		viewStale:       d.node.viewStale,
	}
	for _, family := range model.Families {
		c.hasAddress[family] = d.planner.Primary()[family].IsValid()
		c.forwards[family] = forwarder.ForwardingErr[family] == nil
	}
	return c
}

// withheldBy says why a Node's object keeps it from advertising, if it does.
func (d *Decider) withheldBy(node *model.Node) model.Optional[model.RouteReason] {
	drained := d.drainedBy(node)
	switch {
	case node == nil || node.Deleting:
		return model.Some(model.NodeDeleting)
	case drained.Set:
		return drained
	case node.NetworkUnavailable:
		return model.Some(model.NodeNetworkUnavailable)
	case node.ExcludedFromLB && !d.options.Plan.IgnoreExcludeLabel:
		return model.Some(model.NodeExcluded)
	}
	return model.Optional[model.RouteReason]{}
}

// drainedBy says why a node is to get no traffic from outside, by any route or load balancer, if that is so.
func (d *Decider) drainedBy(node *model.Node) model.Optional[model.RouteReason] {
	switch {
	case node == nil:
	case node.ShuttingDown, node == d.node.self && d.node.shuttingDown:
		return model.Some(model.NodeShuttingDown)
	case node.Drained, node.Cordoned && d.options.Plan.DrainOnCordon:
		return model.Some(model.NodeDrained)
	}
	return model.Optional[model.RouteReason]{}
}

// familyObstacle returns the reason, if any, for which the node can serve nothing in a family.
func (c conditions) familyObstacle(family model.Family) (model.RouteReason, bool) {
	switch {
	case c.awaitingReady:
		return model.NodeNotReady, true
	case !c.hasAddress[family]:
		return model.NoNodeAddress, true
	case c.proxyUnhealthy:
		return model.ProxyUnhealthy, true
	case !c.forwards[family]:
		return model.ForwardingOff, true
	}
	return 0, false
}

// Withholding returns the reason, if any, for which this node's own state lets it advertise no VIP.
func (d *Decider) Withholding() (model.RouteReason, bool) {
	switch {
	case d.conditions.withheld.Set:
		return d.conditions.withheld.Value, true
	case d.conditions.awaitingReady:
		return model.NodeNotReady, true
	case d.conditions.proxyUnhealthy:
		return model.ProxyUnhealthy, true
	}
	return 0, false
}

// Drained reports whether this node is to get no traffic from outside.
func (d *Decider) Drained() bool { return d.conditions.drained.Set }

// Ineligible returns the reason, if any, for which load balancers should use this node for no Cluster Service.
func (d *Decider) Ineligible() (model.RouteReason, bool) {
	switch self := d.node.self; {
	case d.conditions.drained.Set:
		return d.conditions.drained.Value, true
	case self == nil || self.Deleting || self.ScalingDown:
		return model.NodeDeleting, true
	case d.conditions.awaitingReady:
		return model.NodeNotReady, true
	}
	return 0, false
}

// AgentHealth returns what the agent's own probes answer.
func (d *Decider) AgentHealth() model.AgentHealth {
	forwarder := d.node.forwarder
	_, ineligible := d.Ineligible()
	programmed := forwarder.Started && forwarder.RulesLoaded
	// Otherwise a rollout with a wrong AS number would go on to take every node's routes.
	awaitingSession := d.node.hasPeers && !d.node.hadSession && !d.options.ReadyWithoutBGP
	health := model.AgentHealth{
		Stuck:        d.conditions.forwarderSilent || forwarder.RulesLoaded && d.frontends.anyOverdueServed(),
		Ready:        programmed && !awaitingSession,
		Eligible:     !ineligible,
		ShuttingDown: d.node.shuttingDown,
		Updated:      forwarder.At,
	}
	// This answer stands for every Service at once, so one that was lost fails it.
	servesAll := programmed && !forwarder.Repairing && !d.conditions.proxyUnhealthy
	for _, family := range model.Families {
		health.Serving[family] = servesAll && d.conditions.forwards[family]
	}
	return health
}
