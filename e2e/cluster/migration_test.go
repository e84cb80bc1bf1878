package cluster

import (
	"fmt"
	"net/netip"
	"regexp"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/fairlead-lb/fairlead/e2e/lab/cluster"
)

const (
	guide       = "docs/tasks/from-kube-proxy.md"
	kubeProxies = "k8s-app=kube-proxy"
)

// TestLongFromKubeProxyAndBack types the guide's commands on a cluster with kubeadm's DaemonSet, under one load.
func TestLongFromKubeProxyAndBack(t *testing.T) {
	o := begin(t, cluster.Config{KubeProxy: cluster.IPVS})
	nodes := o.cluster.Nodes
	o.deployWeb()
	clusterIP := netip.MustParseAddr(o.service("cluster").Spec.ClusterIP)
	o.shell(fmt.Sprintf("ip route add %s via %s", clusterIP, nodes[0].Addrs.V4))
	addresses := append(o.nodePorts(nodes...), netip.AddrPortFrom(clusterIP, 80))
	traffic := o.startLoad(addresses, newConnections, oneConnection)

	o.step("before you start", func(o operator) {
		o.shell(o.documented(guide, "Before you start")[0])
		o.shell("kubectl -n kube-system rollout status daemonset/kube-proxy --timeout=5m")
	})
	o.step("preview", preview)
	o.step("move each node", moveEachNode)
	o.step("finish", func(o operator) {
		o.shell(o.documented(guide, "3. Finish")[0])
		o.awaitAgents()
	})
	o.step("the way back", moveEachNodeBack)
	o.step("forward again with Helm", moveWithHelm)
	traffic.mustLoseNothing()

	o.step("the control: emptying IPVS loses connections", emptyingIPVSLoses)
}

// forNode returns commands that were written for node1, for another node.
func forNode(commands string, node *cluster.Node) string {
	return strings.ReplaceAll(commands, "node1", node.Name)
}

func preview(o operator) {
	for line := range strings.Lines(o.documented(guide, "1. Preview")[0]) {
		if !strings.Contains(line, "fairlead doctor") {
			o.Log(o.shell(line))
			continue
		}
		// The guide says to expect one failure.
		out := o.shell("! " + line)
		failures := regexp.MustCompile(`.* FAIL .*`).FindAllString(out, -1)
		if len(failures) != 1 || !strings.Contains(failures[0], "kube-proxy") {
			o.Errorf("doctor must fail for kube-proxy alone:\n%s", out)
		}
	}
}

func moveEachNode(o operator) {
	for _, node := range o.cluster.Nodes {
		o.shell(forNode(o.documented(guide, "2. Move a node")[0], node))
		agent := o.readyPodOn(node, namespace, agents)
		o.eventually(func() error {
			log, err := o.cluster.Core.Pods(namespace).GetLogs(agent.Name, &corev1.PodLogOptions{}).DoRaw(o.Context())
			if err == nil && !strings.Contains(string(log), "Nothing of the previous proxy is left") {
				return fmt.Errorf("the takeover of %s has not ended:\n%s", node.Name, log)
			}
			return err
		})
	}
}

func moveEachNodeBack(o operator) {
	wayBack := o.documented(guide, "The way back")
	o.shell(wayBack[0])
	o.awaitAgents()
	startShell := slices.Collect(strings.Lines(o.documented(guide, "1. Preview")[0]))[:2]
	for _, node := range o.cluster.Nodes {
		o.shell(forNode(strings.Join(startShell, ""), node))
		for line := range strings.Lines(forNode(wayBack[1], node)) {
			if strings.HasPrefix(line, "curl") {
				o.awaitKubeProxy(node, line)
			} else {
				o.shell(line)
			}
		}
	}
}

// awaitKubeProxy repeats a command that the guide runs on the node. The node's only curl is in kube-proxy's Pod.
func (o operator) awaitKubeProxy(node *cluster.Node, command string) {
	pod := o.readyPodOn(node, "kube-system", kubeProxies)
	o.eventually(func() error {
		_, err := o.cluster.Shell(o.Context(), o.dir, "kubectl -n kube-system exec "+pod.Name+" -- "+command)
		return err
	})
}

func moveWithHelm(o operator) {
	o.shell("kubectl delete -k manifests/examples/canary")
	commands := o.documented(guide, "With Helm")
	o.shell(commands[0])
	moveEachNode(o)
	o.shell(commands[1])
	o.awaitAgents()
	pod := o.readyPodOn(o.cluster.Nodes[0], namespace, agents).Spec
	if pod.HostPID || len(pod.NodeSelector) != 1 {
		o.Errorf("the agent keeps hostPID %t, and the selector %v", pod.HostPID, pod.NodeSelector)
	}
}
