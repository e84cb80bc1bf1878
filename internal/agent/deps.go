package agent

import (
	"net/netip"
	"time"

	"go.uber.org/zap"

	"github.com/fairlead-lb/fairlead/internal/model"
	"github.com/fairlead-lb/fairlead/internal/problem"
)

// Options are the operator's choices.
type Options struct {
	Plan  model.PlanSettings
	BGP   model.BGPSettings
	Rules model.RuleSettings
	// PodsFromNode takes the pod CIDRs of Rules from the Node object.
	PodsFromNode bool

	GracefulPeriod  time.Duration
	StuckAfter      time.Duration
	MaxStaleView    time.Duration
	ReadyWithoutBGP bool
}

// Deps are what an Agent reads from and hands values to. None of their methods blocks.
type Deps struct {
	Cluster      Cluster
	Network      Network
	Forwarder    Forwarder
	Announcer    Announcer
	Sessions     Sessions
	RoutingRules RoutingRules // may be nil
	Responder    Responder    // may be nil
	HealthPorts  HealthPorts
	Probes       Probes
	Events       problem.Recorder
	Timings      Timings
	Log          *zap.Logger
	Now          func() time.Time
}

// Cluster is the view of the API server.
type Cluster interface {
	Synced() <-chan struct{}
	Changed() <-chan struct{}
	Take() model.ClusterChanges
	// Age is how long the view has not been kept current.
	Age() time.Duration
	// NodeSummaryAge is set while the other Nodes are from the allocator's summary.
	NodeSummaryAge() model.Optional[time.Duration]
}

// Network is the view of the host's links and routes.
type Network interface {
	Updates() <-chan model.HostNetwork
	Ask(model.NetworkQuery)
}

// Forwarder takes the wanted frontends, and reports which of them are served.
type Forwarder interface {
	Submit(model.ForwardingNode, []model.FrontendChange)
	Reported() <-chan struct{}
	TakeReports() model.Reports
}

// Announcer tells the network which VIPs this node serves.
type Announcer interface {
	Advertise(netip.Prefix, model.Offer)
	// Withdraw takes a route back ahead of all that waits, and Supersede behind it.
	// A withdrawal is repeated when the Service's own reason joins the node's.
	Withdraw(netip.Prefix, model.RouteReason)
	Supersede(netip.Prefix)
}

// Sessions keeps the BGP sessions. Each starts with all the routes announced so far.
type Sessions interface {
	SetPeers([]model.Peer)
	SetUnnumberedLinks([]model.UnnumberedLink)
	SetPredecessor(model.Predecessor)
	Status() []model.SessionStatus
	Problems() []model.Problem
}

// HealthPorts serves the healthCheckNodePorts.
type HealthPorts interface {
	// Set makes a port answer, or closes it when answer is nil.
	Set(port uint16, answer *model.HealthAnswer)
	// Unbound returns the ports that cannot be opened.
	Unbound() map[uint16]error
}

// Probes serves the agent's own health.
type Probes interface{ Set(model.AgentHealth) }

// Timings hears how long things took.
type Timings interface {
	ObservePass(time.Duration)
	// ObserveProgrammed says that the kernel has now caught up with a trigger.
	ObserveProgrammed(model.Trigger)
}
