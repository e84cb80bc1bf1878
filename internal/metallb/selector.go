package metallb

import (
	"cmp"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/fairlead-lb/fairlead/internal/api"
	"github.com/fairlead-lb/fairlead/internal/model"
)

// MetalLB takes what any selector of a list matches, and Fairlead's resources have one selector. So a list becomes
// as few alternatives as it can, and each of those a resource of its own.

const (
	maxAlternatives = 64
	// maxSelectorTerms bounds the selectors, requirements and values of one list, and so the work on it.
	maxSelectorTerms = 4096
)

const tooManyAlternatives = "the selectors would take more than %d of Fairlead's; " +
	"give all that they match one label, and select that"

// requirement has its values sorted.
type requirement api.LabelSelectorRequirement

// selector matches what all its requirements do. They are sorted.
type selector []requirement

func compareRequirements(a, b requirement) int {
	return cmp.Or(cmp.Compare(a.Key, b.Key), cmp.Compare(a.Operator, b.Operator), slices.Compare(a.Values, b.Values))
}

func sameRequirement(a, b requirement) bool { return compareRequirements(a, b) == 0 }

func newSelector(requirements ...requirement) selector {
	return slices.CompactFunc(slices.SortedFunc(slices.Values(requirements), compareRequirements), sameRequirement)
}

func selectorOf(in api.LabelSelector) selector {
	var all []requirement
	for key, value := range in.MatchLabels {
		all = append(all, requirement{Key: key, Operator: metav1.LabelSelectorOpIn, Values: []string{value}})
	}
	for _, expression := range in.MatchExpressions {
		expression.Values = sortedSet(expression.Values)
		all = append(all, requirement(expression))
	}
	return newSelector(all...)
}

// labelSelector returns nil for a selector that matches everything.
func (s selector) labelSelector() *api.LabelSelector {
	if len(s) == 0 {
		return nil
	}
	out := &api.LabelSelector{MatchLabels: map[string]string{}}
	for _, r := range s {
		_, hasKey := out.MatchLabels[r.Key]
		if r.Operator == metav1.LabelSelectorOpIn && len(r.Values) == 1 && !hasKey {
			out.MatchLabels[r.Key] = r.Values[0]
		} else {
			out.MatchExpressions = append(out.MatchExpressions, api.LabelSelectorRequirement(r))
		}
	}
	return out
}

func (r requirement) valid() bool {
	alone := api.LabelSelector{MatchExpressions: []api.LabelSelectorRequirement{api.LabelSelectorRequirement(r)}}
	_, err := metav1.LabelSelectorAsSelector(alone.Standard())
	return err == nil
}

func (r requirement) matches(set labels.Set) bool {
	value, exists := set[r.Key]
	listed := exists && slices.Contains(r.Values, value)
	switch r.Operator {
	case metav1.LabelSelectorOpIn:
		return listed
	case metav1.LabelSelectorOpNotIn:
		return !listed
	default:
		return exists == (r.Operator == metav1.LabelSelectorOpExists)
	}
}

func (s selector) matches(set labels.Set) bool {
	return !slices.ContainsFunc(s, func(r requirement) bool { return !r.matches(set) })
}

// alternatives returns selectors that together match what a list does. An empty list matches everything.
func (s *source) alternatives(field string, list []api.LabelSelector) []selector {
	if countTerms(list) > maxSelectorTerms {
		s.fail(field, "it has more than %d selectors, labels and values; select by fewer", maxSelectorTerms)
		return nil
	}
	var all []selector
	for _, item := range list {
		next := selectorOf(item)
		if bad := slices.IndexFunc(next, func(r requirement) bool { return !r.valid() }); bad >= 0 {
			s.fail(field, "the condition on %s is not valid; give a label's name and values, and the operator "+
				"In or NotIn with values, or Exists or DoesNotExist without", model.Quote(next[bad].Key))
			return nil
		}
		all = addAlternative(all, next)
		if len(all) > maxAlternatives {
			s.fail(field, tooManyAlternatives, maxAlternatives)
			return nil
		}
	}
	if len(all) == 0 || slices.ContainsFunc(all, func(s selector) bool { return len(s) == 0 }) {
		return []selector{nil}
	}
	return all
}

