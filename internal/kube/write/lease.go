package write

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coordination "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/client-go/tools/leaderelection/resourcelock"

	"github.com/fairlead-lb/fairlead/internal/kube/client"
	"github.com/fairlead-lb/fairlead/internal/model"
)

// LeaseLock returns a Lease as the lock of an election.
func LeaseLock(c *client.Client, name model.NamespacedName, identity string) resourcelock.Interface {
	return &resourcelock.LeaseLock{
		LeaseMeta:  metav1.ObjectMeta{Namespace: name.Namespace, Name: name.Name},
		Client:     coordination.New(c.Coordination),
		LockConfig: resourcelock.ResourceLockConfig{Identity: identity},
	}
}
