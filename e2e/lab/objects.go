package lab

import (
	"context"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/dynamic"
	"sigs.k8s.io/yaml"
)

// Apply creates or replaces the objects of a YAML text, and returns the last as it was stored.
// It is far quicker than kubectl.
func (c *Cluster) Apply(ctx context.Context, text string) (stored *unstructured.Unstructured, err error) {
	err = c.each(text, func(client dynamic.ResourceInterface, object *unstructured.Unstructured) (err error) {
		stored, err = client.Apply(ctx, object.GetName(), object, metav1.ApplyOptions{FieldManager: "lab", Force: true})
		return err
	})
	return stored, err
}

// Delete deletes the objects of a YAML text. They may be gone already.
func (c *Cluster) Delete(ctx context.Context, text string) error {
	return c.each(text, func(client dynamic.ResourceInterface, object *unstructured.Unstructured) error {
		return ignoreNotFound(client.Delete(ctx, object.GetName(), metav1.DeleteOptions{}))
	})
}

func (c *Cluster) each(text string, do func(dynamic.ResourceInterface, *unstructured.Unstructured) error) error {
	for document := range strings.SplitSeq(text, "\n---\n") {
		var object unstructured.Unstructured
		if err := yaml.Unmarshal([]byte(document), &object); err != nil {
			return err
		}
		resource, _ := meta.UnsafeGuessKindToResource(object.GroupVersionKind())
		if err := do(c.Dynamic.Resource(resource).Namespace(object.GetNamespace()), &object); err != nil {
			return err
		}
	}
	return nil
}
