package e2e

import (
	"context"
	"encoding/json"
	"errors"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"golang.org/x/sys/unix"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fairlead-lb/fairlead/e2e/lab"
	"github.com/fairlead-lb/fairlead/e2e/lab/labtest"
)

var applyOverlay = sync.OnceValue(func() error {
	_, err := dc.Cluster.Kubectl(context.Background(), "apply", "--server-side", "--force-conflicts",
		"--warnings-as-errors", "-k", "../manifests/examples/one-router")
	return err
})

// install applies the example overlay, and returns the DaemonSet as the API server stored it.
func (t test) install() *appsv1.DaemonSet {
	t.Helper()
	t.Must(applyOverlay())
	text, err := dc.Cluster.Core.RESTClient().Get().
		AbsPath("/apis/apps/v1/namespaces/fairlead-system/daemonsets/fairlead").
		SetHeader("Accept", "application/json").
		DoRaw(t.Context())
	t.Must(err)
	var daemonSet appsv1.DaemonSet
	t.Must(json.Unmarshal(text, &daemonSet))
	return &daemonSet
}

// sandboxOf does a kubelet's work for the agent's container, which must have NET_ADMIN alone.
func (t test) sandboxOf(daemonSet *appsv1.DaemonSet, container corev1.Container, node *lab.Node) lab.Sandbox {
	t.Helper()
	sandbox := t.sandboxIn(daemonSet.Spec.Template.Spec, container, node)
	if !slices.Equal(sandbox.Capabilities, []int{unix.CAP_NET_ADMIN}) {
		t.Fatalf("the agent has %v, want NET_ADMIN alone", container.SecurityContext.Capabilities)
	}
	return sandbox
}

// sandboxIn does a kubelet's work for a container of a Pod.
func (t test) sandboxIn(pod corev1.PodSpec, container corev1.Container, node *lab.Node) lab.Sandbox {
	t.Helper()
	const namespace = "fairlead-system"
	token, err := dc.Cluster.ServiceAccountMount(t.Context(), namespace, pod.ServiceAccountName)
	t.Must(err)
	sandbox := lab.Sandbox{
		Mounts: []lab.Mount{token},
		Env:    []string{"KUBERNETES_SERVICE_HOST=10.96.0.1", "KUBERNETES_SERVICE_PORT=443"},
	}
	fields := map[string]string{
		"spec.nodeName":      node.Name,
		"metadata.name":      podName(node),
		"metadata.namespace": namespace,
	}
	for _, variable := range container.Env {
		if variable.ValueFrom != nil {
			variable.Value = fields[variable.ValueFrom.FieldRef.FieldPath]
		}
		sandbox.Env = append(sandbox.Env, variable.Name+"="+variable.Value)
	}
	for _, mount := range container.VolumeMounts {
		volume := pod.Volumes[slices.IndexFunc(pod.Volumes, func(v corev1.Volume) bool { return v.Name == mount.Name })]
		if volume.ConfigMap != nil && *volume.ConfigMap.Optional || volume.Secret != nil && *volume.Secret.Optional {
			continue
		}
		if kind := volume.HostPath.Type; kind != nil && *kind == corev1.HostPathFileOrCreate {
			t.shell(node.Host, ": >>"+volume.HostPath.Path)
		}
		sandbox.Mounts = append(sandbox.Mounts, lab.Mount{
			Source:   volume.HostPath.Path,
			Target:   mount.MountPath,
			ReadOnly: mount.ReadOnly,
		})
	}
	security := container.SecurityContext
	if security.Privileged != nil || !*security.ReadOnlyRootFilesystem ||
		!slices.Equal(security.Capabilities.Drop, []corev1.Capability{"ALL"}) {
		t.Fatalf("the container has %v, want a read-only root and no capability by default", security)
	}
	numbers := map[corev1.Capability]int{"NET_ADMIN": unix.CAP_NET_ADMIN, "NET_RAW": unix.CAP_NET_RAW}
	for _, name := range security.Capabilities.Add {
		sandbox.Capabilities = append(sandbox.Capabilities, numbers[name])
	}
	return sandbox
}

