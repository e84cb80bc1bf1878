package metallb

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/fairlead-lb/fairlead/internal/api"
)

func randomSelector(random *rand.Rand) api.LabelSelector {
	pick := func(from ...string) string { return from[random.IntN(len(from))] }
	var out api.LabelSelector
	if random.IntN(2) == 0 {
		out.MatchLabels = map[string]string{pick("a", "b"): pick("", "x", "y")}
	}
	for range random.IntN(3) {
		operator := pick("In", "NotIn", "Exists", "DoesNotExist")
		next := api.LabelSelectorRequirement{Key: pick("a", "b"), Operator: metav1.LabelSelectorOperator(operator)}
		if strings.HasSuffix(operator, "In") {
			next.Values = []string{pick("", "x", "y"), pick("x", "y")}
		}
		out.MatchExpressions = append(out.MatchExpressions, next)
	}
	return out
}

// everyLabelSet has each of two labels absent, with each value that a selector may name, and with another.
func everyLabelSet() []labels.Set {
	all := []labels.Set{{}}
	for _, key := range []string{"a", "b"} {
		for _, without := range all {
			for _, value := range []string{"", "x", "y", "z"} {
				all = append(all, labels.Merge(without, labels.Set{key: value}))
			}
		}
	}
	return all
}

// countMatches has Kubernetes' own code judge.
func countMatches(t *testing.T, list []api.LabelSelector, set labels.Set) (count int) {
	for _, item := range list {
		parsed, err := metav1.LabelSelectorAsSelector(item.Standard())
		if err != nil {
			t.Fatal(err)
		}
		if parsed.Matches(set) {
			count++
		}
		if selectorOf(item).matches(set) != parsed.Matches(set) {
			t.Fatalf("%v is misjudged on %v", item, set)
		}
	}
	return count
}

func written(selectors []selector) []api.LabelSelector {
	list := make([]api.LabelSelector, len(selectors))
	for i, s := range selectors {
		if len(s) > 0 {
			list[i] = *s.labelSelector()
		}
	}
	return list
}

func TestAlternativesMatchWhatTheListDoesAndDisjointOnesOnce(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 500 {
		list := make([]api.LabelSelector, 1+random.IntN(4))
		for i := range list {
			list[i] = randomSelector(random)
		}
		alternatives := new(source).alternatives("list", list)
		apart, err := disjoint(alternatives)
		if err != nil {
			t.Fatal(err)
		}
		for _, set := range everyLabelSet() {
			want := min(1, countMatches(t, list, set))
			got := min(1, countMatches(t, written(alternatives), set))
			if got != want || countMatches(t, written(apart), set) != want {
				t.Fatalf("%v became %v and %v, which differ on %v", list, alternatives, apart, set)
			}
		}
	}
}

func TestManySelectorsAreMergedOrRefused(t *testing.T) {
	var byName, byLabel, byTwoLabels []api.LabelSelector
	for i := range 1000 {
		name := fmt.Sprint("n", i)
		byName = append(byName, api.LabelSelector{MatchLabels: map[string]string{"name": name}})
		byLabel = append(byLabel, api.LabelSelector{MatchLabels: map[string]string{name: "x"}})
		byTwoLabels = append(byTwoLabels, api.LabelSelector{MatchLabels: map[string]string{name: "x", name + "b": "x"}})
	}
	var from source
	if got := from.alternatives("list", byName); len(got) != 1 || len(got[0][0].Values) != len(byName) {
		t.Errorf("a list of names became %d selectors: %v", len(got), from.errors)
	}
	if got := from.alternatives("list", byLabel); got != nil || len(from.errors) != 1 {
		t.Errorf("a list of labels became %d selectors: %v", len(got), from.errors)
	}
	if got, err := disjoint(from.alternatives("list", byTwoLabels[:40])); err == nil {
		t.Errorf("a list of pairs became %d disjoint selectors", len(got))
	}
}
