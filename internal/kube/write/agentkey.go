package write

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/fairlead-lb/fairlead/internal/kube/client"
	"github.com/fairlead-lb/fairlead/internal/model"
)

// FillSecret gives a Secret a random value under a key, unless it has one, and returns the value.
// Of several that try at once, one wins. The others get no value and no error, as when the API server is away.
//
// The manifests make the Secret, empty, so that applying them again keeps the value. The right to create
// Secrets would let an agent mint a token for any ServiceAccount of the namespace.
func FillSecret(ctx context.Context, c *client.Client, name model.NamespacedName, key string) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	var secret corev1.Secret
	err := c.Core.Get().Namespace(name.Namespace).Resource("secrets").Name(name.Name).Do(ctx).Into(&secret)
	if err == nil && len(secret.Data[key]) == 0 {
		if secret.Data == nil {
			secret.Data = map[string][]byte{}
		}
		secret.Data[key] = []byte(rand.Text())
		err = c.Core.Put().Namespace(name.Namespace).Resource("secrets").Name(name.Name).Body(&secret).Do(ctx).Error()
	}
	if err == nil {
		return secret.Data[key], nil
	}

	_, answered := errors.AsType[*apierrors.StatusError](err)
	if !answered || apierrors.IsConflict(err) {
		return nil, nil // the client logs that the server is away, and the caller tries again
	}
	return nil, fmt.Errorf("the Secret %s cannot be given the agents' key: %w; "+
		"apply the manifests whole, or write a key of your own into it as %q", name, err, key)
}
