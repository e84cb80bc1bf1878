package agent_test

import (
	"context"
	"errors"
	"maps"
	"net/netip"
	"time"

	"github.com/spf13/pflag"
	"go.uber.org/zap"

	"github.com/fairlead-lb/fairlead/internal/agent"
	"github.com/fairlead-lb/fairlead/internal/config"
	"github.com/fairlead-lb/fairlead/internal/dataplane"
	"github.com/fairlead-lb/fairlead/internal/dataplane/dataplanetest"
	"github.com/fairlead-lb/fairlead/internal/kube/watch"
	"github.com/fairlead-lb/fairlead/internal/model"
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

	advertisements map[model.NamespacedName]*model.Advertisement
	pools          map[model.NamespacedName]*model.PoolAddresses
	namespaces     map[model.NamespacedName]*model.Labels
}

func newWorld() *world {
	links := addrs("10.0.1.11", "fd00:1::11")
	return &world{
		services: map[model.NamespacedName]*model.Service{},
		slices:   map[model.NamespacedName]*model.Slice{},
		nodes:    map[model.NamespacedName]*model.Node{{Name: "node1"}: {Name: "node1", Addrs: links, Ready: true}},
		links:    links,

		advertisements: map[model.NamespacedName]*model.Advertisement{},
		pools:          map[model.NamespacedName]*model.PoolAddresses{},
		namespaces:     map[model.NamespacedName]*model.Labels{},
	}
}

func addrs(texts ...string) []netip.Addr {
	var all []netip.Addr
	for _, text := range texts {
		all = append(all, netip.MustParseAddr(text))
	}
	return all
}

// rig is node1's two loops on a fake kernel. The test takes each one's steps, and the clock moves only when told.
type rig struct {
	t tester
	*world
	kernel  *dataplanetest.Kernel
	routing fakeRouting
	config  *config.Config
	now     time.Time
	viewAge time.Duration
	before  model.PreviousProxy
	// wrapKernel, if set, stands between the next worker and the kernel.
	wrapKernel func(*dataplane.Kernel)

	agent     *agent.Agent
	worker    *dataplane.Worker
	forwarder *recordingForwarder
	view      *watch.View
	outside
}

// outside is what the agent has told others.
type outside struct {
	routes map[netip.Addr]bool // the host routes
	offers map[netip.Prefix]model.Offer
	checks map[uint16]*model.HealthAnswer
	probes model.AgentHealth
	events []model.Problem

	withdrawals  []model.RouteReason
	cleared      []model.EventReason
	toldOfNoPeer bool
	// firstRoutes are those that the sessions began with. It is nil until they do.
	firstRoutes map[netip.Addr]bool
	firstOffers map[netip.Prefix]model.Offer
	programmed  []model.Trigger
	passesDone  int
	sessions    []model.SessionStatus
	// told, if set, hears of each route before it changes.
	told func(vip netip.Addr, advertised bool)
	// offered, if set, is called after each change to offers.
	offered func()
}

func newRig(t tester, w *world, flags ...string) *rig {
	set := pflag.NewFlagSet("", pflag.ContinueOnError)
	parsed := config.NewFlags(set)
	flags = append([]string{"--hostname-override=node1", "--cluster-cidr=10.244.0.0/16"}, flags...)
	if err := set.Parse(flags); err != nil {
		t.Fatalf("%v", err)
	}
	cfg, err := parsed.Config()
	if err != nil {
		t.Fatalf("%v", err)
	}
	r := &rig{t: t, world: w, kernel: dataplanetest.NewKernel(), config: cfg, now: time.Unix(0, 0)}
	r.routing.status = &model.RoutingStatus{}
	return r
}

// start replaces the agent with a new one, and lets it do all that it has to.
func (r *rig) start() *rig {
	r.t.Helper()
	if err := r.tryStart(); err != nil {
		r.t.Fatalf("%v", err)
	}
	return r
}

func (r *rig) tryStart() error {
	r.replaceAgent()
	return r.trySettle()
}

