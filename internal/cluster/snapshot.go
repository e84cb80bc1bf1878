package cluster

import (
	"context"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/fairlead-lb/fairlead/internal/model"
)

// ParseName reads NAMESPACE/NAME, whatever its case. A name alone is in the namespace default.
func ParseName(text string) (model.NamespacedName, error) {
	namespace, name, qualified := strings.Cut(strings.ToLower(strings.TrimSpace(text)), "/")
	if !qualified {
		namespace, name = corev1.NamespaceDefault, namespace
	}
	if len(validation.IsDNS1123Label(namespace))+len(validation.IsDNS1123Label(name)) > 0 {
		return model.NamespacedName{}, fmt.Errorf("%s cannot name a Service; give NAMESPACE/NAME", quote(text))
	}
	return model.NamespacedName{Namespace: namespace, Name: name}, nil
}

// LoadUserConfig finds the API server as kubectl does.
func LoadUserConfig(kubeconfig, context string) (*rest.Config, error) {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath = kubeconfig
	config, err := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, &clientcmd.ConfigOverrides{CurrentContext: context}).ClientConfig()
	if clientcmd.IsEmptyConfig(err) {
		return nil, fmt.Errorf("found no kubeconfig; set $%s or --kubeconfig", clientcmd.RecommendedConfigPathEnvVar)
	} else if err != nil {
		return nil, fmt.Errorf("%w; check --kubeconfig and --context", err)
	}
	return config, nil
}

// Snapshot is one Service with its slices, and every Node.
type Snapshot struct {
	model.ServiceState
	Nodes []Host
}

// Host is a Node, with the addresses that may be names.
type Host struct {
	*model.Node
	Addresses []corev1.NodeAddress
}

// Snapshot needs no right beyond the agent's own, which is to list.
func (c *Client) Snapshot(ctx context.Context, parser Parser, name model.NamespacedName) (s Snapshot, err error) {
	var (
		services corev1.ServiceList
		slices   discoveryv1.EndpointSliceList
		nodes    corev1.NodeList
	)
	err = c.core.Get().Namespace(name.Namespace).Resource("services").Param("fieldSelector", "metadata.name="+name.Name).Do(ctx).Into(&services)
	if err == nil {
		err = c.core.Get().Resource("nodes").Do(ctx).Into(&nodes)
	}
	if err == nil { // last, as they change most
		err = c.discovery.Get().Namespace(name.Namespace).Resource("endpointslices").
			Param("labelSelector", discoveryv1.LabelServiceName+"="+name.Name).Do(ctx).Into(&slices)
	}
	switch {
	case apierrors.IsForbidden(err):
		return s, fmt.Errorf("%w; you need to list Services, EndpointSlices and Nodes", err)
	case err != nil:
		return s, fmt.Errorf("read the cluster: %w; check the kubeconfig", err)
	case len(services.Items) == 0:
		return s, fmt.Errorf("there is no Service %s; give NAMESPACE/NAME as kubectl get services -A shows them", name)
	}
	if s.Service = parser.Service(&services.Items[0]); s.Service == nil {
		return s, fmt.Errorf("no node serves %s, which has no ClusterIP or belongs to another proxy", name)
	}
	for i := range slices.Items {
		s.Slices = append(s.Slices, parser.Slice(&slices.Items[i]))
	}
	for i := range nodes.Items {
		s.Nodes = append(s.Nodes, Host{parser.Node(&nodes.Items[i]), nodes.Items[i].Status.Addresses})
	}
	return s, nil
}
