package lab

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/client-go/dynamic"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"
	discoveryclient "k8s.io/client-go/kubernetes/typed/discovery/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/fairlead-lb/fairlead/e2e/lab/controlplane"
	"github.com/fairlead-lb/fairlead/e2e/lab/tools"
)

// apiServerTimeout can be generous: an API server that crashes ends the lab at once.
const apiServerTimeout = 5 * time.Minute

// Cluster is the Kubernetes API, as its administrator sees it.
type Cluster struct {
	Core      coreclient.CoreV1Interface
	Discovery discoveryclient.DiscoveryV1Interface
	Dynamic   dynamic.Interface
	// Config has no rate limit. Its Host is the URL that nodes use too.
	Config *rest.Config
	// Kubeconfig and CAFile are paths.
	Kubeconfig, CAFile string
}

func connectCluster(ctx context.Context) (*Cluster, error) {
	c := &Cluster{Kubeconfig: workPath(controlplane.Kubeconfig), CAFile: workPath(controlplane.CAFile)}
	var err error
	c.Config, err = clientcmd.BuildConfigFromFlags("", c.Kubeconfig)
	if err != nil {
		return nil, err
	}
	c.Config.QPS = -1
	// Tests send odd objects on purpose.
	c.Config.WarningHandler = rest.NoWarnings{}
	c.Core, err = coreclient.NewForConfig(c.Config)
	if err != nil {
		return nil, err
	}
	c.Discovery, err = discoveryclient.NewForConfig(c.Config)
	if err != nil {
		return nil, err
	}
	c.Dynamic, err = dynamic.NewForConfig(c.Config)
	if err != nil {
		return nil, err
	}
	return c, Eventually(apiServerTimeout, func() error { return c.ready(ctx) })
}

func (c *Cluster) ready(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, defaultTimeout)
	defer cancel()
	if err := c.Core.RESTClient().Get().AbsPath("/readyz").Do(ctx).Error(); err != nil {
		return err
	}
	// The last thing that the API server makes for itself.
	_, err := c.Discovery.EndpointSlices(metav1.NamespaceDefault).Get(ctx, "kubernetes", metav1.GetOptions{})
	return err
}

// register does what the node's kubelet would.
func (c *Cluster) register(ctx context.Context, node *Node) error {
	object := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: node.Name, Labels: map[string]string{
		corev1.LabelHostname:     node.Name,
		corev1.LabelOSStable:     "linux",
		corev1.LabelTopologyZone: node.Zone,
	}}}
	object.Spec.PodCIDR = node.PodCIDR(IPv4).String()
	object.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}}
	for _, family := range Families {
		object.Spec.PodCIDRs = append(object.Spec.PodCIDRs, node.PodCIDR(family).String())
		object.Status.Addresses = append(object.Status.Addresses,
			corev1.NodeAddress{Type: corev1.NodeInternalIP, Address: node.Addr(family).String()})
	}
	_, err := c.Core.Nodes().Create(ctx, object, metav1.CreateOptions{})
	return err
}

// Kubectl runs kubectl and returns its standard output. It takes seconds in a guest.
func (c *Cluster) Kubectl(ctx context.Context, args ...string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, runTimeout)
	defer cancel()
	cmd := exec.CommandContext(ctx, "kubectl", args...)
	cmd.Env = append(os.Environ(), "KUBECONFIG="+c.Kubeconfig, "KUBECACHEDIR="+workPath("kubectl"))
	return tools.Output(cmd)
}

// Events lists Fairlead's Events about an object. The API server has its own: it now and then warns of a new Service
// whose ClusterIP it has not seen allocated yet.
func (c *Cluster) Events(ctx context.Context, object metav1.Object) ([]corev1.Event, error) {
	selector := fields.SelectorFromSet(fields.Set{"involvedObject.name": object.GetName(), "source": "fairlead"})
	list, err := c.Core.Events(object.GetNamespace()).List(ctx, metav1.ListOptions{FieldSelector: selector.String()})
	if err != nil {
		return nil, err
	}
	return list.Items, nil
}

// ServiceAccountMount returns what a kubelet mounts for an in-cluster client: a
// token of the ServiceAccount, good for an hour, the CA and the namespace.
func (c *Cluster) ServiceAccountMount(ctx context.Context, namespace, name string) (Mount, error) {
	accounts := c.Core.ServiceAccounts(namespace)
	request, err := accounts.CreateToken(ctx, name, &authenticationv1.TokenRequest{}, metav1.CreateOptions{})
	if err != nil {
		return Mount{}, err
	}
	dir, err := os.MkdirTemp(workPath(), "account")
	if err != nil {
		return Mount{}, err
	}
	for file, content := range map[string][]byte{
		corev1.ServiceAccountTokenKey:     []byte(request.Status.Token),
		corev1.ServiceAccountRootCAKey:    c.Config.CAData,
		corev1.ServiceAccountNamespaceKey: []byte(namespace),
	} {
		if err := os.WriteFile(filepath.Join(dir, file), content, 0o644); err != nil {
			return Mount{}, err
		}
	}
	return Mount{Source: dir, Target: "/var/run/secrets/kubernetes.io/serviceaccount", ReadOnly: true}, nil
}
