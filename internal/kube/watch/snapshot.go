package watch

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/fairlead-lb/fairlead/internal/kube/client"
	"github.com/fairlead-lb/fairlead/internal/kube/parse"
	"github.com/fairlead-lb/fairlead/internal/model"
)

// Snapshot reads one Service and every Node, once. It needs no right beyond the agent's own, which is to list.
func Snapshot(
	ctx context.Context, c *client.Client, parser parse.Parser, name model.NamespacedName,
) (model.ServiceSnapshot, error) {
	var snapshot model.ServiceSnapshot
	var lists snapshotLists
	err := lists.read(ctx, c, name)
	switch {
	case apierrors.IsForbidden(err):
		return snapshot, fmt.Errorf("%w; you need to list Services, EndpointSlices and Nodes", err)
	case err != nil:
		return snapshot, fmt.Errorf("read the cluster: %w; check the kubeconfig", err)
	case len(lists.services.Items) == 0:
		return snapshot, fmt.Errorf(
			"there is no Service %s; give NAMESPACE/NAME as kubectl get services -A shows them", name)
	}
	snapshot.Service = parser.Service(&lists.services.Items[0])
	if snapshot.Service == nil {
		return snapshot, fmt.Errorf("no node serves %s, which has no ClusterIP or belongs to another proxy", name)
	}
	for i := range lists.slices.Items {
		snapshot.Slices = append(snapshot.Slices, parser.Slice(&lists.slices.Items[i]))
	}
	for i := range lists.nodes.Items {
		snapshot.Nodes = append(snapshot.Nodes, parser.AddressedNode(&lists.nodes.Items[i]))
	}
	return snapshot, nil
}

type snapshotLists struct {
	services corev1.ServiceList
	nodes    corev1.NodeList
	slices   discoveryv1.EndpointSliceList
}

func (l *snapshotLists) read(ctx context.Context, c *client.Client, name model.NamespacedName) error {
	err := c.Core.Get().Namespace(name.Namespace).Resource("services").
		Param("fieldSelector", "metadata.name="+name.Name).Do(ctx).Into(&l.services)
	if err != nil {
		return err
	}
	if err := c.Core.Get().Resource("nodes").Do(ctx).Into(&l.nodes); err != nil {
		return err
	}
	// The slices come last, as they change most.
	return c.Discovery.Get().Namespace(name.Namespace).Resource("endpointslices").
		Param("labelSelector", discoveryv1.LabelServiceName+"="+name.Name).Do(ctx).Into(&l.slices)
}
