// Package chart tests manifests/chart with Helm, against a real API server. There are no controllers and no nodes.
package chart

import (
	"bytes"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/fairlead-lb/fairlead/e2e/lab"
	"github.com/fairlead-lb/fairlead/e2e/lab/controlplane"
	"github.com/fairlead-lb/fairlead/e2e/lab/machine"
	"github.com/fairlead-lb/fairlead/e2e/lab/manual"
	"github.com/fairlead-lb/fairlead/e2e/lab/tools"
)

const (
	root      = "../.."
	docs      = manual.Root(root)
	chartPath = "manifests/chart"
	namespace = "fairlead-system"
	apiServer = "--set=apiServer=https://192.0.2.1:6443"
	patience  = time.Minute

	// binaryVariable carries the program's path from the stage that builds it to the one that runs the tests.
	binaryVariable = "FAIRLEAD_CHART_BINARY"
)

var otherHelm = flag.String("helm-dir", "", "test with the helm in this `directory`, such as a Helm 3")

func TestMain(m *testing.M) {
	flag.Parse()
	config := machine.Config{AnyKernel: true, Fetch: fetch, Beside: controlplane.Commands}
	os.Exit(machine.Main(config, func() int {
		if err := connect(); err != nil {
			fmt.Fprintln(os.Stderr, "chart:", err)
			return 1
		}
		return m.Run()
	}))
}

func fetch(cache tools.Cache) error {
	if err := errors.Join(cache.Etcd(), cache.Kubernetes(), cache.Helm(), cache.FetchRelease()); err != nil {
		return err
	}
	binary, err := cache.Fairlead()
	if err != nil {
		return err
	}
	return os.Setenv(binaryVariable, binary)
}

// connect points helm and kubectl at the API server, keeps them out of the user's files, and waits for it.
func connect() error {
	variables := map[string]string{
		"KUBECONFIG":       filepath.Join(machine.Dir(), controlplane.Kubeconfig),
		"KUBECACHEDIR":     filepath.Join(machine.Dir(), "kubectl"),
		"HELM_CACHE_HOME":  filepath.Join(machine.Dir(), "helm"),
		"HELM_CONFIG_HOME": filepath.Join(machine.Dir(), "helm"),
		"HELM_DATA_HOME":   filepath.Join(machine.Dir(), "helm"),
	}
	if *otherHelm != "" {
		variables["PATH"] = *otherHelm + ":" + os.Getenv("PATH")
	}
	for name, value := range variables {
		if err := os.Setenv(name, value); err != nil {
			return err
		}
	}
	return lab.Eventually(patience, func() error {
		_, err := try("kubectl", "get", "--raw=/readyz")
		return err
	})
}

// try runs a command at the checkout's root and returns its standard output. An error has its standard error.
func try(argv ...string) (string, error) {
	var stderr bytes.Buffer
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Dir = root
	cmd.Stderr = &stderr
	output, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%w: %s", err, stderr.String())
	}
	return string(output), nil
}

func run(t *testing.T, argv ...string) string {
	t.Helper()
	output, err := try(argv...)
	if err != nil {
		t.Fatalf("%s: %v", strings.Join(argv, " "), err)
	}
	return output
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func read(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(root, path))
	must(t, err)
	return string(text)
}

// file writes text to a file that lasts as long as the test.
func file(t *testing.T, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "file.yaml")
	must(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

// values returns the flag that gives Helm these values in a file.
func values(t *testing.T, text string) string {
	t.Helper()
	return "--values=" + file(t, text)
}

func documentedValues(t *testing.T) string {
	t.Helper()
	return values(t, docs.Blocks(t, "docs/reference/chart.md", "# The Helm chart", "yaml")[0])
}

func wantText(t *testing.T, text string, wants ...string) {
	t.Helper()
	for _, want := range wants {
		if !strings.Contains(text, want) {
			t.Errorf("want %q in:\n%s", want, text)
		}
	}
}
