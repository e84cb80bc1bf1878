package e2e

import (
	"fmt"
	"net/http"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/fairlead-lb/fairlead/e2e/lab"
	"github.com/fairlead-lb/fairlead/e2e/lab/labtest"
)

// switchOff sets a sysctl to 0, and to 1 at the end of the test.
func (t test) switchOff(node *lab.Node, key string) {
	t.Helper()
	t.Must(node.SetSysctl(key, "0"))
	t.Defer(func() error { return node.SetSysctl(key, "1") })
}

func TestPromiseResetSysctlsAreSetAgain(tt *testing.T) {
	t := begin(tt)
	node := dc.Nodes[0]
	// Only forwarding and masquerading reach a pod on another node.
	pod := t.Pod(dc.Nodes[2])
	lb := t.steered(newLoadBalancer(cluster), pod.Ready())
	keys := []string{"net.ipv4.ip_forward", "net.ipv4.vs.conntrack"}
	for _, key := range keys {
		t.switchOff(node, key)
	}
	for _, key := range keys {
		t.Eventually(func() error {
			value, err := node.Sysctl(key)
			if err == nil && value != "1" {
				return fmt.Errorf("%s is still %s", key, value)
			}
			return err
		})
	}
	t.reaches(dc.Client, lab.TCP, lb.front(lab.IPv4), pod)
	t.shows(fairlead(node, "status"), "is in sync")
}

func TestPromiseIPv6IsWithheldWithoutForwarding(tt *testing.T) {
	const forwarding = "net.ipv6.conf.all.forwarding"
	t := begin(tt)
	node := dc.Nodes[0]
	pod := t.Pod(node)
	lb := t.balance(newLoadBalancer(local), t.VIP(), pod.Ready())
	t.announced(lb, node)
	routes := t.logRoutes()

	t.switchOff(node, forwarding)
	t.routedIn(lb.vip.V6)
	t.withheldFor(node, lb.vip.V6, "forwarding-off")
	t.answers(node.AddrPort(lab.IPv6, lb.healthPort()), "/", http.StatusServiceUnavailable)
	t.answers(node.AddrPort(lab.IPv4, lb.healthPort()), "/", http.StatusOK)
	t.reaches(dc.Client, lab.TCP, lb.front(lab.IPv4), pod)
	t.shows(failing(fairlead(node, "status")), "!is in sync")

	t.Must(node.SetSysctl(forwarding, "1"))
	t.announced(lb, node)
	t.reaches(dc.Client, lab.TCP, lb.front(lab.IPv6), pod)
	t.shows(fairlead(node, "status"), "is in sync")
	if changes := routes.changesTo(lb.vip.V4); len(changes) > 0 {
		t.Errorf("the IPv4 route changed: %v", changes)
	}
}

// setReady sets a Node's Ready condition, and makes it true at the end of the test.
func (t test) setReady(node *lab.Node, status corev1.ConditionStatus) {
	t.Helper()
	const patch = `{"status": {"conditions": [{"type": "Ready", "status": %q}]}}`
	t.patchNode(node, fmt.Sprintf(patch, status), fmt.Sprintf(patch, corev1.ConditionTrue), "status")
}

