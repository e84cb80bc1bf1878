package monitoring

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/fairlead-lb/fairlead/e2e/lab/alerts"
)

func TestEveryAlertFiresWhenItShould(t *testing.T) {
	rules := shipped(t)
	cases := read(t, "testdata/alerts.yaml")
	for _, rule := range rules.All() {
		// A case that expects no alert is written on one line.
		for kind, end := range map[string]string{"fires": "\n", "is silent": "}"} {
			if !strings.Contains(string(cases), "alertname: "+rule.Alert+end) {
				t.Errorf("%s has no case in which it %s", rule.Alert, kind)
			}
		}
	}
	if output, err := rules.Test(cases); err != nil {
		t.Errorf("%v\n%s", err, output)
	}
}

func TestEveryAlertLinksToItsOwnSection(t *testing.T) {
	const page = "https://github.com/fairlead-lb/fairlead/blob/main/docs/alerts.md"
	text := string(read(t, root+"/docs/alerts.md"))
	var names, sections []string
	for _, rule := range shipped(t).All() {
		names = append(names, rule.Alert)
		anchor := "#" + strings.ToLower(rule.Alert)
		if rule.Annotations["runbook_url"] != page+anchor {
			t.Errorf("%s links to %q", rule.Alert, rule.Annotations["runbook_url"])
		}
		row := fmt.Sprintf("| [%s](%s) | %s | %s |", rule.Alert, anchor, rule.Labels["severity"], rule.For)
		if !strings.Contains(text, row) {
			t.Errorf("the page's table lacks %s", row)
		}
	}
	for _, heading := range regexp.MustCompile(`(?m)^## (Fairlead\w+)$`).FindAllStringSubmatch(text, -1) {
		sections = append(sections, heading[1])
	}
	if diff := cmp.Diff(names, sections); diff != "" {
		t.Errorf("-alerts +sections:\n%s", diff)
	}
}

func TestSnapshotsGiveTheirOwnAlerts(t *testing.T) {
	agent := func(text string) alerts.Scrape {
		return alerts.Scrape{Job: alerts.Agent, Node: "a", Text: "fairlead_in_sync 1\n" + text}
	}
	leader := func(text string) alerts.Scrape {
		return alerts.Scrape{Job: alerts.Allocator, Node: "b", Text: "fairlead_allocator_leader 1\n" + text}
	}
	got, err := shipped(t).Firing(map[string][]alerts.Scrape{
		"healthy": {agent("fairlead_problems 0\n"), leader("")},
		"broken": {
			agent("# TYPE fairlead_problems gauge\nfairlead_problems 2\n"),
			leader(`fairlead_service_announcing_nodes{service_namespace="shop",service_name="} 1, {\"x"} 0` + "\n"),
		},
		"down": {{Job: alerts.Agent, Node: "a", Down: true}, {Job: alerts.Allocator, Node: "b", Down: true}},
		"gone": {},
	})
	must(t, err)
	type labels = map[string]string
	noAgents := alerts.Alert{Name: "FairleadNoAgents", Labels: labels{"severity": "critical"}}
	noAllocator := alerts.Alert{Name: "FairleadNoAllocator", Labels: labels{"severity": "warning"}}
	want := map[string][]alerts.Alert{
		"healthy": nil,
		"broken": {
			{Name: "FairleadAgentProblems", Labels: labels{"node": "a", "severity": "warning"}},
			{
				Name:   "FairleadVIPNotAnnounced",
				Labels: labels{"service_namespace": "shop", "service_name": `} 1, {"x`, "severity": "critical"},
			},
		},
		"down": {
			{
				Name:   "FairleadDown",
				Labels: labels{"job": "fairlead", "instance": "target-0", "node": "a", "severity": "critical"},
			},
			noAgents,
			noAllocator,
		},
		"gone": {noAgents, noAllocator},
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("-want +got:\n%s", diff)
	}
}
