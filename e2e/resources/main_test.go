// Package resources tests the CRDs against a real API server. There are no controllers and no nodes.
package resources

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/yaml"

	"github.com/fairlead-lb/fairlead/e2e/lab"
	"github.com/fairlead-lb/fairlead/e2e/lab/controlplane"
	"github.com/fairlead-lb/fairlead/e2e/lab/machine"
	"github.com/fairlead-lb/fairlead/e2e/lab/tools"
	"github.com/fairlead-lb/fairlead/internal/api"
	"github.com/fairlead-lb/fairlead/internal/kube/parse"
	"github.com/fairlead-lb/fairlead/internal/model"
)

const (
	root     = "../.."
	patience = time.Minute

	peer          = "BGPPeer"
	pool          = "AddressPool"
	advertisement = "Advertisement"
)

var (
	otherServer = flag.String("kube-apiserver", "", "test with this `program`, such as the oldest that is supported")

	client dynamic.Interface
	crds   = schema.GroupVersionResource{
		Group:    "apiextensions.k8s.io",
		Version:  "v1",
		Resource: "customresourcedefinitions",
	}
	dryRun = []string{metav1.DryRunAll}
)

func TestMain(m *testing.M) {
	flag.Parse()
	fetch := func(cache tools.Cache) error {
		return errors.Join(cache.Etcd(), cache.Kubernetes(), cache.FetchRelease())
	}
	os.Exit(machine.Main(machine.Config{AnyKernel: true, Fetch: fetch, Beside: servers}, func() int {
		if err := connect(); err != nil {
			fmt.Fprintln(os.Stderr, "resources:", err)
			return 1
		}
		return m.Run()
	}))
}

func servers(dir string) ([]*exec.Cmd, error) {
	commands, err := controlplane.Commands(dir)
	for _, command := range commands {
		if command.Args[0] == "kube-apiserver" && *otherServer != "" {
			command.Path = *otherServer
		}
	}
	return commands, err
}

func connect() error {
	config, err := clientcmd.BuildConfigFromFlags("", filepath.Join(machine.Dir(), controlplane.Kubeconfig))
	if err != nil {
		return err
	}
	config.QPS = -1
	config.Timeout = patience
	client, err = dynamic.NewForConfig(config)
	if err != nil {
		return err
	}
	return lab.Eventually(patience, func() error {
		_, err := client.Resource(crds).List(context.Background(), metav1.ListOptions{})
		return err
	})
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func decode(t *testing.T, text string) *unstructured.Unstructured {
	t.Helper()
	object := &unstructured.Unstructured{}
	must(t, yaml.Unmarshal([]byte(text), object))
	return object
}

func newObject(t *testing.T, kind, spec string) *unstructured.Unstructured {
	t.Helper()
	const format = "{apiVersion: fairlead.io/v1alpha1, kind: %s, metadata: {name: test}, spec: {%s}}"
	return decode(t, fmt.Sprintf(format, kind, spec))
}

func resourceOf(kind string) dynamic.ResourceInterface {
	resource, _ := meta.UnsafeGuessKindToResource(api.GroupVersion.WithKind(kind))
	return client.Resource(resource)
}

// readCRD returns a kind's CRD from a checkout.
func readCRD(t *testing.T, source, kind string) *unstructured.Unstructured {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(source, "manifests", "base", strings.ToLower(kind)+"s.yaml"))
	must(t, err)
	return decode(t, string(text))
}

// wrongSelectors has, for each kind, a spec that only the present CRD refuses.
var wrongSelectors = map[string]string{
	peer:          `address: 10.0.1.1, asn: 1, nodeSelector: {matchLabels: {"a b": c}}`,
	pool:          `addresses: [203.0.113.1], serviceSelector: {matchLabels: {"a b": c}}`,
	advertisement: `bgp: {}, nodeSelector: {matchLabels: {"a b": c}}`,
}

// install applies a CRD, and waits until the API server goes by it.
func install(t *testing.T, kind string, crd *unstructured.Unstructured, present bool) {
	t.Helper()
	options := metav1.ApplyOptions{FieldManager: "test", Force: true}
	_, err := client.Resource(crds).Apply(t.Context(), crd.GetName(), crd, options)
	must(t, err)
	must(t, lab.Eventually(patience, func() error {
		err := tryCreating(t, newObject(t, kind, wrongSelectors[kind]))
		switch {
		case !present:
			return err
		case err != nil && strings.Contains(err.Error(), "give each label's key"):
			return nil
		}
		return errors.Join(errors.New("the new rules are not in force"), err)
	}))
}

func installPresentCRDs(t *testing.T) {
	t.Helper()
	for kind := range wrongSelectors {
		install(t, kind, readCRD(t, root, kind), true)
	}
}

func tryCreating(t *testing.T, object *unstructured.Unstructured) error {
	options := metav1.CreateOptions{DryRun: dryRun, FieldValidation: metav1.FieldValidationStrict}
	_, err := resourceOf(object.GetKind()).Create(t.Context(), object, options)
	return err
}

// issuesOf returns what the agent or the allocator would find wrong.
func issuesOf(object *unstructured.Unstructured) []model.Issue {
	switch object.GetKind() {
	case peer:
		return parse.Parser{}.UnstructuredPeer(object).Issues
	case pool:
		return parse.ForAllocator{}.UnstructuredPool(object).Issues
	}
	return parse.UnstructuredAdvertisement(object).Issues
}
