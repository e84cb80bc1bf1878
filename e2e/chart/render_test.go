package chart

import (
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
)

const allMonitoring = "--set=monitoring.enabled=true"

// noLimits leaves Services as free as the program's own defaults do.
const noLimits = "--set=advertise.classes=null,advertise.serviceCommunities=null,advertise.serviceAttributes=null"

func TestRendersTheSameTwice(t *testing.T) {
	argv := template("--include-crds", allMonitoring, "--set=kubeProxyConfig.text=a",
		documentedValues(t))
	first := run(t, argv...)
	if diff := cmp.Diff(first, run(t, argv...)); diff != "" {
		t.Error(diff)
	}
	// Argo CD applies this output, so it needs each CRD, and parse wants each only once.
	rendered := parse(t, first)
	for _, name := range crds {
		if rendered["CustomResourceDefinition/"+name] == nil {
			t.Errorf("%s is missing", name)
		}
	}
}

func TestKustomizeGivesWhatTheChartGives(t *testing.T) {
	cases := []struct {
		name, kustomization string
		flags               []string
	}{
		{"base", "resources: [manifests/base]", nil},
		{
			"takeover", "resources: [manifests/base]\ncomponents: [manifests/components/takeover]",
			[]string{"--set=takeover=true"},
		},
		{
			"layer2", "resources: [manifests/base]\ncomponents: [manifests/components/layer2]",
			[]string{"--set=layer2.enabled=true"},
		},
		{
			"speaker-only", "resources: [manifests/base]\ncomponents: [manifests/components/speaker-only]",
			[]string{"--set=proxy.enabled=false"},
		},
		{
			"speaker-only with layer2",
			"resources: [manifests/base]\ncomponents: [manifests/components/speaker-only, manifests/components/layer2]",
			[]string{"--set=proxy.enabled=false,layer2.enabled=true"},
		},
	}
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			const image = "\nimages: [{name: fairlead, newName: ghcr.io/fairlead-lb/fairlead, newTag: v1}]"
			want := parse(t, run(t, "kubectl", "kustomize", overlay(t, root, c.kustomization+image)))
			delete(want, "Namespace/"+namespace)
			flags := []string{noLimits, "--include-crds", "--set=requireAPIServer=false,image.tag=v1"}
			got := render(t, append(flags, c.flags...)...)
			for _, name := range crds {
				key := "CustomResourceDefinition/" + name
				got[key].Object["metadata"] = want[key].Object["metadata"] // the chart's has Helm's marks
			}
			if diff := cmp.Diff(want, got); diff != "" {
				t.Errorf("-kustomize +chart:\n%s", diff)
			}
		})
	}
}

// overlay returns a directory with a kustomization, beside a copy of a source tree's manifests.
func overlay(t *testing.T, source, kustomization string) string {
	t.Helper()
	dir := t.TempDir()
	must(t, os.CopyFS(filepath.Join(dir, "manifests"), os.DirFS(filepath.Join(source, "manifests"))))
	must(t, os.WriteFile(filepath.Join(dir, "kustomization.yaml"), []byte(kustomization), 0o600))
	return dir
}

func TestProbesFollowTheAddress(t *testing.T) {
	targets := map[string]string{"0.0.0.0:9000": ":9000", "[::1]:9001": "::1:9001", "": "none"}
	for address, want := range targets {
		text := fmt.Sprintf("agent: {healthzBindAddress: %q, metricsBindAddress: ':9100'}", address)
		agent := render(t, apiServer, values(t, text)).agent(t).Spec.Containers[0]
		for _, probe := range []*corev1.Probe{agent.LivenessProbe, agent.ReadinessProbe} {
			got := "none"
			if probe != nil {
				got = probe.HTTPGet.Host + ":" + probe.HTTPGet.Port.String()
			}
			if got != want {
				t.Errorf("with %q a probe asks %s, want %s", address, got, want)
			}
		}
	}
}

func TestAgentsSurgeUnlessSomeMayBeUnavailable(t *testing.T) {
	for text, want := range map[string]string{
		"agent: {}":                    "surge 1, unavailable 0, 0 ports",
		"agent: {maxSurge: 10%}":       "surge 10%, unavailable 0, 0 ports",
		"agent: {maxUnavailable: 2}":   "surge 0, unavailable 2, 1 ports",
		"agent: {maxUnavailable: 25%}": "surge 0, unavailable 25%, 1 ports",
	} {
		spec := decode[appsv1.DaemonSet](t, render(t, apiServer, values(t, text)), "DaemonSet/fairlead").Spec
		rolling := spec.UpdateStrategy.RollingUpdate
		got := fmt.Sprintf("surge %s, unavailable %s, %d ports",
			rolling.MaxSurge, rolling.MaxUnavailable, len(spec.Template.Spec.Containers[0].Ports))
		if got != want {
			t.Errorf("%s gives %s, want %s", text, got, want)
		}
	}
}

// The controller keeps one timer for a DaemonSet, and during a surge sets it again only when a Pod becomes Ready.
func TestSurgeWaitsByTheProbeAndNotByTheControllersTimer(t *testing.T) {
	for text, want := range map[string]string{
		"agent: {}":                    "0 s, 4 successes",
		"agent: {minReadySeconds: 16}": "0 s, 5 successes",
		"agent: {minReadySeconds: 0}":  "0 s, 1 successes",
		"agent: {maxUnavailable: 1}":   "15 s, 0 successes",
	} {
		spec := decode[appsv1.DaemonSet](t, render(t, apiServer, values(t, text)), "DaemonSet/fairlead").Spec
		probe := spec.Template.Spec.Containers[0].ReadinessProbe
		if got := fmt.Sprintf("%d s, %d successes", spec.MinReadySeconds, probe.SuccessThreshold); got != want {
			t.Errorf("%s gives %s, want %s", text, got, want)
		}
	}
}

