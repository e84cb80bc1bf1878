package monitoring

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// During an upgrade, the agent in charge of a node is scraped under the names of two Pods.
func TestSecondPodOnANodeChangesNoPanel(t *testing.T) {
	var dashboard struct {
		Panels []struct{ Targets []struct{ Expr string } }
	}
	content := read(t, root+"/manifests/monitoring/fairlead.json")
	if err := json.Unmarshal(content, &dashboard); err != nil || len(dashboard.Panels) == 0 {
		t.Fatalf("no panels: %v", err)
	}
	metrics := regexp.MustCompile(`\b(fairlead|kubeproxy)_\w+`).FindAllString(string(content), -1)
	slices.Sort(metrics)

	tests := []byte("tests:\n- interval: 1m\n  input_series:\n")
	for _, metric := range slices.Compact(metrics) {
		values := "1x30"
		if strings.HasSuffix(metric, "_total") || strings.HasSuffix(metric, "_bucket") {
			values = "0+60x30"
		}
		for _, bound := range []string{"1", "+Inf"} {
			labels := fmt.Sprintf(`job="fairlead", node="a", ip_family="IPv4", le=%q`, bound)
			tests = fmt.Appendf(tests, "  - {series: '%s{%s, pod=\"old\"}', values: %s}\n", metric, labels, values)
			tests = fmt.Appendf(tests, "  - {series: '%s{%s, pod=\"new\"}', values: _x15 %s}\n", metric, labels, values)
		}
	}
	tests = append(tests, "  promql_expr_test:\n"...)
	for _, panel := range dashboard.Panels {
		for _, target := range panel.Targets {
			expr := strings.ReplaceAll(target.Expr, "$node", ".*")
			unchanged := fmt.Sprintf("min((%s) == bool last_over_time((%[1]s)[2m:1m] offset 20m))", expr)
			tests = fmt.Appendf(tests, "  - {expr: %q, eval_time: 30m, exp_samples: [{labels: '{}', value: 1}]}\n",
				unchanged)
		}
	}
	if output, err := shipped(t).Test(tests); err != nil {
		t.Errorf("%v\n%s", err, output)
	}
}
