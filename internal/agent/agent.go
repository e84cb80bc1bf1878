// Package agent is the controller loop. It turns changes into a plan, has the
// kernel apply it, and then tells routers and load balancers what was applied.
//
// The promise is kept here: a route or a 200 is published only after the kernel
// can serve, and is taken back before the kernel stops.
package agent

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"runtime/debug"
	"slices"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"github.com/fairlead-lb/fairlead/internal/config"
	"github.com/fairlead-lb/fairlead/internal/dataplane"
	"github.com/fairlead-lb/fairlead/internal/health"
	"github.com/fairlead-lb/fairlead/internal/linux/ipvs"
	"github.com/fairlead-lb/fairlead/internal/model"
	"github.com/fairlead-lb/fairlead/internal/peering"
	"github.com/fairlead-lb/fairlead/internal/plan"
)

// Cluster is the view of the API server.
type Cluster interface {
	Synced() <-chan struct{}
	Changed() <-chan struct{}
	Take() model.ClusterChanges
}

// Network is the view of the host's addresses and routers.
type Network interface {
	Updates() <-chan model.HostNetwork
	Ask(model.NetworkQuery)
}

// Routers is told what to advertise, and to whom. Its methods do not block.
type Routers interface {
	SetPeers([]model.Peer)
	SetUnnumberedLinks([]model.UnnumberedLink)
	Problems() []model.Problem
	SetRestarted()
	Advertise(netip.Addr, model.Attributes)
	Withdraw(netip.Addr)
}

// HealthPorts is told what each healthCheckNodePort answers.
type HealthPorts interface {
	Set(port uint16, check *plan.HealthCheck) error
}

// Events is told of each new problem. It does not block.
type Events interface{ Raise(model.Problem) }

// Parts are what an Agent reads from and writes to.
type Parts struct {
	Cluster     Cluster
	Dataplane   *dataplane.Dataplane
	Network     Network
	Routers     Routers
	HealthPorts HealthPorts
	Health      *health.Agent
	Events      Events
	Log         *zap.Logger
	Now         func() time.Time
	Predecessor Predecessor
	// Passed, if set, hears how long each pass took, and when the changes in it began.
	Passed func(took time.Duration, triggers []model.Trigger)
}

// Agent is the loop of one node. All its state belongs to the goroutine that runs it.
type Agent struct {
	Parts
	config  *config.Config
	planner *plan.Planner
	calls   chan func()
	unready atomic.Pointer[error] // why calls are not taken yet

	failing  failures
	routes   routes
	checks   map[uint16]*plan.HealthCheck // what the open health ports answer
	unbound  map[uint16]bool              // the health ports that could not be opened
	reported map[subject][]model.Problem
	passed   bool // the first pass is over
	reminded time.Time
	repairs  map[dataplane.Damage]int
	triggers []model.Trigger // of the changes that the next pass applies
	sessions sessions
	nodePods model.Prefixes // the pod CIDRs that the Node last had
	started  bool           // a pass has programmed the kubernetes Service, so the kernel can serve at all
}

// New returns an Agent, which touches nothing until it is run.
func New(cfg *config.Config, parts Parts) *Agent {
	a := &Agent{
		Parts:    parts,
		config:   cfg,
		planner:  plan.New(cfg.Plan),
		failing:  failures{},
		calls:    make(chan func()),
		routes:   newRoutes(),
		repairs:  map[dataplane.Damage]int{},
		checks:   map[uint16]*plan.HealthCheck{},
		unbound:  map[uint16]bool{},
		reported: map[subject][]model.Problem{},
		sessions: sessions{resolver: peering.NewResolver(cfg.BGP)},
	}
	a.unready.Store(&ErrAwaitingCluster)
	return a
}

// Run serves until ctx ends, and leaves the kernel as it is then.
func (a *Agent) Run(ctx context.Context) error {
	if !a.awaitCluster(ctx) {
		return nil
	}
	a.unready.Store(&ErrFirstPass)
	if err := a.Start(ctx); err != nil {
		return err
	}
	a.unready.Store(nil)
	go debug.FreeOSMemory() // the first pass needs more than any other
	ticker := time.NewTicker(dataplane.AuditInterval)
	defer ticker.Stop()
	for {
		a.Health.Beat()
		select {
		case <-ctx.Done():
			a.Log.Info("Stopping; the kernel goes on forwarding")
			return nil
		case <-a.Cluster.Changed():
			a.Sync(ctx)
		case network := <-a.Network.Updates():
			a.SetNetwork(network)
			a.Sync(ctx)
		case <-ticker.C:
			a.Tick(ctx)
		case call := <-a.calls:
			call()
		}
	}
}

