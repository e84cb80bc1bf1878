package write

import (
	"context"
	"encoding/json"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/fairlead-lb/fairlead/internal/kube/client"
	"github.com/fairlead-lb/fairlead/internal/nodesummary"
)

// SummaryWriter writes the ConfigMaps of the summary of the Nodes.
type SummaryWriter struct {
	client    *client.Client
	namespace string
}

// NewSummaryWriter returns a SummaryWriter.
func NewSummaryWriter(c *client.Client, namespace string) SummaryWriter {
	return SummaryWriter{client: c, namespace: namespace}
}

// WriteDocument creates or replaces one. It applies, since a Role can limit only that way of creating to some names.
func (w SummaryWriter) WriteDocument(ctx context.Context, document nodesummary.Document) error {
	body, err := json.Marshal(corev1.ConfigMap{
		TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "ConfigMap"},
		ObjectMeta: metav1.ObjectMeta{
			Name:   document.Name,
			Labels: map[string]string{nodesummary.LabelKey: nodesummary.LabelValue},
		},
		Data: map[string]string{nodesummary.DataKey: document.Text},
	})
	if err != nil {
		return err
	}
	return w.client.Core.Patch(types.ApplyPatchType).
		Namespace(w.namespace).Resource("configmaps").Name(document.Name).
		Param("fieldManager", "fairlead-allocator").Param("force", "true").
		Body(body).Timeout(writeTimeout).MaxRetries(0).Do(ctx).Error()
}
