package cluster

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	prometheus "github.com/prometheus/client_golang/api/prometheus/v1"
	"github.com/prometheus/common/model"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fairlead-lb/fairlead/e2e/lab/alerts"
	"github.com/fairlead-lb/fairlead/e2e/lab/cluster"
)

// monitor is an operator who looks at a Prometheus.
type monitor struct {
	operator
	api prometheus.API
}

func (o operator) startPrometheus(port uint16, files cluster.PrometheusFiles) prometheus.API {
	o.Helper()
	api, err := o.cluster.StartPrometheus(o.Context(), port, files)
	o.must(err)
	return api
}

// startOperatorsPrometheus runs one with what the Operator makes of the release's objects.
func (o operator) startOperatorsPrometheus(port uint16) prometheus.API {
	o.Helper()
	var files cluster.PrometheusFiles
	o.eventually(func() (err error) {
		files, err = o.cluster.OperatorsFiles(o.Context())
		return err
	})
	return o.startPrometheus(port, files)
}

func (m monitor) query(expr string) model.Vector {
	m.Helper()
	value, _, _, err := m.api.Query(m.Context(), expr, time.Time{})
	m.must(err)
	vector, ok := value.(model.Vector)
	if !ok {
		m.Fatalf("%s gives a %s", expr, value.Type())
	}
	return vector
}

// awaitValue waits until a query has one sample, with that value.
func (m monitor) awaitValue(expr string, want int) {
	m.Helper()
	m.eventually(func() error {
		got := m.query(expr)
		if len(got) != 1 || got[0].Value != model.SampleValue(want) {
			return fmt.Errorf("%s is [%s], want %d", expr, got, want)
		}
		return nil
	})
}

// awaitTargets waits until each agent and allocator is scraped once, and nothing else is.
func (m monitor) awaitTargets(allocatorReplicas int) {
	m.Helper()
	want := slices.Repeat([]string{"fairlead-allocator up"}, allocatorReplicas)
	for _, node := range m.cluster.Nodes {
		want = append(want, "fairlead up on "+node.Name)
	}
	slices.Sort(want)
	m.eventually(func() error {
		targets, err := m.api.Targets(m.Context())
		var got []string
		for _, target := range targets.Active {
			text := fmt.Sprintf("%s %s%s", target.Labels["job"], target.Health, target.LastError)
			if target.Labels["job"] == "fairlead" {
				text += " on " + string(target.Labels["node"])
			}
			got = append(got, text)
		}
		slices.Sort(got)
		if err == nil && !slices.Equal(got, want) {
			return fmt.Errorf("the targets are %q, want %q", got, want)
		}
		return err
	})
}

// rulesSince waits until every rule has been evaluated after a time, and fails the test if one cannot be.
func (m monitor) rulesSince(since time.Time) (rules []prometheus.AlertingRule) {
	m.Helper()
	m.eventually(func() error {
		result, err := m.api.Rules(m.Context(), nil)
		rules = nil
		for _, group := range result.Groups {
			for _, rule := range group.Rules {
				if alerting, ok := rule.(prometheus.AlertingRule); ok {
					rules = append(rules, alerting)
				}
			}
		}
		if slices.ContainsFunc(rules, func(r prometheus.AlertingRule) bool { return r.LastEvaluation.Before(since) }) {
			return errors.New("a rule has not been evaluated")
		}
		return err
	})
	for _, rule := range rules {
		if rule.Health != prometheus.RuleHealthGood {
			m.Fatalf("%s is %s: %s", rule.Name, rule.Health, rule.LastError)
		}
	}
	return rules
}

// mustHaveLoaded wants the shipped rules of the named groups, and no others.
func (m monitor) mustHaveLoaded(groups ...string) {
	m.Helper()
	shipped, err := alerts.Shipped(checkout)
	m.must(err)
	shipped.Groups = slices.DeleteFunc(shipped.Groups, func(g alerts.Group) bool {
		return !slices.Contains(groups, g.Name)
	})
	var got, want []string
	for _, rule := range shipped.All() {
		want = append(want, rule.Alert)
	}
	for _, rule := range m.rulesSince(time.Now()) {
		got = append(got, rule.Name)
	}
	slices.Sort(got)
	slices.Sort(want)
	if !slices.Equal(got, want) {
		m.Errorf("Prometheus has the rules %q, want %q", got, want)
	}
}

// awaitAlerts waits until exactly these are pending or firing, and returns their summaries.
func (m monitor) awaitAlerts(want ...string) (summaries []string) {
	m.Helper()
	m.eventually(func() error {
		var got []string
		summaries = nil
		for _, rule := range m.rulesSince(time.Now()) {
			for _, alert := range rule.Alerts {
				got = append(got, rule.Name)
				summaries = append(summaries, string(alert.Annotations["summary"]))
			}
		}
		if !slices.Equal(got, want) {
			return fmt.Errorf("the alerts are %q, want %q: %q", got, want, summaries)
		}
		return nil
	})
	return summaries
}

// dashboardQueries returns the queries of the installed dashboard for all nodes, by "panel: legend".
func (m monitor) dashboardQueries() map[string]string {
	m.Helper()
	configMap, err := m.cluster.Core.ConfigMaps(namespace).Get(m.Context(), "fairlead-dashboard", metav1.GetOptions{})
	m.must(err)
	var dashboard struct {
		Panels []struct {
			Title   string
			Targets []struct{ Expr, LegendFormat string }
		}
	}
	m.must(json.Unmarshal([]byte(configMap.Data["fairlead.json"]), &dashboard))
	queries := map[string]string{}
	for _, panel := range dashboard.Panels {
		for _, target := range panel.Targets {
			queries[panel.Title+": "+target.LegendFormat] = strings.ReplaceAll(target.Expr, "$node", ".*")
		}
	}
	return queries
}

// awaitData waits until each query has a sample that Grafana would draw, and the busiest Services have traffic.
func (m monitor) awaitData(queries map[string]string) {
	m.Helper()
	m.eventually(func() error {
		var missing []error
		for name, expr := range queries {
			drawn := func(sample *model.Sample) bool {
				if strings.HasPrefix(name, "Busiest") {
					return sample.Value > 0
				}
				return !math.IsNaN(float64(sample.Value))
			}
			if !slices.ContainsFunc(m.query(expr), drawn) {
				missing = append(missing, fmt.Errorf("%q has no data", name))
			}
		}
		return errors.Join(missing...)
	})
	m.Logf("All %d queries have data", len(queries))
}