// replaceAgent makes an agent that has taken no step. The routes and the health ports go with the old one.
func (r *rig) replaceAgent() {
	r.view = watch.NewView()
	r.routes = map[netip.Addr]bool{}
	r.offers = map[netip.Prefix]model.Offer{}
	r.checks = map[uint16]*model.HealthAnswer{}
	r.firstRoutes = nil
	now := func() time.Time { return r.now }
	parts := r.kernel.Parts()
	if r.wrapKernel != nil {
		r.wrapKernel(&parts)
	}
	r.worker = dataplane.NewWorker(parts, dataplane.Options{
		Scheduler:      r.config.Plan.Scheduler,
		GracefulPeriod: r.config.GracefulPeriod,
		PreviousProxy:  r.before,
		Log:            zap.NewNop(),
		Now:            now,
	})
	r.forwarder = &recordingForwarder{
		Worker:  r.worker,
		wanted:  map[model.FrontendKey]model.FrontendChange{},
		created: map[model.FrontendKey]model.Generation{},
		reports: map[model.FrontendKey]model.Report{},
	}
	r.agent = agent.New(agent.Options{
		Plan:            r.config.Plan,
		BGP:             r.config.BGP,
		Rules:           r.config.Rules,
		GracefulPeriod:  r.config.GracefulPeriod,
		StuckAfter:      r.config.StuckAfter,
		ReadyWithoutBGP: r.config.ReadyWithoutBGP,
		MaxStaleView:    r.config.MaxStaleView,
	}, agent.Deps{
		Cluster:      listed{View: r.view, age: &r.viewAge},
		Network:      quietNetwork{},
		Forwarder:    r.forwarder,
		Announcer:    &r.outside,
		Sessions:     &r.outside,
		RoutingRules: &r.routing,
		HealthPorts:  &r.outside,
		Probes:       probes{&r.outside},
		Events:       &r.outside,
		Timings:      &r.outside,
		Log:          zap.NewNop(),
		Now:          now,
	})
	r.show()
}

// show lets the agent see the world.
func (r *rig) show() {
	r.view.Services().Replace(r.services)
	r.view.Slices().Replace(r.slices)
	r.view.Nodes().Replace(r.nodes)
	r.view.Advertisements().Replace(r.advertisements)
	r.view.Pools().Replace(r.pools)
	r.view.Namespaces().Replace(r.namespaces)
	r.agent.SetNetwork(r.network())
}

func (r *rig) network() model.HostNetwork {
	return model.HostNetwork{Addrs: r.links, RouteTo: map[netip.Addr]model.RouteToRouter{router: {}}}
}

// decide has the control loop alone catch up with the world and the time.
func (r *rig) decide() {
	r.show()
	r.agent.Step()
	r.agent.Tick()
	for more := true; more; {
		more = r.agent.Step()
	}
}

// work has the worker take one step, and reports whether it has more to do.
func (r *rig) work() bool {
	r.t.Helper()
	busy, err := r.worker.Step(r.t.Context())
	if err != nil {
		r.t.Fatalf("%v", err)
	}
	return busy
}

// settle lets the loops take turns until neither has anything to do.
func (r *rig) settle() {
	r.t.Helper()
	if err := r.trySettle(); err != nil {
		r.t.Fatalf("%v", err)
	}
}

func (r *rig) trySettle() error {
	const maxTurns = 100_000
	r.agent.Step()
	for range maxTurns {
		submissions := r.forwarder.submissions
		busy, err := r.worker.Step(r.t.Context())
		if err != nil {
			return err
		}
		more := r.agent.Step()
		if !busy && !more && r.forwarder.submissions == submissions {
			return nil
		}
	}
	return errors.New("the loops never come to rest")
}

// sync has the agent catch up with the world, and returns the writes that it took.
func (r *rig) sync() []dataplanetest.Write {
	r.kernel.Writes = nil
	r.show()
	r.settle()
	return r.kernel.Writes
}

// wait lets time pass, and returns the writes made meanwhile.
func (r *rig) wait(d time.Duration) []dataplanetest.Write {
	r.kernel.Writes = nil
	for range d / dataplane.AuditInterval {
		r.now = r.now.Add(dataplane.AuditInterval)
		r.agent.Tick()
		r.settle()
	}
	return r.kernel.Writes
}

// passes reports whether healthPort says 200 in IPv4.
func (r *rig) passes() bool {
	return r.checks[healthPort] != nil && r.checks[healthPort].Families[model.IPv4].Passes()
}

// recordingForwarder notes what passes between the loops, and so what the control loop knows.
type recordingForwarder struct {
	*dataplane.Worker
	submissions int
	submitted   []model.FrontendChange
	wanted      map[model.FrontendKey]model.FrontendChange
	created     map[model.FrontendKey]model.Generation
	reports     map[model.FrontendKey]model.Report
	status      model.ForwarderStatus
}

