// Package monitoring tests manifests/monitoring with promtool, and needs no lab.
package monitoring

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/fairlead-lb/fairlead/e2e/lab/tools"
)

func read(t *testing.T, path string) []byte {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return text
}

// promtool runs it in a directory that holds the files.
func promtool(t *testing.T, files map[string][]byte, args ...string) {
	t.Helper()
	cache, err := tools.OpenCache()
	if err == nil {
		err = cache.Locked(cache.Promtool)
	}
	cmd := exec.Command(filepath.Join(cache.Bin(), "promtool"), args...)
	cmd.Dir = t.TempDir()
	for name, text := range files {
		err = errors.Join(err, os.WriteFile(filepath.Join(cmd.Dir, name), text, 0o600))
	}
	if err != nil {
		t.Fatal(err)
	}
	if output, err := cmd.CombinedOutput(); err != nil {
		t.Errorf("%v\n%s", err, output)
	}
}

func TestEveryAlertFiresWhenItShould(t *testing.T) {
	text, cases := read(t, "../../manifests/monitoring/rules.yaml"), read(t, "testdata/alerts.yaml")
	var object struct{ Spec json.RawMessage }
	if err := yaml.Unmarshal(text, &object); err != nil {
		t.Fatal(err)
	}
	for _, match := range regexp.MustCompile(`alert: (\w+)`).FindAllSubmatch(text, -1) {
		if !strings.Contains(string(cases), fmt.Sprintf("alertname: %s\n", match[1])) {
			t.Errorf("%s has no test", match[1])
		}
	}
	promtool(t, map[string][]byte{"rules.yaml": object.Spec, "alerts.yaml": cases}, "test", "rules", "alerts.yaml")
}

func TestDashboardsQueriesParse(t *testing.T) {
	var dashboard struct {
		Panels []struct{ Targets []struct{ Expr string } }
	}
	content := read(t, "../../manifests/monitoring/fairlead.json")
	if err := json.Unmarshal(content, &dashboard); err != nil || len(dashboard.Panels) == 0 {
		t.Fatalf("no panels: %v", err)
	}
	rules := []byte("groups:\n- name: panels\n  rules:\n")
	for i, panel := range dashboard.Panels {
		for j, target := range panel.Targets {
			rules = fmt.Appendf(rules, "  - {record: panel%d_%d, expr: %q}\n", i, j, target.Expr)
		}
	}
	promtool(t, map[string][]byte{"rules.yaml": rules}, "check", "rules", "rules.yaml")
}
