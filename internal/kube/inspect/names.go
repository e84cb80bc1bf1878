package inspect

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/json"

	"github.com/fairlead-lb/fairlead/internal/model"
)

// Names lists those of a core resource, for completion. An empty namespace stands for all.
func (r *Reader) Names(ctx context.Context, resource, namespace string) ([]model.NamespacedName, error) {
	const metadataOnly = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json"
	body, err := r.Client.Core.Get().Namespace(namespace).Resource(resource).
		SetHeader("Accept", metadataOnly).DoRaw(ctx)
	if err != nil {
		return nil, r.explain(err, resource)
	}
	var list metav1.PartialObjectMetadataList
	err = json.Unmarshal(body, &list)
	var names []model.NamespacedName
	for _, item := range list.Items {
		names = append(names, model.NamespacedName{Namespace: item.Namespace, Name: item.Name})
	}
	return names, err
}
