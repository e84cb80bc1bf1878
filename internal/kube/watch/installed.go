package watch

import (
	"context"
	"encoding/json"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fairlead-lb/fairlead/internal/api"
	"github.com/fairlead-lb/fairlead/internal/kube/client"
)

// isInstalled asks discovery for one of Fairlead's kinds. A list is forbidden whether or not the kind exists.
// Where discovery is forbidden too, nothing can be known, and an agent must still start under older manifests.
func isInstalled(ctx context.Context, c *client.Client, resource string) (bool, error) {
	body, err := c.Core.Get().AbsPath("/apis", api.GroupVersion.String()).
		SetHeader("Accept", "application/json").Do(ctx).Raw()
	if apierrors.IsNotFound(err) || apierrors.IsForbidden(err) {
		return false, nil
	}
	if err != nil {
		return false, err
	}
	var group metav1.APIResourceList
	if err := json.Unmarshal(body, &group); err != nil {
		return false, err
	}
	return slices.ContainsFunc(group.APIResources, func(r metav1.APIResource) bool { return r.Name == resource }), nil
}