// awaitCluster waits for a complete view. Acting on less would prune what is still wanted.
func (a *Agent) awaitCluster(ctx context.Context) bool {
	select {
	case <-ctx.Done():
		return false
	case <-a.Cluster.Synced():
	}
	for warned := false; ; warned = true {
		if a.readCluster(); a.planner.Self() != nil {
			break
		}
		if !warned {
			a.unready.Store(&ErrAwaitingNode)
			a.Log.Warn("Waiting for this node's Node object", zap.String("node", a.config.Plan.NodeName),
				zap.String("remedy", "if the kubelet registered another name, give it as --hostname-override"))
		}
		select {
		case <-ctx.Done():
			return false
		case <-a.Cluster.Changed():
		}
	}
	for {
		select {
		case <-ctx.Done():
			return false
		case network := <-a.Network.Updates():
			a.SetNetwork(network)
		}
		a.resolvePeers()
		if !a.sessions.pending {
			return true
		}
	}
}

func (a *Agent) readCluster() {
	changes := a.Cluster.Take()
	a.planner.SetAPIServer(changes.APIServer)
	for name, node := range changes.Nodes {
		a.planner.SetNode(name, node)
	}
	for name, state := range changes.Services {
		a.planner.SetService(name, state.Service, state.Slices)
	}
	if a.passed {
		a.triggers = append(a.triggers, changes.Triggers...)
	}
	a.sessions.setSelf(a.planner.Self())
	if p := changes.Peering; p != nil {
		a.sessions.input.Specs, a.sessions.input.Secrets, a.sessions.stale = p.Specs, p.Secrets, true
	}
}

// Start makes the first pass, which adopts what is right in the kernel and prunes the rest.
func (a *Agent) Start(ctx context.Context) error {
	a.Health.Beat()
	a.reminded, a.Dataplane.Progress = a.Now(), a.Health.Beat
	a.readCluster()
	a.resolvePeers()
	adopted, err := a.adopt()
	if err != nil {
		return err
	}
	if len(adopted.Ours) > 0 {
		a.Routers.SetRestarted()
	}
	for _, key := range adopted.Foreign {
		a.planner.SetForeign(key, true)
	}
	if a.Predecessor.Present && len(adopted.Ours) == 0 {
		a.stage(ctx)
	}
	a.pass(ctx, adopted.Ours)
	for _, failure := range a.failing {
		// Any other scheduler has fallen back to this one.
		if errors.Is(failure.err, ipvs.ErrNoScheduler) {
			return fmt.Errorf("the kernel cannot load the module ip_vs_%s; install it, or change --ipvs-scheduler", a.config.Plan.Scheduler)
		}
	}
	a.warnOfUnrecorded(adopted.Unrecorded)
	a.warnOfUnknownPods()
	return nil
}

// SetNetwork records the node's own addresses and its routers for the next pass.
func (a *Agent) SetNetwork(network model.HostNetwork) {
	a.planner.SetLinkAddrs(network.Addrs)
	a.sessions.setNetwork(network)
}

// Sync applies what has changed.
func (a *Agent) Sync(ctx context.Context) { a.pass(ctx, nil) }

// Tick does what is due by time: the audit, and the retries.
func (a *Agent) Tick(ctx context.Context) {
	found, err := a.Dataplane.Audit(ctx, a.Now())
	if err != nil {
		a.Log.Warn("Could not compare the kernel with the plan", zap.Error(err))
	}
	for _, damage := range found.Damage {
		a.repairs[damage]++
		a.Log.Warn("Something else changed Fairlead's state in the kernel; repairing it",
			zap.String("what", string(damage)), zap.Int("repairs", a.repairs[damage]))
	}
	for _, key := range found.Vacated {
		a.planner.SetForeign(key, false)
	}
	a.report(subject{sessions: true}, a.Routers.Problems())
	moved := a.planner.ExpireRetiring(a.Now(), a.config.GracefulPeriod)
	a.remind()
	if redo := slices.Concat(found.Redo, a.failing.due(a.Now())); len(redo)+len(found.Vacated) > 0 || moved || !a.Dataplane.Ready() {
		a.pass(ctx, redo)
	}
	for port := range a.unbound {
		a.publishHealth(port)
	}
}