func podName(node *lab.Node) string { return "fairlead-" + node.Name }

func TestDaemonSetServesTraffic(tt *testing.T) {
	t := begin(tt)
	node, daemonSet := dc.Nodes[0], t.install()
	spec := daemonSet.Spec.Template.Spec

	// As after a reboot: no ClusterIP to reach the API server by, and the sysctls at their defaults.
	t.stopAgent(node)
	_, err := node.Fairlead("cleanup")
	t.Must(err)
	t.Must(node.SetSysctl("net.ipv4.vs.conntrack", "0"))
	t.Must(node.SetSysctl("net.netfilter.nf_conntrack_tcp_timeout_close_wait", "60"))
	_, err = node.Fairlead(spec.InitContainers[0].Args...)
	t.Must(err)

	container := spec.Containers[0]
	agent, err := node.StartAgentIn(t.sandboxOf(daemonSet, container, node), container.Args...)
	t.Must(err)
	running[node] = &runningAgent{Agent: agent}
	startup, err := node.StartIn(t.sandboxOf(daemonSet, container, node), lab.Binary(),
		container.StartupProbe.Exec.Command[1:]...)
	t.Must(err)
	t.Must(startup.Wait(labtest.Patience))
	if output, err := node.Fairlead("started", "--timeout=0"); err == nil {
		t.Errorf("the startup probe passes outside the agent's Pod: %s", output)
	}
	for _, probe := range []*corev1.Probe{container.LivenessProbe, container.ReadinessProbe} {
		t.answers(node.AddrPort(lab.IPv4, uint16(probe.HTTPGet.Port.IntVal)), probe.HTTPGet.Path, 200)
	}

	pod, service := t.Pod(node), newLoadBalancer(local)
	service.Annotations = map[string]string{"fairlead.io/scheduler": "none"}
	lb := t.balance(service, t.VIP(), pod.Ready())
	t.routed(lb.vip, node)
	t.health(lb.healthPort(), 200)
	eachFamilyAndProtocol(func(family lab.Family, protocol lab.Protocol) {
		t.reaches(dc.Client, protocol, lb.front(family), pod)
		t.reaches(dc.Client, protocol, node.AddrPort(family, lab.NodePort(service, protocol)), pod)
	})
	t.event(lb, "InvalidService", "fairlead.io/scheduler")
	if value, err := node.Sysctl("net.netfilter.nf_conntrack_tcp_timeout_close_wait"); err != nil || value != "3600" {
		t.Errorf("the conntrack timeout is %s, %v; want 3600", value, err)
	}
	secrets := dc.Cluster.Core.Secrets(daemonSet.Namespace)
	t.Eventually(func() error {
		secret, err := secrets.Get(t.Context(), "fairlead-agent-key", metav1.GetOptions{})
		if err == nil && len(secret.Data["key"]) < 16 {
			return errors.New("the agent has made no key")
		}
		return err
	})
	for _, denial := range []string{"forbidden", "Could not record", "not permitted"} {
		if strings.Contains(agent.Log(), denial) {
			t.Errorf("the agent lacks a permission:\n%s", agent.Log())
		}
	}
}

func TestRenderedManifestIsAccepted(tt *testing.T) {
	t := begin(tt)
	t.install()
	file := filepath.Join(t.TempDir(), "install.yaml")
	t.shell(dc.Balancer, `../manifests/render.sh r.example/f:v1 `+
		`--cluster-cidr=10.0.0.0/8,fd00::/8 "--kubeconfig=it's #1" >`+file)
	dryRun := func() (string, error) {
		return dc.Cluster.Kubectl(context.Background(), "apply", "--server-side", "--force-conflicts",
			"--dry-run=server", "-f", file,
			"-o", "jsonpath={range ..containers[*]}{.image} {.args} {end}{..initContainers[*].image}")
	}
	t.shows(dryRun,
		`r.example/f:v1 ["run","--cluster-cidr=10.0.0.0/8,fd00::/8","--kubeconfig=it's #1"] `+
			`r.example/f:v1 ["allocator"`,
		"] r.example/f:v1")
}
