package alerts

import (
	"fmt"
	"os"
	"path/filepath"

	"github.com/prometheus/common/model"
	"sigs.k8s.io/yaml"
)

// Rules is a rule file of Prometheus, which is also the spec of a PrometheusRule.
type Rules struct {
	Groups []Group `json:"groups"`
}

// Group is a named list of rules.
type Group struct {
	Name  string `json:"name"`
	Rules []Rule `json:"rules"`
}

// Rule is an alerting rule.
type Rule struct {
	Alert       string            `json:"alert"`
	Expr        string            `json:"expr"`
	For         model.Duration    `json:"for"`
	Labels      map[string]string `json:"labels"`
	Annotations map[string]string `json:"annotations"`
}

// Shipped reads the rules of the checkout at root. A field that Rule lacks is an error, so that none goes untested.
func Shipped(root string) (Rules, error) {
	path := filepath.Join(root, "manifests/monitoring/rules.yaml")
	text, err := os.ReadFile(path)
	if err != nil {
		return Rules{}, err
	}
	var object struct {
		APIVersion, Kind string
		Metadata         struct{ Name string }
		Spec             Rules
	}
	if err := yaml.UnmarshalStrict(text, &object); err != nil {
		return Rules{}, fmt.Errorf("%s: %w", path, err)
	}
	return object.Spec, nil
}

// All returns the rules of every group.
func (r Rules) All() []Rule {
	var all []Rule
	for _, group := range r.Groups {
		all = append(all, group.Rules...)
	}
	return all
}
