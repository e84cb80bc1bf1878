package admin

import (
	"context"
	"errors"
	"net/netip"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/spf13/pflag"
	"go.uber.org/zap"
	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"sigs.k8s.io/yaml"

	"github.com/fairlead-lb/fairlead/internal/agent"
	"github.com/fairlead-lb/fairlead/internal/bgp"
	"github.com/fairlead-lb/fairlead/internal/cli/report"
	"github.com/fairlead-lb/fairlead/internal/config"
	"github.com/fairlead-lb/fairlead/internal/dataplane"
	"github.com/fairlead-lb/fairlead/internal/dataplane/dataplanetest"
	"github.com/fairlead-lb/fairlead/internal/health"
	"github.com/fairlead-lb/fairlead/internal/httpserve"
	"github.com/fairlead-lb/fairlead/internal/kube/parse"
	"github.com/fairlead-lb/fairlead/internal/kube/watch"
	"github.com/fairlead-lb/fairlead/internal/model"
	"github.com/fairlead-lb/fairlead/internal/status"
)

// scene is node1's world. Each text is YAML that is laid over a sound Local Service with one pod here.
type scene struct {
	flags, service, slice, node string
	rival                       string // a second Service, which is older
	advertisement               *model.Advertisement
	kernel                      func(*dataplanetest.Kernel)
	sessions                    func([]model.SessionStatus) []model.SessionStatus
	viewAge                     time.Duration
	summaryAge                  model.Optional[time.Duration]
	otherProxyErr               error
	awaited                     model.RouteReason // one that takes time to come about
}

const (
	soundService = `{metadata: {namespace: default, name: web},
		status: {loadBalancer: {ingress: [{ip: 203.0.113.1}]}},
		spec: {type: LoadBalancer, clusterIP: 10.96.0.10, ports: [{port: 80, nodePort: 30080}],
			externalTrafficPolicy: Local, healthCheckNodePort: 30100}}`
	soundSlice = `{metadata: {namespace: default, name: web-1, labels: {kubernetes.io/service-name: web}},
		addressType: IPv4, ports: [{port: 8080}],
		endpoints: [{addresses: [10.244.1.2], nodeName: node1}]}`
	soundNode = `{metadata: {name: node1},
		status: {addresses: [{type: InternalIP, address: 10.0.1.11}], conditions: [{type: Ready, status: "True"}]}}`
)