func TestPromiseColdStartWaitsForAReadyNode(tt *testing.T) {
	t := begin(tt)
	node := dc.Nodes[0]
	healthz := node.AddrPort(lab.IPv4, lab.HealthzPort)
	pod := t.Pod(node)
	everywhere := t.balance(newLoadBalancer(cluster), t.VIP(), pod.Ready())
	here := t.balance(newLoadBalancer(local), t.VIP(), pod.Ready())
	t.stopAgent(node)
	_, err := node.Fairlead("cleanup")
	t.Must(err)
	t.routed(here.vip)
	t.setReady(node, corev1.ConditionFalse)

	// The second start finds the first one's state in the kernel, and must not take that for a Node that was Ready.
	routes := t.logRoutes()
	for range 2 {
		t.stopAgent(node)
		t.startAgent(node, dc.Router.PeerFlags())
		t.answers(healthz, "/readyz", http.StatusOK)
		t.logged(running[node].Agent, "The BGP session is up")
		t.logged(running[node].Agent, "Announcing nothing until the Node is Ready")
		t.reaches(node.Host, lab.TCP, everywhere.clusterIP(lab.IPv4), pod)
		t.withheldFor(node, everywhere.vip.V4, "node-not-ready")
		t.routed(everywhere.vip, dc.Nodes[1:]...)
		t.withdrawn(here, node)
		t.answers(healthz, "/healthz", http.StatusServiceUnavailable)
	}
	if changes := routes.changesTo(here.vip.V4, here.vip.V6); len(changes) > 0 {
		t.Errorf("the router heard from a Node that was never Ready: %v", changes)
	}

	t.setReady(node, corev1.ConditionTrue)
	t.routed(everywhere.vip, dc.Nodes...)
	t.answers(healthz, "/healthz", http.StatusOK)
	assertSteady := t.expectSteady(here, node)

	// The taint fails /healthz alone. It comes later on the same watch, so the agent has read the condition by then.
	const untainted = `{"spec": {"taints": null}}`
	t.setReady(node, corev1.ConditionFalse)
	t.patchNode(node, `{"spec": {"taints": [{"key": "ToBeDeletedByClusterAutoscaler", "effect": "NoSchedule"}]}}`,
		untainted)
	t.answers(healthz, "/healthz", http.StatusServiceUnavailable)
	t.patchNode(node, untainted, untainted)
	t.answers(healthz, "/healthz", http.StatusOK)
	assertSteady()
	t.routed(everywhere.vip, dc.Nodes...)

	// Nor does a restart withdraw anything from a Node that has been Ready.
	t.stopAgent(node)
	t.restartWith(node)
	t.routed(everywhere.vip, dc.Nodes...)
}

func TestLongPromiseStaleViewWithdrawsLocalVIPs(tt *testing.T) {
	// It can take client-go half a minute to notice the loss, and as long to try again.
	const timeout = 2 * labtest.Patience
	t := begin(tt)
	node := dc.Nodes[0]
	t.restartWith(node, "--max-stale-view=5s")
	pod := t.Pod(node)
	everywhere := t.balance(newLoadBalancer(cluster), t.VIP(), pod.Ready())
	here := t.balance(newLoadBalancer(local), t.VIP(), pod.Ready())
	t.routed(everywhere.vip, dc.Nodes...)
	t.announced(here, node)
	routes := t.logRoutes()

	t.alter(node.Host, "nft 'table ip away { chain out { type filter hook output priority 0; "+
		"ip daddr 192.0.2.1 meta l4proto tcp reject with tcp reset; }; }'", "nft delete table ip away")
	// The node's acknowledgement of this change is refused, which ends its connection.
	t.Must(dc.Cluster.SetEndpoints(t.Context(), everywhere.Service, pod.Ready(), t.Pod(node).NotReady()))
	t.Must(dc.Router.WaitRoutes(timeout, here.vip.V4))
	t.withdrawn(here, node)
	t.withheldFor(node, here.vip.V4, "stale-view")
	t.reaches(dc.Client, lab.TCP, everywhere.nodePort(node, lab.IPv4, lab.TCP), pod)

	t.shell(node.Host, "nft flush table ip away")
	t.Must(dc.Router.WaitRoutes(timeout, here.vip.V4, node.Name))
	t.announced(here, node)
	t.reaches(dc.Client, lab.TCP, here.front(lab.IPv4), pod)
	if changes := routes.changesTo(everywhere.vip.V4, everywhere.vip.V6); len(changes) > 0 {
		t.Errorf("the Cluster VIP's routes changed: %v", changes)
	}
}
