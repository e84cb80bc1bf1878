package agent_test

import (
	"context"
	"net/netip"
	"time"

	"github.com/spf13/pflag"
	"go.uber.org/zap"

	"github.com/fairlead-lb/fairlead/internal/agent"
	"github.com/fairlead-lb/fairlead/internal/config"
	"github.com/fairlead-lb/fairlead/internal/dataplane"
	"github.com/fairlead-lb/fairlead/internal/dataplane/dataplanetest"
	"github.com/fairlead-lb/fairlead/internal/health"
	"github.com/fairlead-lb/fairlead/internal/kube/watch"
	"github.com/fairlead-lb/fairlead/internal/model"
	"github.com/fairlead-lb/fairlead/internal/plan"
)

// tester is what *testing.T and *rapid.T have in common.
type tester interface {
	Helper()
	Fatalf(string, ...any)
	Context() context.Context
}

// world is the cluster, and the links of node1. It outlives agents.
type world struct {
	services map[model.NamespacedName]*model.Service
	slices   map[model.NamespacedName]*model.Slice
	nodes    map[model.NamespacedName]*model.Node
	links    []netip.Addr
}

func newWorld() *world {
	links := addrs("10.0.1.11", "fd00:1::11")
	return &world{
		services: map[model.NamespacedName]*model.Service{},
		slices:   map[model.NamespacedName]*model.Slice{},
		nodes:    map[model.NamespacedName]*model.Node{{Name: "node1"}: {Name: "node1", Addrs: links}},
		links:    links,
	}
}

func addrs(texts ...string) []netip.Addr {
	var all []netip.Addr
	for _, text := range texts {
		all = append(all, netip.MustParseAddr(text))
	}
	return all
}

// rig is node1's agent on a fake kernel, with a clock that moves only when told.
type rig struct {
	t tester
	*world
	kernel *dataplanetest.Kernel
	config *config.Config
	now    time.Time
	before agent.Predecessor

	agent *agent.Agent
	view  *watch.View
	outside
}

// outside is what the agent has told others.
type outside struct {
	routes map[netip.Addr]bool
	checks map[uint16]*plan.HealthCheck
	events []model.Problem
	// told, if set, hears of each route before it changes.
	told func(vip netip.Addr, advertised bool)
}

func newRig(t tester, w *world, flags ...string) *rig {
	set := pflag.NewFlagSet("", pflag.ContinueOnError)
	parsed := config.NewFlags(set)
	if err := set.Parse(append([]string{"--hostname-override=node1", "--cluster-cidr=10.244.0.0/16"}, flags...)); err != nil {
		t.Fatalf("%v", err)
	}
	cfg, err := parsed.Config()
	if err != nil {
		t.Fatalf("%v", err)
	}
	return &rig{t: t, world: w, kernel: dataplanetest.NewKernel(), config: cfg, now: time.Unix(0, 0)}
}

// start replaces the agent with a new one. The routes and the health ports go with the old.
func (r *rig) start() *rig {
	r.t.Helper()
	if err := r.tryStart(); err != nil {
		r.t.Fatalf("%v", err)
	}
	return r
}

func (r *rig) tryStart() error {
	r.view, r.routes, r.checks = watch.NewView(), map[netip.Addr]bool{}, map[uint16]*plan.HealthCheck{}
	now := func() time.Time { return r.now }
	r.agent = agent.New(r.config, agent.Parts{
		Cluster:     listed{r.view},
		Dataplane:   dataplane.New(r.kernel.Parts(), r.config.GracefulPeriod),
		Network:     &r.outside,
		Routers:     &r.outside,
		HealthPorts: &r.outside,
		Health:      health.NewAgent(now, time.Minute),
		Events:      &r.outside,
		Log:         zap.NewNop(),
		Now:         now,
		Predecessor: r.before,
	})
	r.show()
	return r.agent.Start(r.t.Context())
}

func (r *rig) show() {
	r.view.Services().Replace(r.services)
	r.view.Slices().Replace(r.slices)
	r.view.Nodes().Replace(r.nodes)
	r.agent.SetNetwork(model.HostNetwork{Addrs: r.links})
}

// sync has the agent catch up with the world, and returns the writes that it took.
func (r *rig) sync() []dataplanetest.Write {
	r.kernel.Writes = nil
	r.show()
	r.agent.Sync(r.t.Context())
	return r.kernel.Writes
}

// wait lets time pass, and returns the writes made meanwhile.
func (r *rig) wait(d time.Duration) []dataplanetest.Write {
	r.kernel.Writes = nil
	for range d / dataplane.AuditInterval {
		r.now = r.now.Add(dataplane.AuditInterval)
		r.agent.Tick(r.t.Context())
	}
	return r.kernel.Writes
}

type listed struct{ *watch.View }

func (listed) Synced() <-chan struct{} {
	done := make(chan struct{})
	close(done)
	return done
}

func (*outside) SetPeers([]model.Peer)                     {}
func (*outside) SetUnnumberedLinks([]model.UnnumberedLink) {}
func (*outside) Problems() []model.Problem                 { return nil }
func (*outside) Updates() <-chan model.HostNetwork         { return nil }
func (*outside) Ask(model.NetworkQuery)                    {}

func (*outside) SetRestarted()                                  {}
func (o *outside) Advertise(vip netip.Addr, _ model.Attributes) { o.setRoute(vip, true) }
func (o *outside) Withdraw(vip netip.Addr)                      { o.setRoute(vip, false) }

func (o *outside) setRoute(vip netip.Addr, advertised bool) {
	if o.told != nil {
		o.told(vip, advertised)
	}
	if o.routes[vip] = advertised; !advertised {
		delete(o.routes, vip)
	}
}

func (o *outside) Set(port uint16, check *plan.HealthCheck) error {
	if o.checks[port] = check; check == nil {
		delete(o.checks, port)
	}
	return nil
}

func (o *outside) Raise(problem model.Problem) { o.events = append(o.events, problem) }
