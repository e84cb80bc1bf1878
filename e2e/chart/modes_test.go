package chart

import (
	"slices"
	"strings"
	"testing"

	"github.com/fairlead-lb/fairlead/internal/expect"
	"github.com/fairlead-lb/fairlead/internal/model"
)

func TestDefaultsLetNoServiceSteerARouter(t *testing.T) {
	_, agent := parseAgent(t, render(t, apiServer))
	limits := agent.Parser.Limits
	for text, want := range map[string]bool{"blackhole": false, "65000:666": false, "no-export": true} {
		community, err := model.ParseCommunity(text)
		must(t, err)
		if limits.AllowsCommunity(community) != want {
			t.Errorf("that a Service may send %s is not %t", text, want)
		}
	}
	if limits.Attributes.Allows(model.LocalPreferenceAttribute) {
		t.Error("a Service may set its local preference")
	}
	for class, want := range map[string]bool{model.UnsetClass: true, string(model.PoolClass): true, "other": false} {
		if limits.Classes.Allows(class) != want {
			t.Errorf("that the class %s is announced is not %t", class, want)
		}
	}
}

func TestSpeakerOnlyPodIsProbedAndScrapedWhereItsAgentListens(t *testing.T) {
	rendered := render(t, "--set=proxy.enabled=false", allMonitoring)
	_, agent := parseAgent(t, rendered)
	pod := rendered.agent(t).Spec
	if !agent.Plan.SpeakerOnly || len(pod.InitContainers) > 0 {
		t.Errorf("the Pod has %q, and %d init containers", pod.Containers[0].Args, len(pod.InitContainers))
	}
	if asked := pod.Containers[0].ReadinessProbe.HTTPGet.Port.IntValue(); asked != int(agent.Healthz.Port()) {
		t.Errorf("the kubelet asks port %d, and the agent listens at %s", asked, agent.Healthz)
	}
	wantScrapedWhereItListens(t, rendered)
	for _, volume := range pod.Volumes {
		if volume.HostPath != nil && volume.HostPath.Path != "/run/fairlead" {
			t.Errorf("the Pod mounts the host's %s", volume.HostPath.Path)
		}
	}
	rendered.allocator(t)
}

// A takeover that is called off leaves that value behind.
func TestSpeakerOnlyPodHasNoneOfATakeoversRights(t *testing.T) {
	plain := render(t, "--set=proxy.enabled=false").agent(t)
	calledOff := render(t, "--set=proxy.enabled=false,takeover=true").agent(t)
	expect.Alike(t, plain, calledOff)
}

func TestClusterWithNoRouterInstallsAndHearsOfNoPeer(t *testing.T) {
	emptyCluster(t)
	notes := follow(t, "## With no router")
	wantText(t, notes, "EtherType 0x88b5", "kubectl fairlead status")
	if strings.Contains(strings.ToLower(notes), "peer") {
		t.Errorf("the notes speak of a peer:\n%s", notes)
	}
	wantText(t, get(t, "{.spec}", "advertisement/home"), `"layer2":{}`)
	wantText(t, get(t, "{..capabilities.add}", "daemonset/fairlead"), "NET_RAW")

	helm(t, "upgrade", chartPath, "--reset-then-reuse-values", "--set=advertisements.home=null")
	if left := get(t, "{.items[*].metadata.name}", "advertisements"); left != "" {
		t.Errorf("%s is left", left)
	}
	helm(t, "uninstall")
}

func TestSpeakerOnlyInstallBecomesTheProxyAndGoesBack(t *testing.T) {
	emptyCluster(t)
	// helmIn types the first helm command under a heading, and returns the notes and the agent's arguments.
	helmIn := func(heading string) (notes, args string) {
		script := strings.Join(docs.Commands(t, "docs/speaker-only.md", heading), "\n")
		lines := strings.Split(strings.ReplaceAll(script, "\\\n", ""), "\n")
		command := lines[slices.IndexFunc(lines, func(line string) bool { return strings.HasPrefix(line, "helm ") })]
		notes = run(t, "sh", "-ec", strings.ReplaceAll(command, " --wait ", " "))
		return notes, get(t, "{..args}", "daemonset/fairlead")
	}
	notes, args := helmIn("# Speaker only")
	wantText(t, notes, "speaker-only", "otherProxy.healthz=")
	wantText(t, args, "--proxy=false")

	notes, args = helmIn("## Turning the proxy on")
	wantText(t, notes, "waits until you stop the other proxy")
	wantText(t, args, "--proxy=true", "--master=", `["init"]`)
	wantText(t, get(t, "{.spec.updateStrategy}", "daemonset/fairlead"), `"maxSurge":"100%"`)

	_, args = helmIn("## Going back")
	wantText(t, args, "--proxy=false")
	helm(t, "uninstall")
}
