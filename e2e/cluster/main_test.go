// Package cluster tests what only a kubelet shows, on the nodes of e2e/lab/cluster.
package cluster

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fairlead-lb/fairlead/e2e/lab"
	"github.com/fairlead-lb/fairlead/e2e/lab/cluster"
	"github.com/fairlead-lb/fairlead/e2e/lab/manual"
	"github.com/fairlead-lb/fairlead/e2e/lab/tools"
)

const (
	checkout  = "../.."
	namespace = "fairlead-system"

	agents     = "app.kubernetes.io/name=fairlead"
	allocators = "app.kubernetes.io/name=fairlead-allocator"
)

func TestMain(m *testing.M) {
	flag.Parse()
	fetchMore := func(cache tools.Cache) error {
		if testing.Short() {
			return nil
		}
		return errors.Join(cache.FetchRelease(), cache.Prometheus(), cache.PrometheusOperator())
	}
	os.Exit(cluster.Main(fetchMore, m.Run))
}

// operator is somebody with kubectl and helm, in a directory that has the manifests.
type operator struct {
	*testing.T
	cluster *cluster.Cluster
	dir     string
}

// begin starts a cluster for the test.
func begin(t *testing.T, config cluster.Config) operator {
	config.Name = t.Name()
	config.Nodes = 3
	if testing.Short() {
		config.Nodes = 2
	}
	c, err := cluster.Start(t.Context(), config)
	if err != nil {
		t.Fatal(err)
	}
	o := operator{T: t, cluster: c, dir: t.TempDir()}
	t.Cleanup(func() {
		if t.Failed() {
			o.dump()
		}
		o.must(c.Stop())
	})
	o.must(os.CopyFS(filepath.Join(o.dir, "manifests"), os.DirFS(filepath.Join(checkout, "manifests"))))
	return o
}

// step runs a subtest that builds on the ones before it, so a failure ends the test.
func (o operator) step(name string, test func(operator)) {
	if !o.Run(name, func(t *testing.T) { test(operator{T: t, cluster: o.cluster, dir: o.dir}) }) {
		o.FailNow()
	}
}

func (o operator) dump() {
	const script = `set +e
kubectl get nodes,pods,services --all-namespaces --output wide
kubectl get events --all-namespaces --field-selector type=Warning | tail -n 20
kubectl --namespace fairlead-system logs --selector app.kubernetes.io/name --prefix --tail 15 --ignore-errors`
	state, err := o.cluster.Shell(context.Background(), o.dir, script)
	o.Logf("The cluster, whose logs are in %s (%v):\n%s", o.cluster.Path(), err, state)
}

func (o operator) must(err error) {
	o.Helper()
	if err != nil {
		o.Fatal(err)
	}
}

// eventually polls slowly, since the nodes need the CPUs.
func (o operator) eventually(check func() error) {
	o.Helper()
	o.must(lab.Eventually(cluster.Patience, func() error {
		err := check()
		if err != nil {
			time.Sleep(time.Second)
		}
		return err
	}))
}

func (o operator) shell(script string) string {
	o.Helper()
	o.Log("$", strings.TrimSpace(script))
	out, err := o.cluster.Shell(o.Context(), o.dir, script)
	o.must(err)
	return out
}

func (o operator) on(node *cluster.Node, script string) string {
	o.Helper()
	out, err := node.Run(script)
	o.must(err)
	return out
}

// documented returns the sh blocks under a second-level heading of a page.
func (o operator) documented(page, heading string) []string {
	o.Helper()
	return manual.Root(checkout).Commands(o.T, page, "## "+heading)
}

func (o operator) service(name string) *corev1.Service {
	o.Helper()
	service, err := o.cluster.Core.Services("default").Get(o.Context(), name, metav1.GetOptions{})
	o.must(err)
	return service
}

// vip waits for a Service's load balancer IP.
func (o operator) vip(name string) netip.Addr {
	o.Helper()
	var ingress []corev1.LoadBalancerIngress
	o.eventually(func() error {
		ingress = o.service(name).Status.LoadBalancer.Ingress
		if len(ingress) == 0 {
			return fmt.Errorf("%s has no address", name)
		}
		return nil
	})
	return netip.MustParseAddr(ingress[0].IP)
}

func (o operator) pods(namespace, selector string) []corev1.Pod {
	o.Helper()
	list, err := o.cluster.Core.Pods(namespace).List(o.Context(), metav1.ListOptions{LabelSelector: selector})
	o.must(err)
	return list.Items
}

func isReady(pod corev1.Pod) bool {
	return pod.DeletionTimestamp == nil && slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
	})
}

// readyPodOn waits for a Ready Pod on a node.
func (o operator) readyPodOn(node *cluster.Node, namespace, selector string) (found corev1.Pod) {
	o.Helper()
	o.eventually(func() error {
		for _, pod := range o.pods(namespace, selector) {
			if pod.Spec.NodeName == node.Name && isReady(pod) {
				found = pod
				return nil
			}
		}
		return fmt.Errorf("%s has no Ready Pod with %s", node.Name, selector)
	})
	return found
}

func (o operator) awaitAgents() {
	o.Helper()
	o.shell("kubectl -n fairlead-system rollout status daemonset/fairlead --timeout=10m")
}

// awaitRoutesFromAllNodes waits until the router sends the VIP to every node.
func (o operator) awaitRoutesFromAllNodes(vip netip.Addr) {
	o.Helper()
	o.eventually(func() error {
		hops, err := o.cluster.NextHops(vip)
		if err == nil && len(hops) != len(o.cluster.Nodes) {
			return fmt.Errorf("the router sends %s only to %v", vip, hops)
		}
		return err
	})
}