func (f *recordingForwarder) Submit(node model.ForwardingNode, changes []model.FrontendChange) {
	f.submissions++
	f.submitted = append(f.submitted, changes...)
	for _, change := range changes {
		if _, known := f.wanted[change.Key]; !known {
			f.created[change.Key] = change.Generation
		}
		f.wanted[change.Key] = change
		if change.Frontend == nil {
			delete(f.wanted, change.Key)
			delete(f.reports, change.Key)
		}
	}
	f.Worker.Submit(node, changes)
}

func (f *recordingForwarder) TakeReports() model.Reports {
	reports := f.Worker.TakeReports()
	f.status = reports.Status
	for key, report := range reports.Frontends {
		// An earlier one is about a frontend that has been removed since.
		if _, wanted := f.wanted[key]; wanted && report.Generation >= f.created[key] {
			f.reports[key] = report
		}
	}
	return reports
}

var router = netip.MustParseAddr("10.0.1.1")

type listed struct {
	*watch.View
	age *time.Duration
}

func (l listed) Age() time.Duration { return *l.age }

func (listed) NodeSummaryAge() model.Optional[time.Duration] { return model.Optional[time.Duration]{} }

func (listed) Synced() <-chan struct{} {
	done := make(chan struct{})
	close(done)
	return done
}

// quietNetwork tells of no change: the rig hands the agent each one itself.
type quietNetwork struct{}

func (quietNetwork) Updates() <-chan model.HostNetwork { return nil }
func (quietNetwork) Ask(model.NetworkQuery)            {}

func (o *outside) SetPeers([]model.Peer) {
	if o.firstRoutes == nil {
		o.firstRoutes = maps.Clone(o.routes)
		o.firstOffers = maps.Clone(o.offers)
	}
}

func (*outside) SetUnnumberedLinks([]model.UnnumberedLink) {}
func (*outside) SetPredecessor(model.Predecessor)          {}
func (o *outside) Status() []model.SessionStatus           { return o.sessions }
func (*outside) Problems() []model.Problem                 { return nil }
func (*outside) Unbound() map[uint16]error                 { return nil }

func (o *outside) ObservePass(time.Duration)         { o.passesDone++ }
func (o *outside) ObserveProgrammed(t model.Trigger) { o.programmed = append(o.programmed, t) }
func (o *outside) Clear(past []model.Problem)        { o.cleared = append(o.cleared, past[0].Reason) }

// Raise keeps NoPeer apart, since most tests give their agent none.
func (o *outside) Raise(problem model.Problem) {
	if problem.Reason == model.NoPeer {
		o.toldOfNoPeer = true
		return
	}
	o.events = append(o.events, problem)
}

func (o *outside) Advertise(prefix netip.Prefix, offer model.Offer) {
	o.offers[prefix] = offer
	o.setRoute(prefix, true)
}

func (o *outside) Withdraw(prefix netip.Prefix, reason model.RouteReason) {
	o.withdrawals = append(o.withdrawals, reason)
	o.Supersede(prefix)
}

func (o *outside) Supersede(prefix netip.Prefix) {
	delete(o.offers, prefix)
	o.setRoute(prefix, false)
}

func (o *outside) setRoute(prefix netip.Prefix, advertised bool) {
	if o.offered != nil {
		o.offered()
	}
	if !prefix.IsSingleIP() {
		return
	}
	vip := prefix.Addr()
	if o.told != nil && advertised != o.routes[vip] {
		o.told(vip, advertised)
	}
	if advertised {
		o.routes[vip] = true
	} else {
		delete(o.routes, vip)
	}
}

func (o *outside) Set(port uint16, answer *model.HealthAnswer) {
	if answer == nil {
		delete(o.checks, port)
	} else {
		o.checks[port] = answer
	}
}

type probes struct{ *outside }

func (p probes) Set(health model.AgentHealth) { p.probes = health }

func readyOn(node string, addr netip.Addr) model.Endpoint {
	return model.NewEndpoint(addr, model.EndpointState{Node: node, Ready: true, Serving: true})
}

func asTerminating(e model.Endpoint) model.Endpoint {
	state := e.State()
	state.Ready = false
	return model.NewEndpoint(e.Addr, state)
}

func asStopped(e model.Endpoint) model.Endpoint {
	return model.NewEndpoint(e.Addr, model.EndpointState{Node: e.State().Node})
}
