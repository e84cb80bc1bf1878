package e2e

import (
	"context"
	"fmt"
	"net/netip"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/zap"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fairlead-lb/fairlead/e2e/lab"
	"github.com/fairlead-lb/fairlead/internal/kube/client"
	"github.com/fairlead-lb/fairlead/internal/kube/write"
	"github.com/fairlead-lb/fairlead/internal/model"
	"github.com/fairlead-lb/fairlead/internal/publisher"
)

const (
	simulatedNodes = 500
	simulatedVIPs  = 5000
)

// simulatedAgents stand for the control loops behind real publishers. Each advertises every other VIP,
// and has no endpoint for the rest, so that no range sums them up.
type simulatedAgents struct {
	write.ReportWriter
	vips     [2]model.AddrSet
	churning atomic.Bool
	writes   atomic.Int64
	// lost is a VIP that every node withholds, once it is set.
	lost atomic.Pointer[netip.Addr]
}

type simulatedAgent struct {
	*simulatedAgents
	node  model.Object
	half  int
	looks int
}

func (a *simulatedAgent) Read(context.Context) (model.NodeSnapshot, error) {
	advertised := model.Outcome{Code: model.LocalEndpoints.RouteCode(), Routers: []netip.Addr{dc.Router.V4}}
	state := model.NodeState{VIPs: []model.VIPGroup{
		{Outcome: advertised, Addrs: a.vips[a.half]},
		{Outcome: model.Outcome{Code: model.NoLocalEndpoints.RouteCode()}, Addrs: a.vips[1-a.half]},
	}}
	if lost := a.lost.Load(); lost != nil {
		group := model.VIPGroup{Outcome: model.Outcome{Code: model.NoEndpoints.RouteCode()}, Addrs: model.AddrSet{}}
		group.Addrs.Add(*lost)
		state.VIPs = append(state.VIPs, group)
	}
	if a.churning.Load() {
		a.looks++
	}
	state.ProblemCount = a.looks
	return model.NodeSnapshot{Node: a.node, ClusterSize: simulatedNodes, State: state}, nil
}

func (a *simulatedAgents) WriteReport(
	ctx context.Context, node model.Object, state model.NodeState, validFor time.Duration,
) error {
	a.writes.Add(1)
	return a.ReportWriter.WriteReport(ctx, node, state, validFor)
}

// TestLongReportsOf500NodesAnd5000VIPs has a real API server and allocator. Its figures mean something only with
// -native: in the guest, the simulated nodes and the allocator use up the emulated CPUs.
func TestLongReportsOf500NodesAnd5000VIPs(tt *testing.T) {
	t := newTest(tt)
	for _, node := range dc.Nodes {
		t.stopAgent(node)
	}
	t.install()
	t.pool("public", "addresses: [198.18.0.0/16]")
	apiClient, err := client.New(dc.Cluster.Config, "test", zap.NewNop())
	t.Must(err)
	agents := &simulatedAgents{ReportWriter: write.NewReportWriter(apiClient), vips: [2]model.AddrSet{{}, {}}}
	t.addSimulatedServices(agents)
	t.runSimulatedNodes(agents)
	allocator := t.allocator()
	t.shows(scrape(dc.Balancer, "/metrics"), fmt.Sprint("fairlead_nodes_reporting ", simulatedNodes))

	// The allocator is busy throughout: it has 5,000 Services to give their first conditions.
	var churnBegan time.Time
	var writesBeforeChurn int64
	for _, churning := range []bool{false, true, true, true} {
		const window = 30 * time.Second
		if churning && churnBegan.IsZero() {
			churnBegan = time.Now()
			writesBeforeChurn = agents.writes.Load()
			agents.churning.Store(true)
		}
		time.Sleep(5 * time.Second) // past the burst
		before, err := allocator.Usage()
		t.Must(err)
		writesBefore := agents.writes.Load()
		time.Sleep(window)
		rate := float64(agents.writes.Load()-writesBefore) / window.Seconds()
		after, err := allocator.Usage()
		t.Must(err)
		t.Logf("churning %t: %.0f reports a second; the allocator takes %.0f%% of a core, and %d MiB", churning, rate,
			100*(after.CPU-before.CPU).Seconds()/window.Seconds(), after.AnonymousBytes>>20)
	}
	// A slow machine spreads each node's burst of three over any window, so the bound is on the whole.
	// One more of a node's writes may have been under way.
	writes := agents.writes.Load() - writesBeforeChurn
	elapsed := time.Since(churnBegan)
	if float64(writes) > 50*elapsed.Seconds()+(3+1)*simulatedNodes {
		t.Errorf("the nodes wrote %d reports in %s", writes, elapsed.Round(time.Second))
	}

	late := t.Service(newSimulatedService())
	vip, err := dc.Cluster.WaitIngress(t.Context(), time.Minute, late)
	t.Must(err)
	began := time.Now()
	agents.lost.Store(&vip.V4)
	t.showsWithin(5*time.Minute, serviceCondition(late, announced), "False NoEndpoints")
	t.Logf("a fault was in its condition after %.1f s", time.Since(began).Seconds())
}

func newSimulatedService() *corev1.Service {
	service := dc.NewService(corev1.ServiceTypeLoadBalancer, lab.TCP)
	service.Spec.IPFamilyPolicy = nil
	service.Spec.IPFamilies = []lab.Family{lab.IPv4}
	service.Spec.AllocateLoadBalancerNodePorts = new(false) // there are too few
	return service
}

func (t test) addSimulatedServices(agents *simulatedAgents) {
	services := make([]*corev1.Service, simulatedVIPs)
	vips := make([]netip.Addr, simulatedVIPs)
	for i := range services {
		services[i] = newSimulatedService()
		vips[i] = netip.AddrFrom4([4]byte{198, 18, byte(i >> 8), byte(i)})
		agents.vips[i%2].Add(vips[i])
	}
	t.Defer(func() error {
		return lab.Each(len(services), func(i int) error {
			return dc.Cluster.DeleteService(context.Background(), services[i])
		})
	})
	t.Must(lab.Each(len(services), func(i int) error {
		if err := dc.Cluster.CreateService(t.Context(), services[i]); err != nil {
			return err
		}
		return dc.Cluster.SetIngress(t.Context(), services[i], vips[i])
	}))
}

func (t test) runSimulatedNodes(agents *simulatedAgents) {
	nodes := dc.Cluster.Core.Nodes()
	var names []string
	var publishing sync.WaitGroup
	t.Defer(func() error {
		publishing.Wait()
		return lab.Each(len(names), func(i int) error {
			return nodes.Delete(context.Background(), names[i], metav1.DeleteOptions{})
		})
	})
	for i := range simulatedNodes {
		node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint("simulated-", i)}}
		node, err := nodes.Create(t.Context(), node, metav1.CreateOptions{})
		t.Must(err)
		names = append(names, node.Name)
		object := model.Object{Name: model.NamespacedName{Name: node.Name}, UID: string(node.UID)}
		agent := &simulatedAgent{simulatedAgents: agents, node: object, half: i % 2}
		publishing.Go(func() { _ = publisher.New(agent, agents, zap.NewNop()).Run(t.Context()) })
	}
}
