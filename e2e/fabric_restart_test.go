package e2e

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/fairlead-lb/fairlead/e2e/lab"
)

// countChanges counts what either router does to a VIP's routes in its kernel.
func (f fabric) countChanges(vips ...lab.Addrs) *atomic.Int32 {
	var count atomic.Int32
	for _, router := range []*lab.Gateway{dc.Router.Gateway, f.Router.Gateway} {
		f.Must(router.WatchRoutes(f.Context(), func(change lab.RouteChange) {
			changed := func(vip lab.Addrs) bool { return vip.Addr(lab.FamilyOf(change.VIP)) == change.VIP }
			if slices.ContainsFunc(vips, changed) {
				count.Add(1)
			}
		}))
	}
	return &count
}

// It runs the guide's own configurations.
func TestLongRestartingEveryAgentLosesNothing(tt *testing.T) {
	f := beginFabric(tt)
	f.Must(errors.Join(
		dc.Router.Configure(lab.RouterConfig{Whole: f.rackExample("bird")}),
		f.Router.Configure(f.rackExample("frr")),
	))
	for _, node := range dc.Nodes {
		f.patchNode(node, `{"metadata": {"labels": {"rack": "a"}}}`, `{"metadata": {"labels": {"rack": null}}}`)
	}
	f.apply(f.rackExample("yaml"))
	pod := f.Pod(dc.Nodes[0])
	everywhere := f.balance(newLoadBalancer(cluster), f.VIP(), pod.Ready())
	alone := f.balance(newLoadBalancer(local), f.VIP(), pod.Ready())
	f.routedByBoth(everywhere.vip, dc.Nodes...)
	f.routedByBoth(alone.vip, pod.Node)
	changes := f.countChanges(everywhere.vip, alone.vip)
	streams := []*lab.Stream{
		lab.StartStream(f.Context(), dc.Client.Connects(everywhere.front(lab.IPv4))),
		lab.StartStream(f.Context(), f.Client.Connects(alone.front(lab.IPv6))),
	}
	held, _ := f.open(f.Client, lab.TCP, everywhere.front(lab.IPv4))

	for _, node := range dc.Nodes {
		f.restartWithSlowRouter(node)
	}
	f.stillReaches(held, pod)
	for _, stream := range streams {
		f.lossless(stream)
	}
	if n := changes.Load(); n > 0 {
		f.Errorf("the routers changed the routes %d times", n)
	}

	f.apply(strings.ReplaceAll(f.rackExample("yaml"), "gracefulRestart:", "#"))
	f.shows(bird("show protocols all"), "Established", "!Restart time: 60")
	f.routed(alone.vip, pod.Node)
	control := lab.StartStream(f.Context(), dc.Client.Connects(alone.front(lab.IPv4), lab.Within(silence)))
	f.stopAgent(pod.Node)
	f.startAgent(pod.Node, fabricFlags)
	f.awaitAgents()
	f.routed(alone.vip, pod.Node)
	if tally := control.Stop(); len(tally.Lost) == 0 {
		f.Errorf("the control, without graceful restart, lost nothing: %s", tally)
	} else {
		f.Log("without graceful restart:", tally)
	}
}

// restartWithSlowRouter keeps FRR out of reach until BIRD has had End-of-RIB. That
// shows at each router as the end of a route whose Service went while no agent ran.
func (f fabric) restartWithSlowRouter(node *lab.Node) {
	f.Helper()
	doomed := f.balance(newLoadBalancer(local), f.VIP(), f.Pod(node).Ready())
	f.routedByBoth(doomed.vip, node)
	f.shell(f.Router.Host, "nft 'table inet slow { chain in { type filter hook input priority 0; "+
		"tcp dport 179 tcp flags syn drop; }; }'")
	if node == dc.Nodes[1] {
		f.Must(running[node].Kill()) // a crash is no different
	}
	f.stopAgent(node)
	f.Must(dc.Cluster.DeleteService(f.Context(), doomed.Service))
	f.routedByBoth(doomed.vip, node)
	f.startAgent(node, fabricFlags)
	f.routed(doomed.vip)
	f.routedByFRR(doomed.vip, node.Name)
	f.shell(f.Router.Host, "nft delete table inet slow")
	f.routedByFRR(doomed.vip)
}

func TestShutdownWithdrawsAndUpgradeDoesNot(tt *testing.T) {
	f := beginFabric(tt)
	node, daemonSet := dc.Nodes[0], f.install()
	f.peer("tor", on(node)+toBIRD+", gracefulRestart: {time: 5m}")
	lb := f.balance(newLoadBalancer(local), f.VIP(), f.Pod(node).Ready())
	// No kubelet finishes a deletion, so the Pod stays in that state.
	pod := fmt.Sprintf(`{apiVersion: v1, kind: Pod, metadata: {name: %s, namespace: fairlead-system},
		spec: {nodeName: %s, serviceAccountName: fairlead, containers: [{name: agent, image: fairlead}]}}`,
		podName(node), node.Name)
	f.apply(pod)
	sandbox := f.sandboxOf(daemonSet, daemonSet.Spec.Template.Spec.Containers[0], node)
	for _, upgrade := range []bool{false, true} {
		f.stopAgent(node)
		args := append([]string{"run", "--master", dc.Cluster.Config.Host}, fabricFlags...)
		agent, err := node.StartAgentIn(sandbox, args...)
		f.Must(err)
		running[node] = &runningAgent{Agent: agent}
		f.logged(agent, "The BGP session is up")
		f.shows(bird("show protocols all node1"), "Established", "!restart active")
		f.routed(lb.vip, node)
		if upgrade {
			f.Must(dc.Cluster.Delete(f.Context(), pod))
		}
		f.stopAgent(node)
		if upgrade {
			f.shows(bird("show protocols all node1"), "graceful restart active")
			f.routed(lb.vip, node)
		} else {
			f.shows(bird("show protocols all node1"), "the node is shutting down")
			f.routed(lb.vip)
		}
	}
	_, err := dc.Router.Command("restart node1") // it would keep the routes for five minutes
	f.Must(err)
}
