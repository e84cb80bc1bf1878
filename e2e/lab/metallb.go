package lab

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/cert"
	"sigs.k8s.io/yaml"

	"github.com/fairlead-lb/fairlead/e2e/lab/machine"
	"github.com/fairlead-lb/fairlead/e2e/lab/tools"
)

// MetalLBNamespace is where MetalLB looks for its resources.
const MetalLBNamespace = "metallb-system"

const (
	metalLBHealthPort  = 17472
	metalLBWebhookPort = 9443
	metalLBWebhookName = "metallb-webhook-configuration"
)

// metalLBBase has what MetalLB's Pods need. It stays, since a deleted Namespace never goes.
const metalLBBase = `{apiVersion: v1, kind: Namespace, metadata: {name: metallb-system}}
---
{apiVersion: v1, kind: ServiceAccount, metadata: {name: default, namespace: metallb-system}}`

// MetalLB is the real one, in its native BGP mode. Its programs run as the cluster's administrator.
type MetalLB struct {
	lab *Lab
	// dir is the programs' TMPDIR, and has the speakers' key.
	dir string
	// installed has the YAML documents that Remove deletes.
	installed []string
}

// WithMetalLB builds MetalLB, which takes some minutes the first time.
func WithMetalLB() Option {
	return func(c *machine.Config) {
		rest := c.Fetch
		c.Fetch = func(cache tools.Cache) error { return errors.Join(rest(cache), cache.MetalLB()) }
	}
}

func metalLBConfig(elem ...string) string {
	return tools.Cache(os.Getenv(tools.CacheVariable)).MetalLBConfig(elem...)
}

// InstallMetalLB creates MetalLB's namespace, CRDs, workloads and Pods, and starts nothing.
// It needs WithMetalLB.
func (l *Lab) InstallMetalLB(ctx context.Context) (*MetalLB, error) {
	dir, err := os.MkdirTemp(workPath(), "metallb")
	if err != nil {
		return nil, err
	}
	m := &MetalLB{lab: l, dir: dir}
	if err := os.WriteFile(filepath.Join(dir, "secretkey"), []byte(dir), 0o600); err != nil {
		return nil, err
	}
	if _, err := l.Cluster.Apply(ctx, metalLBBase); err != nil {
		return nil, err
	}
	err = errors.Join(m.installCRDs(ctx), m.installWorkloads(ctx), m.installPod(ctx, "controller", l.Balancer))
	for _, node := range l.Nodes {
		err = errors.Join(err, m.installPod(ctx, "speaker", node.Host))
	}
	return m, err
}

func (m *MetalLB) install(ctx context.Context, document string) error {
	m.installed = append(m.installed, document)
	_, err := m.lab.Cluster.Apply(ctx, document)
	return err
}

func (m *MetalLB) installCRDs(ctx context.Context) error {
	files, err := os.ReadDir(metalLBConfig("crd", "bases"))
	if err != nil {
		return err
	}
	for _, file := range files {
		text, err := os.ReadFile(metalLBConfig("crd", "bases", file.Name()))
		if err != nil {
			return err
		}
		if err := m.install(ctx, string(text)); err != nil {
			return err
		}
	}
	return Eventually(startTimeout, func() error {
		for _, file := range files {
			resource := strings.TrimSuffix(strings.TrimPrefix(file.Name(), "metallb.io_"), ".yaml")
			request := m.lab.Cluster.Core.RESTClient().Get().AbsPath("/apis/metallb.io/v1beta1", resource)
			if err := request.Do(ctx).Error(); err != nil {
				return fmt.Errorf("listing %s: %w", resource, err)
			}
		}
		return nil
	})
}

// installWorkloads creates the DaemonSet and the Deployment of MetalLB's manifest, which nothing acts on here.
func (m *MetalLB) installWorkloads(ctx context.Context) error {
	text, err := os.ReadFile(metalLBConfig("manifests", "metallb-native.yaml"))
	for document := range strings.SplitSeq(string(text), "\n---\n") {
		if strings.HasPrefix(document, "apiVersion: apps/v1\n") {
			err = errors.Join(err, m.install(ctx, document))
		}
	}
	return err
}

// installPod does the kubelet's part. Each program reads its own Pod, and speakers find each other by theirs.
func (m *MetalLB) installPod(ctx context.Context, component string, host *Host) error {
	name := component + "-" + host.Name
	err := m.install(ctx, fmt.Sprintf(`{apiVersion: v1, kind: Pod, spec: {containers: [{name: main, image: metallb}]},
		metadata: {name: %s, namespace: %s, labels: {component: %s}}}`, name, MetalLBNamespace, component))
	if err != nil {
		return err
	}
	status := fmt.Appendf(nil, `{"status": {"podIP": %q}}`, host.V4)
	_, err = m.lab.Cluster.Core.Pods(MetalLBNamespace).
		Patch(ctx, name, types.MergePatchType, status, metav1.PatchOptions{}, "status")
	return err
}

