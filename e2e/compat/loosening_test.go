package compat

import (
	"fmt"
	"testing"

	"sigs.k8s.io/yaml"
)

func TestSchemaMayGainLimitsThatSpareWhatIsStored(t *testing.T) {
	const sample = `{properties: {name: {description: name},
  selector: {properties: {matchLabels: {additionalProperties: {description: value}}}}}}`
	observe := func(facts Facts, text string) error {
		var schema object
		err := yaml.Unmarshal([]byte(text), &schema)
		addSchema(facts, "$", schema)
		return err
	}
	const (
		name, value = "description: name", "description: value"
		unchanged   = "oldSelf.hasValue() && oldSelf.value() == self || "
	)
	rule := func(text string, optional bool) string {
		return fmt.Sprintf("x-kubernetes-validations: [{rule: %q, optionalOldSelf: %t}]", text, optional)
	}
	checkEdits(t, sample, observe, []edit{
		{"rule for changed values", name, rule(unchanged+"!(self == ')?' ? a : b)", true), ""},
		{"rule with no guard", name, rule("self != ''", true), "changed: $.name"},
		{"guard that cannot work", name, rule(unchanged+"self != ''", false), "changed: $.name"},
		{"guard as a condition", name, rule(unchanged+"f('(') ? g(')') : true", true), "changed: $.name"},
		{"pattern, which has no guard", value, "pattern: '^[a-z]*$'", "changed: $.selector.matchLabels.*"},
	})
}
