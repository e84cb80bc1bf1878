package metallb

import (
	"context"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
)

// Each is read in the version that is stored. Any other would need the conversion webhook in MetalLB's controller.
var clusterResources = []schema.GroupVersionResource{
	{Group: group, Version: "v1beta1", Resource: "ipaddresspools"},
	{Group: group, Version: "v1beta2", Resource: "bgppeers"},
	{Group: group, Version: "v1beta1", Resource: "bgpadvertisements"},
	{Group: group, Version: "v1beta1", Resource: "l2advertisements"},
	{Group: group, Version: "v1beta1", Resource: "bfdprofiles"},
	{Group: group, Version: "v1beta1", Resource: "communities"},
	{Group: group, Version: "v1beta1", Resource: "addresspools"}, // in 0.13, where it must not be missed
}

// ReadCluster adds the resources of a namespace, or of all if it is empty. It only lists them, and reads no Secret.
func (in *Input) ReadCluster(ctx context.Context, client dynamic.Interface, namespace string) error {
	for _, resource := range clusterResources {
		list, err := client.Resource(resource).Namespace(namespace).List(ctx, metav1.ListOptions{})
		if apierrors.IsNotFound(err) {
			continue // the kind is not installed
		}
		if err != nil {
			return fmt.Errorf("list %s: %w; check --kubeconfig, --context and --namespace, or name files",
				resource.GroupResource(), err)
		}
		text, err := list.MarshalJSON()
		if err != nil {
			return err
		}
		if err := in.add(document{json: text}, 0); err != nil {
			return err
		}
	}
	return nil
}
