package chart

import (
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

const (
	podMonitor = "PodMonitor/fairlead"
	rules      = "PrometheusRule/fairlead"
	dashboard  = "ConfigMap/fairlead-dashboard"
)

func wantScrapedWhereItListens(t *testing.T, rendered objects) {
	t.Helper()
	_, agent := parseAgent(t, rendered)
	port := rendered.agent(t).Annotations["fairlead.io/metrics-port"]
	if port != fmt.Sprint(agent.Metrics.Port()) || !agent.Metrics.Addr().IsUnspecified() {
		t.Errorf("the agent listens at %s, and is scraped at port %q", agent.Metrics, port)
	}
}

func TestMonitoringsPartsFollowOneValueUnlessSet(t *testing.T) {
	all := []string{podMonitor, rules, dashboard}
	cases := []struct {
		values           string
		parts            []string
		scraped, traffic bool
	}{
		{"monitoring: {}", nil, false, false},
		{"monitoring: {enabled: true}", all, true, true},
		{"monitoring: {enabled: true, rules: {enabled: false}}", []string{podMonitor, dashboard}, true, true},
		{"monitoring: {enabled: true, podMonitor: {enabled: false}}", []string{rules, dashboard}, true, true},
		{"monitoring: {podMonitor: {enabled: true}}", []string{podMonitor}, true, false},
		{"monitoring: {rules: {enabled: true}, dashboard: {enabled: true}}", []string{rules, dashboard}, false, false},
		{"{monitoring: {enabled: true}, agent: {serviceMetrics: false, metricsBindAddress: ':900'}}", all, true, false},
		{"{monitoring: {enabled: true}, proxy: {enabled: false}}", all, true, false},
	}
	for _, c := range cases {
		t.Run(c.values, func(t *testing.T) {
			rendered := render(t, apiServer, values(t, c.values))
			for _, part := range all {
				if (rendered[part] != nil) != slices.Contains(c.parts, part) {
					t.Errorf("%s is wrongly there, or missing", part)
				}
			}
			_, agent := parseAgent(t, rendered)
			if agent.ServiceMetrics != c.traffic || agent.Metrics.Addr().IsLoopback() == c.scraped {
				t.Errorf("the agent has %q", rendered.agent(t).Spec.Containers[0].Args)
			}
			if c.scraped {
				wantScrapedWhereItListens(t, rendered)
			}
		})
	}
}

func TestPartsOwnLabelsWinOverTheCommonOnes(t *testing.T) {
	rendered := render(t, apiServer, allMonitoring,
		"--set=monitoring.labels.release=stack,monitoring.rules.labels.release=ruler")
	for part, want := range map[string]map[string]string{
		podMonitor: {"release": "stack"},
		rules:      {"release": "ruler"},
		dashboard:  {"release": "stack", "grafana_dashboard": "1"},
	} {
		if !maps.Equal(rendered[part].GetLabels(), want) {
			t.Errorf("%s has the labels %v, want %v", part, rendered[part].GetLabels(), want)
		}
	}
}

func TestNoAllocatorIsMissedWhereNoneIsInstalled(t *testing.T) {
	want := render(t, apiServer, allMonitoring, "--set=allocator.enabled=false")[rules]
	patch := docs.Blocks(t, "docs/monitoring.md", "## With kustomize", "yaml")[1]
	if diff := cmp.Diff(want, kustomize(t, "resources: [manifests/monitoring]\n"+patch)[rules]); diff != "" {
		t.Errorf("-chart +kustomize:\n%s", diff)
	}
	text := fmt.Sprint(want.Object)
	if strings.Contains(text, "FairleadNoAllocator") || !strings.Contains(text, "FairleadNoAgents") {
		t.Errorf("the rules are %s", text)
	}
}

func TestComponentsGiveTheChartsMonitoring(t *testing.T) {
	for _, c := range []struct{ components, flag string }{
		{"manifests/components/monitoring", "--set=proxy.enabled=true"},
		{
			"manifests/components/monitoring-speaker-only, manifests/components/speaker-only",
			"--set=proxy.enabled=false",
		},
	} {
		got := kustomize(t, "resources: [manifests/base]\ncomponents: ["+c.components+"]")
		want := render(t, apiServer, allMonitoring, c.flag)
		for _, part := range []string{podMonitor, rules, dashboard} {
			if diff := cmp.Diff(want[part], got[part]); diff != "" {
				t.Errorf("%s: -chart +kustomize:\n%s", c.components, diff)
			}
		}
		wantScrapedWhereItListens(t, got)
		_, gotAgent := parseAgent(t, got)
		_, wantAgent := parseAgent(t, want)
		if gotAgent.Metrics != wantAgent.Metrics || gotAgent.ServiceMetrics != wantAgent.ServiceMetrics {
			t.Errorf("%s gives the agent %q", c.components, got.agent(t).Spec.Containers[0].Command)
		}
	}
}

// The example replaces the agent's args, as most overlays do.
func TestComponentIsOneLineInAnOverlay(t *testing.T) {
	example := strings.ReplaceAll(read(t, "manifests/examples/one-router/kustomization.yaml"), "../../", "manifests/")
	line := docs.Blocks(t, "docs/monitoring.md", "## With kustomize", "yaml")[0]
	got := kustomize(t, example+strings.ReplaceAll(line, "../../", "manifests/"))
	wantScrapedWhereItListens(t, got)

	// The program takes the flags that stand before its subcommand, and the last of a name wins.
	agent := got.agent(t).Spec.Containers[0]
	argv := slices.Concat([]string{os.Getenv(binaryVariable)}, agent.Command[1:], agent.Args)
	wantRefusal(t, append(argv, "--proxy=false"), "--metrics-bind-address has port 10249")
	wantRefusal(t, append(argv, "--proxy=false", "--metrics-bind-address=:10256"), "has port 10256")
}

func TestMonitoringsObjectsApplyByThemselves(t *testing.T) {
	got := slices.Sorted(maps.Keys(parse(t, run(t, "kubectl", "kustomize", "manifests/monitoring"))))
	if !slices.Equal(got, []string{dashboard, podMonitor, rules}) {
		t.Errorf("manifests/monitoring has %q", got)
	}
}

func kustomize(t *testing.T, kustomization string) objects {
	t.Helper()
	return parse(t, run(t, "kubectl", "kustomize", overlay(t, root, kustomization)))
}
