package e2e

import (
	"context"
	"net/netip"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fairlead-lb/fairlead/e2e/lab"
	"github.com/fairlead-lb/fairlead/e2e/lab/controlplane"
)

// agentPod is the DaemonSet's Pod on one node, with flags and a ConfigMap of the test's choice.
type agentPod struct {
	test
	node      *lab.Node
	container corev1.Container
	sandbox   lab.Sandbox
	configDir string
}

const carriedConfig = "--config=/run/config/config.yaml"

func (t test) agentPod(node *lab.Node) agentPod {
	t.Helper()
	daemonSet := t.install()
	container := daemonSet.Spec.Template.Spec.Containers[0]
	pod := agentPod{t, node, container, t.sandboxOf(daemonSet, container, node), t.TempDir()}
	// The sandbox's /etc is the machine's, and has no room for the manifest's mount.
	pod.sandbox.Mounts = append(pod.sandbox.Mounts, lab.Mount{Source: pod.configDir, Target: "/run/config"})
	return pod
}

func (p agentPod) mount(config string) {
	p.Helper()
	p.Must(os.WriteFile(filepath.Join(p.configDir, "config.yaml"), []byte(config), 0o644))
}

// restart replaces the node's agent, and waits until the kubelet's probes would pass.
func (p agentPod) restart(flags ...string) *lab.Agent {
	p.Helper()
	p.stopAgent(p.node)
	args := append([]string{"run", "--cluster-cidr", lab.ClusterCIDR}, flags...)
	agent, err := p.node.StartAgentIn(p.sandbox, args...)
	p.Must(err)
	running[p.node] = &runningAgent{Agent: agent}
	for _, probe := range []*corev1.Probe{p.container.LivenessProbe, p.container.ReadinessProbe} {
		p.answers(p.node.AddrPort(lab.IPv4, uint16(probe.HTTPGet.Port.IntVal)), probe.HTTPGet.Path, 200)
	}
	return agent
}

func (t test) nodeObject(node *lab.Node) *corev1.Node {
	t.Helper()
	object, err := dc.Cluster.Core.Nodes().Get(context.Background(), node.Name, metav1.GetOptions{})
	t.Must(err)
	return object
}

func TestProbesPassWithOtherInstallersFiles(tt *testing.T) {
	t := begin(tt)
	node, master := dc.Nodes[0], "--master="+controlplane.URL
	pod := t.agentPod(node)
	rke2 := t.read("internal/config/testdata/rke2.yaml")

	pod.mount(rke2)
	t.logged(pod.restart(carriedConfig, master), "healthzBindAddress is 127.0.0.1:10256")

	pod.mount(strings.ReplaceAll(rke2, "127.0.0.1:10256", "0.0.0.0:10356"))
	pod.restart(carriedConfig, master)
	t.answers(node.AddrPort(lab.IPv4, 10356), "/healthz", 200)

	pod.mount(strings.ReplaceAll(t.read("internal/config/testdata/kubeasz.yaml"), "10.0.1.12", dc.Nodes[1].V4.String()))
	pod.restart(carriedConfig, master)
	t.answers(node.AddrPort(lab.IPv4, 10249), "/metrics", 200)
}

func TestMigratedNodeWithoutMaster(tt *testing.T) {
	const warning = "reaches the API server at its ClusterIP"
	t := begin(tt)
	node := dc.Nodes[0]
	pod := t.agentPod(node)
	status := func() (string, error) { return node.Fairlead("status") }

	// The last agent's rules carry the connection, as the old proxy's would.
	t.shows(t.in(node, pod.sandbox, "run", "--dry-run"), "AgentMisconfigured Node "+node.Name, warning)
	t.logged(pod.restart(), warning)
	t.shows(status, "AgentMisconfigured", warning, "set --master")
	t.event(t.nodeObject(node), "AgentMisconfigured", warning)

	// As after a reboot, and with kubeadm's ConfigMap.
	t.stopAgent(node)
	_, err := node.Fairlead("cleanup")
	t.Must(err)
	configMap := t.read("internal/config/testdata/kubeadm.yaml")
	pod.mount(strings.ReplaceAll(configMap, "https://192.0.2.1:6443", controlplane.URL))
	t.logged(pod.restart(carriedConfig), "kubeconfig.conf in the ConfigMap")
	t.shows(status, "is in sync", "!AgentMisconfigured")
	backend := t.Pod(node)
	lb := t.balance(newLoadBalancer(cluster), t.VIP(), backend.Ready())
	t.reaches(node.Host, lab.TCP, lb.clusterIP(lab.IPv4), backend)
}