func layered[O any](t *testing.T, layers ...string) *O {
	object := new(O)
	for _, layer := range layers {
		must(t, yaml.UnmarshalStrict([]byte(layer), object))
	}
	return object
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// rig is both real loops on a fake kernel, behind a real socket.
type rig struct {
	Client
	worker *dataplane.Worker
	kernel *dataplanetest.Kernel
	inUse  *sync.Mutex // of the kernel
}

func (s scene) start(t *testing.T) rig {
	set := pflag.NewFlagSet("", pflag.ContinueOnError)
	flags := config.NewFlags(set)
	must(t, set.Parse(strings.Fields("--hostname-override=node1 "+s.flags)))
	cfg, err := flags.Config()
	must(t, err)

	r := rig{Client: Client(filepath.Join(t.TempDir(), "s")), kernel: dataplanetest.NewKernel()}
	r.inUse = new(sync.Mutex)
	if s.kernel != nil {
		s.kernel(r.kernel)
	}
	r.worker = dataplane.NewWorker(r.kernel.Parts(), dataplane.Options{
		Scheduler: cfg.Plan.Scheduler, GracefulPeriod: cfg.GracefulPeriod, Log: zap.NewNop(), Now: time.Now,
	})
	network := make(fixedNetwork, 1)
	network <- model.HostNetwork{Addrs: []netip.Addr{netip.MustParseAddr("10.0.1.11")}}
	options := agent.Options{
		Plan: cfg.Plan, Rules: cfg.Rules, StuckAfter: cfg.StuckAfter, MaxStaleView: cfg.MaxStaleView,
	}
	loop := agent.New(options, agent.Deps{
		Cluster:     synced{View: s.view(t, parse.Parser(cfg.Parser)), age: s.viewAge, summaryAge: s.summaryAge},
		Network:     network,
		Forwarder:   besideOtherProxy{r.worker, s.otherProxyErr},
		Announcer:   bgp.NewSpeaker(bgp.Options{}), // it is never run
		Sessions:    fixedSessions{status: s.peers()},
		HealthPorts: nobody{},
		Probes:      health.NewAgent(time.Now, time.Minute),
		Events:      nobody{},
		Timings:     nobody{},
		Log:         zap.NewNop(),
		Now:         s.clock(),
	})
	reporter := &agent.Reporter{Agent: loop, Inspector: r, Leftovers: func() string { return "" }}
	listener, err := Listen(string(r.Client))
	must(t, err)
	var running errgroup.Group
	running.Go(func() error { return loop.Run(t.Context()) })
	running.Go(func() error { return r.work(t.Context()) })
	running.Go(func() error { return httpserve.Serve(t.Context(), listener, Handler(reporter)) })
	t.Cleanup(func() { must(t, running.Wait()) })

	ctx, cancel := context.WithTimeout(t.Context(), time.Minute) // it only ends a test that would hang
	defer cancel()
	for !s.settled(loop.Summary(ctx)) {
		must(t, ctx.Err())
		time.Sleep(time.Millisecond)
	}
	return r
}

// besideOtherProxy adds a failed health check of another proxy to the worker's reports, if err is set.
type besideOtherProxy struct {
	*dataplane.Worker
	err error
}

func (b besideOtherProxy) TakeReports() model.Reports {
	reports := b.Worker.TakeReports()
	reports.Status.OtherProxyErr = b.err
	reports.Status.OtherProxyFailed = b.err != nil
	return reports
}

func (s scene) settled(summary status.Summary, err error) bool {
	switch {
	case err != nil:
		return errors.Is(err, agent.ErrAwaitingNode)
	case s.awaited != model.NoService:
		return summary.RoutesByReason[s.awaited] > 0
	}
	return summary.Waiting == 0 && summary.OutOfSync != agent.ErrFirstPass.Error()
}

// clock is the control loop's. In a scene that awaits Stuck it runs fast, so the worker seems silent.
func (s scene) clock() func() time.Time {
	if s.awaited != model.Stuck {
		return time.Now
	}
	begun := time.Now()
	return func() time.Time { return begun.Add(1e6 * time.Since(begun)) }
}

// work runs the worker, and leaves the kernel to others between two steps.
func (r rig) work(ctx context.Context) error {
	for ctx.Err() == nil {
		r.inUse.Lock()
		_, err := r.worker.Step(ctx)
		r.inUse.Unlock()
		if err != nil {
			return err
		}
		time.Sleep(time.Millisecond)
	}
	return nil
}

// Inspect shares the fake with the worker, since it has no handles of its own to give.
func (r rig) Inspect(f *model.Frontend) (status.KernelFrontend, error) {
	r.inUse.Lock()
	defer r.inUse.Unlock()
	return dataplane.NewInspector(r.kernel.Parts()).Inspect(f)
}

func (s scene) view(t *testing.T, parser parse.Parser) *watch.View {
	view := watch.NewView()
	view.Nodes().Set(model.NamespacedName{Name: "node1"}, parser.Node(layered[corev1.Node](t, soundNode, s.node)))
	slice := parser.Slice(layered[discoveryv1.EndpointSlice](t, soundSlice, s.slice))
	view.Slices().Set(slice.Name, slice)
	for _, layer := range []string{s.service, s.rival}[:1+min(1, len(s.rival))] {
		service := parser.Service(layered[corev1.Service](t, soundService, layer))
		view.Services().Set(service.Name, service)
	}
	view.Advertisements().Set(model.NamespacedName{}, s.advertisement)
	return view
}

func (s scene) peers() []model.SessionStatus {
	peer := model.SessionStatus{Up: true, Since: time.Now().Add(-90 * time.Second)}
	peer.Address, peer.ASN = netip.MustParseAddrPort("10.0.1.1:179"), 65000
	peer.Families[model.IPv4], peer.NextHops[model.IPv4] = true, netip.IPv4Unspecified()
	if s.sessions == nil {
		return []model.SessionStatus{peer}
	}
	return s.sessions([]model.SessionStatus{peer})
}

// says asserts that a report has the texts, however they are spaced.
func says(t *testing.T, r report.Report, err error, texts ...string) {
	t.Helper()
	var page strings.Builder
	must(t, errors.Join(err, new(report.Text).Write(&page, r)))
	for _, text := range texts {
		if !strings.Contains(strings.Join(strings.Fields(page.String()), " "), text) {
			t.Errorf("%q is not in:\n%s", text, &page)
		}
	}
}

type synced struct {
	*watch.View
	age        time.Duration
	summaryAge model.Optional[time.Duration]
}

func (s synced) Age() time.Duration { return s.age }

func (s synced) NodeSummaryAge() model.Optional[time.Duration] { return s.summaryAge }

func (synced) Synced() <-chan struct{} {
	done := make(chan struct{})
	close(done)
	return done
}

type fixedNetwork chan model.HostNetwork

func (n fixedNetwork) Updates() <-chan model.HostNetwork { return n }
func (fixedNetwork) Ask(model.NetworkQuery)              {}

type fixedSessions struct{ status []model.SessionStatus }

func (s fixedSessions) Status() []model.SessionStatus           { return s.status }
func (fixedSessions) SetPeers([]model.Peer)                     {}
func (fixedSessions) SetUnnumberedLinks([]model.UnnumberedLink) {}
func (fixedSessions) SetPredecessor(model.Predecessor)          {}
func (fixedSessions) Problems() []model.Problem                 { return nil }

type nobody struct{}

func (nobody) Set(uint16, *model.HealthAnswer) {}
func (nobody) Unbound() map[uint16]error       { return nil }
func (nobody) Raise(model.Problem)             {}
func (nobody) Clear([]model.Problem)           {}
func (nobody) ObservePass(time.Duration)       {}
func (nobody) ObserveProgrammed(model.Trigger) {}