func countTerms(list []api.LabelSelector) int {
	count := len(list)
	for _, item := range list {
		count += len(item.MatchLabels) + len(item.MatchExpressions)
		for _, expression := range item.MatchExpressions {
			count += len(expression.Values)
		}
	}
	return count
}

func addAlternative(all []selector, next selector) []selector {
	for i, known := range all {
		if both, ok := merge(known, next); ok {
			all[i] = both
			return all
		}
	}
	return append(all, next)
}

// merge returns one selector for two that differ in no more than the values that one label may have.
func merge(a, b selector) (selector, bool) {
	if len(a) != len(b) {
		return nil, false
	}
	both := slices.Clone(a)
	differs := false
	for i := range a {
		if sameRequirement(a[i], b[i]) {
			continue
		}
		bothIn := a[i].Operator == metav1.LabelSelectorOpIn && b[i].Operator == metav1.LabelSelectorOpIn
		if differs || !bothIn || a[i].Key != b[i].Key {
			return nil, false
		}
		differs = true
		both[i].Values = sortedSet(slices.Concat(a[i].Values, b[i].Values))
	}
	return newSelector(both...), true
}

// disjoint returns selectors that match the same as the alternatives, but no two of them the same labels.
func disjoint(alternatives []selector) ([]selector, error) {
	var all []selector
	for i, alternative := range alternatives {
		parts := []selector{alternative}
		for _, earlier := range alternatives[:i] {
			var rest []selector
			for _, part := range parts {
				rest = append(rest, part.without(earlier)...)
				if len(all)+len(rest) > maxAlternatives {
					return nil, fmt.Errorf(tooManyAlternatives, maxAlternatives)
				}
			}
			parts = rest
		}
		all = append(all, parts...)
	}
	return all, nil
}

// without returns disjoint selectors for what s matches and other does not: one for each requirement that can be
// the first of other's to fail.
func (s selector) without(other selector) []selector {
	if !s.and(other...).satisfiable() {
		return []selector{s}
	}
	var parts []selector
	for _, r := range other {
		if part := s.and(r.negated()); part.satisfiable() {
			parts = append(parts, part)
		}
		if len(parts) > maxAlternatives {
			break // the caller gives up
		}
		s = s.and(r)
	}
	return parts
}

func (s selector) and(more ...requirement) selector { return newSelector(slices.Concat(s, more)...) }

var opposites = map[metav1.LabelSelectorOperator]metav1.LabelSelectorOperator{
	metav1.LabelSelectorOpIn:           metav1.LabelSelectorOpNotIn,
	metav1.LabelSelectorOpNotIn:        metav1.LabelSelectorOpIn,
	metav1.LabelSelectorOpExists:       metav1.LabelSelectorOpDoesNotExist,
	metav1.LabelSelectorOpDoesNotExist: metav1.LabelSelectorOpExists,
}

func (r requirement) negated() requirement {
	r.Operator = opposites[r.Operator]
	return r
}

// satisfiable reports whether any labels match.
func (s selector) satisfiable() bool {
	byKey := map[string]selector{}
	for _, r := range s {
		byKey[r.Key] = append(byKey[r.Key], r)
	}
	for key, requirements := range byKey {
		// A label is absent, or has a value that is named, or has any other.
		candidates := []labels.Set{nil, {key: "not a label's value"}}
		for _, r := range requirements {
			for _, value := range r.Values {
				candidates = append(candidates, labels.Set{key: value})
			}
		}
		if !slices.ContainsFunc(candidates, requirements.matches) {
			return false
		}
	}
	return true
}

// labelKeys returns the labels that the selectors look at.
func labelKeys(list []api.LabelSelector) map[string]bool {
	keys := map[string]bool{}
	for _, item := range list {
		for key := range item.MatchLabels {
			keys[key] = true
		}
		for _, expression := range item.MatchExpressions {
			keys[expression.Key] = true
		}
	}
	return keys
}