func TestKubeRoutersServicesKeepTheirMeaning(tt *testing.T) {
	t := begin(tt)
	node := dc.Nodes[0]
	pod := t.Pod(node)
	with := func(labels, annotations map[string]string) balanced {
		service := newLoadBalancer(local)
		service.Labels = labels
		service.Annotations = annotations
		return t.balance(service, t.VIP(), pod.Ready())
	}
	skipped := with(nil, map[string]string{"kube-router.io/service.skiplbips": "true"})
	declined := with(nil, map[string]string{"kube-router.io/service.advertise.loadbalancerip": "no"})
	labelled := with(map[string]string{"service.kubernetes.io/service-proxy-name": "kube-router"}, nil)
	plain := with(nil, nil)

	// The router has heard of the last, so it would have heard of the others.
	t.routed(plain.vip, node)
	for _, withheld := range []netip.Addr{skipped.vip.V4, skipped.vip.V6, declined.vip.V4, declined.vip.V6} {
		if err := dc.Router.WaitRoutes(silence, withheld); err != nil {
			t.Error(err)
		}
	}
	t.routed(labelled.vip, node)
	t.reaches(dc.Client, lab.TCP, labelled.front(lab.IPv4), pod)
	t.reaches(dc.Client, lab.TCP, skipped.nodePort(node, lab.IPv4, lab.TCP), pod)
	if _, err := node.VirtualServer(lab.TCP, skipped.front(lab.IPv4)); err == nil {
		t.Error("the skipped load balancer IP has a virtual server")
	}
	t.event(declined, "InvalidService", "counts as false")
}

func TestKubeRoutersNodeAnnotationsAreNamed(tt *testing.T) {
	const password = "aHVudGVyMg=="
	t := begin(tt)
	node := dc.Nodes[0]
	t.patchNode(node,
		`{"metadata": {"annotations": {"kube-router.io/peer.ips": "10.0.1.1", "kube-router.io/peer.asns": "65000",
			"kube-router.io/node.asn": "65001", "kube-router.io/peer.passwords": "`+password+`"}}}`,
		`{"metadata": {"annotations": {"kube-router.io/peer.ips": null, "kube-router.io/peer.asns": null,
			"kube-router.io/node.asn": null, "kube-router.io/peer.passwords": null}}}`)
	t.shows(func() (string, error) {
		return node.Fairlead("run", "--dry-run",
			"--kubeconfig", dc.Cluster.Kubeconfig, "--hostname-override", node.Name)
	}, "AnnotationIgnored Node "+node.Name, "peer.ips", "peer.asns", "node.asn", "peer.passwords", "!"+password)
	t.event(t.nodeObject(node), "AnnotationIgnored", "kube-router.io/peer.ips")
}

func TestEveryFlagOfKubeProxyWorksOrHasAdvice(tt *testing.T) {
	t := begin(tt)
	node := dc.Nodes[0]
	flagsIn := func(help string, err error) (flags []string) {
		t.Must(err)
		for _, match := range regexp.MustCompile(`(?m)^ +(?:-\w, )?(--[\w-]+)`).FindAllStringSubmatch(help, -1) {
			flags = append(flags, match[1])
		}
		return flags
	}
	own := flagsIn(node.Fairlead("run", "--help"))
	foreign := slices.DeleteFunc(flagsIn(node.Run("kube-proxy", "--help")),
		func(flag string) bool { return slices.Contains(own, flag) })
	if !slices.Contains(foreign, "--proxy-mode") {
		t.Fatalf("kube-proxy's help gave the flags %v", foreign)
	}
	output, _ := node.Fairlead(append([]string{"run", "--dry-run"}, foreign...)...)
	for _, flag := range foreign {
		if !strings.Contains(output, "  "+flag+": ") {
			t.Errorf("there is no advice for %s", flag)
		}
	}
}
