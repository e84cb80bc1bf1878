package e2e

import (
	"context"
	"fmt"
	"net/netip"
	"regexp"
	"strconv"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fairlead-lb/fairlead/e2e/lab"
	"github.com/fairlead-lb/fairlead/e2e/lab/labtest"
	"github.com/fairlead-lb/fairlead/internal/nodesummary"
)

const fromSummary = "knows the other Nodes from the allocator's summary"

// summarize has the allocator, under its own Role, give every agent the summary of the Nodes.
func (t test) summarize() *lab.Process {
	t.Helper()
	t.Defer(func() error {
		for _, node := range dc.Nodes {
			t.stopAgent(node) // the next test's would rely on a summary that nobody renews
		}
		return dc.Cluster.Core.ConfigMaps("fairlead-system").DeleteCollection(context.Background(),
			metav1.DeleteOptions{}, metav1.ListOptions{LabelSelector: nodesummary.LabelKey})
	})
	allocator := t.allocator("--node-summary-min-nodes=1")
	for _, node := range dc.Nodes {
		t.shows(fairlead(node, "status"), "is in sync", fromSummary)
	}
	return allocator
}

// join registers a Node that has no agent.
func (t test) join(addr netip.Addr) {
	t.Helper()
	nodes := dc.Cluster.Core.Nodes()
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: dc.Name("joined")}}
	node.Status.Addresses = []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: addr.String()}}
	_, err := nodes.Create(t.Context(), node, metav1.CreateOptions{})
	t.Must(err)
	t.Defer(func() error { return nodes.Delete(context.Background(), node.Name, metav1.DeleteOptions{}) })
}

// nodeWatches asks the API server how many watches of Nodes it serves, other than of one by its name.
func (t test) nodeWatches() int {
	t.Helper()
	metrics, err := dc.Cluster.Core.RESTClient().Get().AbsPath("/metrics").DoRaw(t.Context())
	t.Must(err)
	series := regexp.MustCompile(`apiserver_longrunning_requests\{.*resource="nodes",scope="cluster".*\} (\d+)`)
	match := series.FindSubmatch(metrics)
	if match == nil {
		t.Fatal("the API server counts no watch of Nodes")
	}
	count, err := strconv.Atoi(string(match[1]))
	t.Must(err)
	return count
}

func TestAgentsFollowTheOtherNodesByTheSummary(tt *testing.T) {
	const allocatorWatches = 3
	t := begin(tt)
	want := t.nodeWatches() - len(dc.Nodes) + allocatorWatches
	t.summarize()
	t.Eventually(func() error {
		if got := t.nodeWatches(); got != want {
			return fmt.Errorf("there are %d watches of all Nodes, want %d", got, want)
		}
		return nil
	})
	t.shows(scrape(dc.Nodes[0].Host, "/metrics"), "fairlead_node_summary_age_seconds ")

	lb, pods := t.singleNode()
	first := t.carrier(lb, lab.IPv4, pods...)
	t.drainRanked(lb, first.Node)
	second := t.carrier(lb, lab.IPv4, withoutPod(pods, first)...)
	t.shows(fairlead(second.Node, "explain", lb.vip.V4.String()), "number 1 of 2")

	t.join(lb.vip.V4)
	t.routedIn(lb.vip.V4)
	t.carrier(lb, lab.IPv6, withoutPod(pods, first)...)
}

func TestLongAgentsWatchTheNodesWhileTheAllocatorIsDown(tt *testing.T) {
	t := begin(tt, "--max-stale-view=5s")
	allocator := t.summarize()
	pods := []*lab.Pod{t.Pod(dc.Nodes[0]), t.Pod(dc.Nodes[1])}
	lb := t.balance(newLoadBalancer(local), t.VIP(), pods[0].Ready(), pods[1].Ready())
	t.routed(lb.vip, dc.Nodes[:2]...)
	t.stopAllocator(allocator)

	// A node hears of its own drain at once, and of the others only when it has given the summary up.
	t.join(lb.vip.V4)
	t.setDrained(dc.Nodes[1], true)
	t.routed(lb.vip, dc.Nodes[0])
	t.showsWithin(nodesummary.ValidFor, failing(fairlead(dc.Nodes[0], "status")), "has not been renewed")
	report := func() (string, error) {
		return dc.Cluster.Kubectl(t.Context(), "get", "nodereport", dc.Nodes[0].Name, "-o", "yaml")
	}
	t.shows(report, "has not been renewed")
	t.routed(lb.vip, dc.Nodes[0])

	t.Must(dc.Router.WaitRoutes(2*nodesummary.ValidFor+labtest.Patience, lb.vip.V4))
	t.shows(fairlead(dc.Nodes[0], "status"), "is in sync")
	t.reaches(dc.Client, lab.TCP, lb.front(lab.IPv6), pods[0])

	t.allocator("--node-summary-min-nodes=1")
	t.showsWithin(time.Minute, fairlead(dc.Nodes[0], "status"), "is in sync", fromSummary)
	t.routedIn(lb.vip.V4)
}
