package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fairlead-lb/fairlead/e2e/lab"
	"github.com/fairlead-lb/fairlead/e2e/lab/manual"
)

// kubeProxyObjects stand for the ones that kubeadm makes.
const kubeProxyObjects = `
{apiVersion: v1, kind: ConfigMap, metadata: {name: kube-proxy, namespace: kube-system}, ` +
	`data: {config.conf: "mode: ipvs"}}
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: kube-proxy, namespace: kube-system}
spec:
  selector: {matchLabels: {k8s-app: kube-proxy}}
  template:
    metadata: {labels: {k8s-app: kube-proxy}}
    spec:
      nodeSelector: {kubernetes.io/os: linux}
      containers: [{name: kube-proxy, image: kube-proxy}]
`

// guide is somebody who types the commands of docs/tasks/from-kube-proxy.md.
type guide struct {
	canary
	dir string
}

// follow runs the lines under a heading that start with one of the prefixes.
func (g guide) follow(heading string, prefixes ...string) {
	g.Helper()
	blocks := manual.Root("..").Commands(g.T, "docs/tasks/from-kube-proxy.md", "## "+heading)
	var script string
	for line := range strings.Lines(strings.Join(blocks, "")) {
		if slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(line, prefix) }) {
			script += line
		}
	}
	if script == "" {
		g.Fatalf("%q has no command that starts with %q", heading, prefixes)
	}
	for line := range strings.Lines(script) {
		g.Log("$", strings.TrimSpace(line))
		command := fmt.Sprintf("cd %s; export KUBECONFIG=%s KUBECACHEDIR=cache; %s", g.dir, dc.Cluster.Kubeconfig, line)
		g.shell(dc.Balancer, command)
	}
}

// scheduled returns the Pod that a DaemonSet puts on a node, or nil.
func (t test) scheduled(on *lab.Node, namespace, name string) *corev1.PodSpec {
	t.Helper()
	text, err := dc.Cluster.Core.RESTClient().Get().AbsPath("/apis/apps/v1/namespaces", namespace, "daemonsets", name).
		SetHeader("Accept", "application/json").DoRaw(t.Context())
	if apierrors.IsNotFound(err) {
		return nil
	}
	t.Must(err)
	var daemonSet appsv1.DaemonSet
	t.Must(json.Unmarshal(text, &daemonSet))
	node, err := dc.Cluster.Core.Nodes().Get(t.Context(), on.Name, metav1.GetOptions{})
	t.Must(err)
	pod := &daemonSet.Spec.Template.Spec
	for key, value := range pod.NodeSelector {
		if node.Labels[key] != value {
			return nil
		}
	}
	if pod.Affinity != nil {
		required := pod.Affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution
		for _, rule := range required.NodeSelectorTerms[0].MatchExpressions {
			if slices.Contains(rule.Values, node.Labels[rule.Key]) != (rule.Operator == corev1.NodeSelectorOpIn) {
				return nil
			}
		}
	}
	return pod
}

// only asserts that one proxy alone belongs on the node, and returns its Pod.
func (g guide) only(proxy string) corev1.PodSpec {
	g.Helper()
	pods := map[string]*corev1.PodSpec{
		"fairlead":   g.scheduled(g.node, "fairlead-system", "fairlead"),
		"kube-proxy": g.scheduled(g.node, "kube-system", "kube-proxy"),
	}
	for name, pod := range pods {
		if (pod != nil) != (name == proxy) {
			g.Fatalf("%s belongs on %s: %t; want %s alone", name, g.node.Name, pod != nil, proxy)
		}
	}
	return *pods[proxy]
}

// roll replaces the agent's Pod.
func (g guide) roll(pod corev1.PodSpec) *lab.Agent {
	g.Helper()
	g.stopAgent(g.node)
	agent, err := g.node.StartAgentIn(g.sandboxIn(pod, pod.Containers[0], g.node), pod.Containers[0].Args...)
	g.Must(err)
	running[g.node] = &runningAgent{Agent: agent}
	g.Must(agent.WaitReady())
	return agent
}

// TestLongMigrationGuide goes to the end of the guide and all the way back, under one load.
// It does the kubelet's part itself.
func TestLongMigrationGuide(tt *testing.T) {
	g := guide{beginCanary(tt), tt.TempDir()}
	_, shellPod := g.canaryPods()
	manifests, err := filepath.Abs("../manifests")
	g.Must(err)
	g.Must(os.Symlink(manifests, filepath.Join(g.dir, "manifests")))
	g.apply(kubeProxyObjects)
	for _, node := range dc.Nodes {
		g.patchNode(node, `{}`, `{"metadata": {"labels": {"fairlead.io/proxy": null}}}`)
	}
	// The guide starts from a cluster without Fairlead, and other tests expect the example as they applied it.
	_, err = dc.Cluster.Kubectl(g.Context(), "-n", "fairlead-system", "delete", "daemonset", "fairlead")
	g.Must(err)
	g.Defer(func() error {
		_, err := dc.Cluster.Kubectl(context.Background(), "apply", "-k", "../manifests/examples/one-router")
		return err
	})
	proxy := g.startKubeProxy(lab.IPVS)
	g.shell(g.node.Host, othersRules)
	lossless := g.load()

	g.follow("Before you start", "kubectl")
	g.only("kube-proxy")
	g.follow("1. Preview", "sed")
	// No kubelet would confirm the deletion.
	_, err = dc.Cluster.Kubectl(g.Context(), "-n", "fairlead-system", "delete", "pod", "node-shell", "--force")
	g.Must(err)

	g.follow("2. Move a node", "kubectl")
	g.Must(proxy.Kill())
	g.takeOver(g.roll(g.only("fairlead")))

	g.follow("3. Finish", "kubectl")
	pod := g.only("fairlead")
	rights := pod.Containers[0].SecurityContext.Capabilities.Add
	if pod.HostPID || len(rights) != 1 || pod.NodeSelector["fairlead.io/proxy"] != "" {
		g.Errorf("the agent keeps %v, hostPID %t, and the selector %v", rights, pod.HostPID, pod.NodeSelector)
	}
	g.logged(g.roll(pod), `"ipvsWrites":0,"routeWrites":0`)

	g.follow("The way back", "kubectl label nodes", "kubectl apply")
	g.roll(g.only("fairlead"))
	g.follow("The way back", "kubectl label node ")
	g.only("kube-proxy")
	g.stopAgent(g.node)
	proxy = g.startKubeProxy(lab.IPVS)
	shell := g.sandboxIn(shellPod, shellPod.Containers[0], g.node)
	g.shows(g.in(g.node, shell, "cleanup"), "Nothing of Fairlead is left")
	lossless()
	g.shows(func() (string, error) {
		return g.node.Run("sh", "-c", "ipvsadm -Ln; nft list tables; ip route show table all")
	}, "!flag-3", "!fairlead", "!proto 214")
	_, err = dc.Cluster.Core.ConfigMaps("kube-system").Get(g.Context(), "kube-proxy", metav1.GetOptions{})
	g.Must(err)

	// Forward again, which also hands the node back to the other tests.
	g.Must(proxy.Kill())
	agent, err := g.node.StartAgent()
	g.Must(err)
	g.takeOver(agent)
}
