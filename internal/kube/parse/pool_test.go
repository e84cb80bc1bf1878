package parse

import (
	"testing"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/fairlead-lb/fairlead/internal/expect"
	"github.com/fairlead-lb/fairlead/internal/model"
)

func TestPoolPriority(t *testing.T) {
	parse := func(spec string) *model.Pool { return ForAllocator{}.UnstructuredPool(customObject(t, spec)) }
	expect.Alike(t, model.Some[int64](7), parse(`{priority: 7}`).Priority)
	expect.Alike(t, model.Optional[int64]{}, parse(`{}`).Priority)

	negative := parse(`{priority: -1}`)
	expect.Alike(t, model.Optional[int64]{}, negative.Priority)
	oneIssue(t, negative.Issues, model.InvalidPool, "spec.priority")
}

func TestPoolSelectsWhatAnyOfItsSelectorsDoes(t *testing.T) {
	pool := ForAllocator{}.UnstructuredPool(customObject(t, `{serviceSelector: {matchLabels: {team: a},
		or: [{matchExpressions: [{key: tier, operator: In}]}, {matchLabels: {tier: web}}]}}`))
	oneIssue(t, pool.Issues, model.InvalidPool, "spec.serviceSelector.or[0]")
	expect.Alike(t, true, pool.Services.Matches(labels.Set{"team": "a"}))
	expect.Alike(t, true, pool.Services.Matches(labels.Set{"tier": "web"}))
	expect.Alike(t, false, pool.Services.Matches(labels.Set{"team": "b", "tier": "db"}))
	expect.Alike(t, false, pool.Services.Empty())
}

func TestEmptyAlternativeDoesNotOpenAPoolToAll(t *testing.T) {
	for selector, field := range map[string]string{
		`{or: [{matchLabels: {team: a}}]}`:                       "spec.namespaceSelector:",
		`{matchLabels: {}, or: [{matchLabels: {team: a}}]}`:      "spec.namespaceSelector:",
		`{matchExpressions: [], or: [{matchLabels: {team: a}}]}`: "spec.namespaceSelector:",
		`{matchLabels: {team: a}, or: [{}]}`:                     "spec.namespaceSelector.or[0]:",
	} {
		pool := ForAllocator{}.UnstructuredPool(customObject(t, "{namespaceSelector: "+selector+"}"))
		oneIssue(t, pool.Issues, model.InvalidPool, field, "give it a label")
		expect.Alike(t, true, pool.Namespaces.Matches(labels.Set{"team": "a"}))
		expect.Alike(t, false, pool.Namespaces.Matches(labels.Set{"team": "b"}))
	}
}
