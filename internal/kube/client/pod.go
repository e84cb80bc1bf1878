package client

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/fairlead-lb/fairlead/internal/model"
)

// PodStays reports whether the API server has the Pod, and is not deleting it.
// A kubelet that stops such a Pod is shutting the node down. It is false when the API server cannot say.
func (c *Client) PodStays(ctx context.Context, name model.NamespacedName) bool {
	ctx, cancel := context.WithTimeout(ctx, 3*time.Second)
	defer cancel()
	var pod corev1.Pod
	err := c.Core.Get().Namespace(name.Namespace).Resource("pods").Name(name.Name).Do(ctx).Into(&pod)
	return err == nil && pod.DeletionTimestamp == nil
}
