package resources

import (
	"fmt"
	"slices"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/fairlead-lb/fairlead/e2e/lab/tools"
	"github.com/fairlead-lb/fairlead/internal/expect"
)

// removeLaterRules takes out of a CRD what manifests/resources has added.
func removeLaterRules(part any) {
	switch part := part.(type) {
	case []any:
		for _, item := range part {
			removeLaterRules(item)
		}
	case map[string]any:
		if rules, ok := part["x-kubernetes-validations"].([]any); ok {
			isLater := func(rule any) bool { return rule.(map[string]any)["optionalOldSelf"] == true }
			part["x-kubernetes-validations"] = slices.DeleteFunc(rules, isLater)
		}
		for _, value := range part {
			removeLaterRules(value)
		}
	}
}

// installEarlierCRD installs the CRD as it is, but for the rules of manifests/resources.
func installEarlierCRD(t *testing.T, kind string) {
	t.Helper()
	crd := readCRD(t, root, kind)
	removeLaterRules(crd.Object)
	install(t, kind, crd, false)
}

func TestStoredMistakesCanStillBeUpdated(t *testing.T) {
	cache, err := tools.OpenCache()
	must(t, err)
	for _, kind := range []string{peer, pool} {
		install(t, kind, readCRD(t, cache.ReleasedSource(), kind), false)
	}
	installEarlierCRD(t, advertisement) // the release has none
	applied := metav1.ApplyOptions{FieldManager: "user"}
	var stored []*unstructured.Unstructured
	for i, mistake := range mistakes {
		object := newObject(t, mistake.kind, mistake.spec)
		object.SetName(fmt.Sprint("stored-", i))
		_, err := resourceOf(mistake.kind).Apply(t.Context(), object.GetName(), object, applied)
		must(t, err)
		stored = append(stored, object)
	}

	installPresentCRDs(t)
	otherField := map[string]string{
		peer:          `{"spec": {"holdTime": "9s"}}`,
		pool:          `{"spec": {"autoAssign": false}}`,
		advertisement: `{"spec": {"pools": ["public"]}}`,
	}
	const status = `{"status": {"conditions": [{"type": "Ready", "status": "False", "reason": "Invalid",
		"message": "", "lastTransitionTime": "2026-01-01T00:00:00Z"}]}}`
	for i, object := range stored {
		resource := resourceOf(object.GetKind())
		check := func(what string, err error) {
			if err != nil {
				t.Errorf("%s of {%s}: %v", what, mistakes[i].spec, err)
			}
		}
		patch := func(text string, subresource ...string) error {
			_, err := resource.Patch(t.Context(), object.GetName(), types.MergePatchType, []byte(text),
				metav1.PatchOptions{}, subresource...)
			return err
		}
		_, err := resource.Apply(t.Context(), object.GetName(), object, applied)
		check("the same manifest", err)
		check("a label", patch(`{"metadata": {"labels": {"a": "b"}}}`))
		check("another field", patch(otherField[object.GetKind()]))
		check("the status", patch(status, "status"))
	}

	t.Log("One wrong value cannot be changed for another")
	_, err = resourceOf(peer).Patch(t.Context(), "stored-0", types.MergePatchType,
		[]byte(`{"spec": {"address": "224.0.0.6"}}`), metav1.PatchOptions{})
	expect.Says(t, fmt.Sprint(err), mistakes[0].says)
}