func TestKubeProxysFileIsMountedAndRestartsTheAgents(t *testing.T) {
	const text = "kind: KubeProxyConfiguration\n# {{ .not }} a template\nmode: ipvs\n"
	stored := render(t, apiServer, "--set-file=kubeProxyConfig.text="+file(t, text))
	if got := decode[corev1.ConfigMap](t, stored, "ConfigMap/kube-proxy").Data["config.yaml"]; got != text {
		t.Errorf("the ConfigMap has %q, want %q", got, text)
	}
	wantConfig(t, stored, "kube-proxy", "config.yaml")
	edited := render(t, apiServer, "--set-file=kubeProxyConfig.text="+file(t, text+"clusterCIDR: 10.0.0.0/8\n"))
	if maps.Equal(stored.agent(t).Annotations, edited.agent(t).Annotations) {
		t.Error("an edit of the file restarts no agent")
	}

	own := render(t, apiServer, "--set=kubeProxyConfig.configMap=mine,kubeProxyConfig.key=config.conf")
	wantConfig(t, own, "mine", "config.conf")
	if own["ConfigMap/mine"] != nil {
		t.Error("the chart would overwrite the user's ConfigMap")
	}
}

func wantConfig(t *testing.T, rendered objects, configMap, key string) {
	t.Helper()
	pod := rendered.agent(t).Spec
	if args := pod.Containers[0].Args; !slices.Contains(args, "--config=/etc/fairlead/"+key) {
		t.Errorf("the agent has %q, want --config with %s", args, key)
	}
	if source := pod.Volumes[0].ConfigMap; source.Name != configMap || *source.Optional {
		t.Errorf("the agent mounts %v, want %s without fail", source, configMap)
	}
}

func TestOnlyWhatNeedsARawSocketGetsOne(t *testing.T) {
	for text, want := range map[string]bool{
		"bgp: {peers: {tor: {asn: 1, address: 10.0.1.1}}}": false,
		"bgp: {peers: {tor: {asn: 1, interface: eth0}}}":   true,
		"advertisements: {a: {bgp: {}}, b: null}":          false,
		"layer2: {timeout: 1s}":                            false,
		"proxy: {enabled: false}":                          false,
		"advertisements: {a: {layer2: {}}}":                true,
		"layer2: {enabled: true}":                          true,
		"agent: {unnumberedBGP: true}":                     true,
	} {
		added := render(t, apiServer, values(t, text)).agent(t).Spec.Containers[0].SecurityContext.Capabilities.Add
		if slices.Contains(added, "NET_RAW") != want {
			t.Errorf("with %s the agent has %v", text, added)
		}
	}
}

func TestPodsTakeTheirSettings(t *testing.T) {
	rendered := render(t, apiServer, `--set=agent.nodeSelector.fairlead\.io/proxy=fairlead`, values(t, `
image: {pullSecrets: [registry]}
allocator: {podLabels: {team: net}, podAnnotations: {note: "1"}, resources: {limits: {memory: 1Gi}}}`))
	agent := rendered.agent(t)
	want := map[string]string{"kubernetes.io/os": "linux", "fairlead.io/proxy": "fairlead"}
	if !maps.Equal(agent.Spec.NodeSelector, want) || agent.Spec.ImagePullSecrets[0].Name != "registry" {
		t.Errorf("the agent has %v", agent)
	}
	allocator := rendered.allocator(t)
	if allocator.Labels["team"] != "net" || allocator.Annotations["note"] != "1" ||
		allocator.Spec.Containers[0].Resources.Limits.Memory().String() != "1Gi" {
		t.Errorf("the allocator has %v", allocator)
	}
	for key := range render(t, apiServer, "--set=allocator.enabled=false") {
		if strings.Contains(key, "allocator") {
			t.Errorf("%s is there without the allocator", key)
		}
	}
}

func TestPackageNamesItsVersionAndImage(t *testing.T) {
	helm, err := exec.LookPath("helm")
	must(t, err)
	digest := "sha256:" + strings.Repeat("a", 64)
	cases := []struct{ version, image, wantFile, wantImage string }{
		{"v1.2.3", "", "fairlead-1.2.3.tgz", "ghcr.io/fairlead-lb/fairlead:v1.2.3"},
		{"v1.2.3-4-gabc", "r.example:5000/f", "fairlead-1.2.3-4-gabc.tgz", "r.example:5000/f:latest"},
		{"v2.0.0", "r.example/f:v2.0.0", "fairlead-2.0.0.tgz", "r.example/f:v2.0.0"},
		{"0123456", "r.example:5000/f:1", "fairlead-0.0.0-g0123456.tgz", "r.example:5000/f:1"},
		{"12e4567-dirty", "r.example/f:v1@" + digest, "fairlead-0.0.0-g12e4567-dirty.tgz", "r.example/f@" + digest},
	}
	for _, c := range cases {
		dir := t.TempDir()
		run(t, "manifests/package.sh", helm, dir, c.version, c.image)
		rendered := parse(t, run(t, helm, "template", filepath.Join(dir, c.wantFile), apiServer))
		agent := rendered.agent(t).Spec
		for _, container := range slices.Concat(agent.InitContainers, agent.Containers,
			rendered.allocator(t).Spec.Containers) {
			if container.Image != c.wantImage {
				t.Errorf("%s has the image %s, want %s", container.Name, container.Image, c.wantImage)
			}
		}
	}
	wantRefusal(t, []string{"manifests/package.sh", helm, t.TempDir(), ""}, "is not a version")
	wantRefusal(t, []string{"manifests/package.sh", helm, t.TempDir(), "v1.0.0", "a|b"}, "is not an image name")
}
