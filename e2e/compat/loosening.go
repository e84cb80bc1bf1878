package compat

import (
	"regexp"
	"slices"
	"strings"
)

// A schema's limits may change only in ways that no object of the release can notice. Two concern new fields.
var (
	// guardedRule holds for every object that lacks the field.
	guardedRule = regexp.MustCompile(`^rule "!has\(self\.(\w+)\) \|\| [^?]*"$`)
	// alternativeRule requires the first field of every object that lacks the second.
	alternativeRule = regexp.MustCompile(`^rule "has\(self\.(\w+)\) != has\(self\.(\w+)\)"$`)
)

// asReleasedObjectsSee returns a schema's limits as they act on an object that has none of the new fields.
func asReleasedObjectsSee(released Facts, field, limits string) string {
	isNew := func(child string) bool {
		_, known := released[field+"."+child]
		return !known
	}
	parts := strings.Split(limits, ", ")
	before := slices.Clone(parts)
	parts = slices.DeleteFunc(parts, func(limit string) bool {
		match := guardedRule.FindStringSubmatch(limit)
		return match != nil && isNew(match[1])
	})
	for i, limit := range parts {
		match := alternativeRule.FindStringSubmatch(limit)
		if match != nil && isNew(match[2]) {
			parts[i] = "requires " + match[1]
		}
	}
	if slices.Equal(parts, before) {
		return limits
	}
	return joined(parts)
}

// sparesStoredValues reports whether a rule holds for any value that has not changed.
// That it refuses no new value which would have worked is for e2e/resources to show.
func sparesStoredValues(validation object) bool {
	rule, _ := validation["rule"].(string)
	rest, guarded := strings.CutPrefix(rule, "oldSelf.hasValue() && oldSelf.value() == self || ")
	return guarded && validation["optionalOldSelf"] == true && !hasOuterConditional(rest)
}

var (
	celString  = regexp.MustCompile(`'(\\.|[^'\\])*'|"(\\.|[^"\\])*"`)
	innerGroup = regexp.MustCompile(`\([^()]*\)`)
)

// hasOuterConditional finds a "?" outside all parentheses. It binds less tightly than "||", and so undoes a guard.
func hasOuterConditional(expression string) bool {
	expression = celString.ReplaceAllString(expression, "")
	for innerGroup.MatchString(expression) {
		expression = innerGroup.ReplaceAllString(expression, "")
	}
	return strings.Contains(expression, "?")
}