// StartSpeaker starts a speaker with memberlist, as MetalLB's manifests do, and then args. It does not wait.
func (m *MetalLB) StartSpeaker(node *Node, args ...string) (*Process, error) {
	common := []string{
		"--node-name", node.Name,
		"--pod-name", "speaker-" + node.Name,
		"--ml-bindaddr", node.V4.String(),
		"--ml-labels", "component=speaker",
		"--ml-secret-key-path", m.dir,
	}
	return m.start(node.Host, tools.MetalLBSpeaker, "native", append(common, args...))
}

// WaitJoined waits until a speaker's memberlist has had each of the nodes. Until then several answer for one VIP.
func (m *MetalLB) WaitJoined(speaker *Process, nodes ...*Node) error {
	return speaker.waitUntil(func() error {
		for _, node := range nodes {
			if !strings.Contains(speaker.Log(), fmt.Sprintf(`"node event":"NodeJoin","node name":%q`, node.Name)) {
				return fmt.Errorf("%s has not joined", node.Name)
			}
		}
		return nil
	})
}

// StartController starts the controller beside the router, with args, and waits until it is ready.
// From the first call until Remove, the API server refuses to write MetalLB's resources while none runs.
// It admits what MetalLB's FRR mode does, such as BFD. A speaker that meets that keeps its last configuration.
func (m *MetalLB) StartController(ctx context.Context, args ...string) (*Process, error) {
	host := m.lab.Balancer
	webhook := host.AddrPort(IPv4, metalLBWebhookPort)
	if missing(m.certDir()) {
		if err := m.installWebhook(ctx, webhook); err != nil {
			return nil, err
		}
	}
	common := []string{"--pod-name", "controller-" + host.Name, "--disable-cert-rotation"}
	controller, err := m.start(host, tools.MetalLBController, "frr", append(common, args...))
	if err != nil {
		return nil, err
	}
	return controller, controller.waitUntil(func() error {
		if !strings.Contains(controller.Log(), "Serving webhook server") {
			return errors.New("the webhook is not served yet")
		}
		response, err := host.Get(host.AddrPort(IPv4, metalLBHealthPort), "/readyz")
		if err == nil && response.Status != http.StatusOK {
			return fmt.Errorf("/readyz says %d", response.Status)
		}
		return err
	})
}

// certDir is where the webhook looks, whatever the controller's --cert-dir says.
func (m *MetalLB) certDir() string {
	return filepath.Join(m.dir, "k8s-webhook-server", "serving-certs")
}

// installWebhook registers MetalLB's own configuration, with an address in place of its Service.
func (m *MetalLB) installWebhook(ctx context.Context, webhook netip.AddrPort) error {
	chain, key, err := cert.GenerateSelfSignedCertKey(webhook.Addr().String(), nil, nil)
	if err != nil {
		return err
	}
	err = errors.Join(
		os.MkdirAll(m.certDir(), 0o700),
		os.WriteFile(filepath.Join(m.certDir(), corev1.TLSCertKey), chain, 0o600),
		os.WriteFile(filepath.Join(m.certDir(), corev1.TLSPrivateKeyKey), key, 0o600),
	)
	if err != nil {
		return err
	}
	text, err := os.ReadFile(metalLBConfig("webhook", "manifests.yaml"))
	if err != nil {
		return err
	}
	var configuration admissionv1.ValidatingWebhookConfiguration
	if err := yaml.Unmarshal(text, &configuration); err != nil {
		return err
	}
	configuration.Name = metalLBWebhookName
	for i := range configuration.Webhooks {
		client := &configuration.Webhooks[i].ClientConfig
		url := "https://" + webhook.String() + *client.Service.Path
		*client = admissionv1.WebhookClientConfig{URL: &url, CABundle: chain}
	}
	text, err = yaml.Marshal(configuration)
	if err != nil {
		return err
	}
	return m.install(ctx, string(text))
}

func (m *MetalLB) start(host *Host, program, mode string, args []string) (*Process, error) {
	common := []string{"--kubeconfig", m.lab.Cluster.Kubeconfig, "--namespace", MetalLBNamespace, "--port", "0"}
	cmd := exec.Command(program, append(common, args...)...)
	cmd.Env = append(cmd.Environ(), "METALLB_BGP_TYPE="+mode, "TMPDIR="+m.dir)
	return host.start(cmd, func() error { return nil })
}

// Remove deletes all that was installed, and with the CRDs MetalLB's resources. It stops no process.
func (m *MetalLB) Remove(ctx context.Context) error {
	var errs []error
	for _, document := range slices.Backward(m.installed) {
		errs = append(errs, m.lab.Cluster.Delete(ctx, document))
	}
	return errors.Join(errs...)
}
