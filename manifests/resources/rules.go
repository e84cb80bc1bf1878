package main

import (
	"cmp"
	_ "embed"
	"fmt"
	"regexp"
	"strings"

	"sigs.k8s.io/yaml"
)

const (
	validations = "x-kubernetes-validations"
	// unchanged starts each rule. e2e/compat knows by it that no stored object can notice the rule.
	unchanged = "oldSelf.hasValue() && oldSelf.value() == self || "
)

//go:embed rules.yaml
var rulesText []byte

// rule is an entry of rules.yaml, which says what its fields mean.
type rule struct {
	Fields string `json:"fields"`
	Wrong  string `json:"wrong"`
	Name   string `json:"name"`
	Remedy string `json:"remedy"`
}

func addRules(crds []*crd) error {
	var rules []rule
	if err := yaml.UnmarshalStrict(rulesText, &rules); err != nil {
		return err
	}
	for _, r := range rules {
		fields, err := regexp.Compile(r.Fields)
		if err != nil {
			return err
		}
		used := false
		for _, c := range crds {
			walk(c.kind, c.schema, func(path string, schema object) {
				if fields.MatchString(path) {
					used = true
					r.addTo(schema)
				}
			})
		}
		if !used {
			return fmt.Errorf("no field's path matches %s; correct it", r.Fields)
		}
	}
	return nil
}

func (r rule) addTo(schema object) {
	wrong := "(" + r.Wrong + ")"
	kind := get[string](schema, "type")
	if kind == "array" || kind == "object" {
		// An item has no old value, so the rule must be the whole field's.
		wrong = fmt.Sprintf("self.exists(item, %s)", r.Wrong)
	}
	validation := object{"rule": unchanged + "!" + wrong, "optionalOldSelf": true, "message": r.Remedy}
	if kind == "array" { // to name the wrong key of a map would cost too much
		format := `for "%s", ` + strings.ReplaceAll(r.Remedy, "%", "%%")
		validation["messageExpression"] = fmt.Sprintf("%q.format([self.map(item, %s, %s)[0]])",
			format, r.Wrong, cmp.Or(r.Name, "item"))
	}
	schema[validations] = append(get[[]any](schema, validations), validation)
}
