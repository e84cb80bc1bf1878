package client

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"go.uber.org/zap"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/yaml"

	"github.com/fairlead-lb/fairlead/internal/expect"
)

const kubeconfigText = `apiVersion: v1
kind: Config
current-context: test
contexts: [{name: test, context: {cluster: test, user: test}}]
clusters:
- name: test
  cluster:
    server: https://192.0.2.1:6443
users:
- name: test
  user:
    token: test-token
`

func saved(t *testing.T, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "kubeconfig")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// outsideAPod keeps client-go from falling back on the Pod that the tests may run in.
func outsideAPod(t *testing.T) { t.Setenv("KUBERNETES_SERVICE_HOST", "") }

func TestLoadConfigReadsAKubeconfig(t *testing.T) {
	outsideAPod(t)
	asJSON, err := yaml.YAMLToJSON([]byte(kubeconfigText))
	if err != nil {
		t.Fatal(err)
	}
	const bom, server = "\ufeff", "https://192.0.2.1:6443"
	crlf := strings.ReplaceAll(kubeconfigText, "\n", "\r\n")
	for _, c := range []struct{ name, text, master, want string }{
		{"as kubectl writes it", kubeconfigText, "", server},
		{"with CRLF", crlf, "", server},
		{"with CRLF and a BOM", bom + crlf, "", server},
		{"as JSON with a BOM", bom + string(asJSON), "", server},
		{"with only the address replaced by --master", kubeconfigText, "https://192.0.2.2", "https://192.0.2.2"},
	} {
		t.Run(c.name, func(t *testing.T) {
			got, err := LoadConfig(saved(t, c.text), c.master)
			if err != nil {
				t.Fatal(err)
			}
			expect.Equal(t, []string{c.want, "test-token"}, []string{got.Host, got.BearerToken})
		})
	}
}

func TestLoggedServerHasNoPassword(t *testing.T) {
	expect.Equal(t, "https://admin:xxxxx@api.test", withoutPassword("https://admin:hunter2@api.test"))
	expect.Equal(t, "192.0.2.1:6443", withoutPassword("192.0.2.1:6443"))
}

func TestLoadConfigErrorsNameTheFlagAndTheRemedy(t *testing.T) {
	outsideAPod(t)
	const readable = "name a readable kubeconfig file"
	for _, c := range []struct{ name, path, remedy string }{
		{"no kubeconfig", "", "outside a Pod"},
		{"a missing file", filepath.Join(t.TempDir(), "absent"), readable},
		{"a directory", t.TempDir(), readable},
		{"an empty file", saved(t, ""), readable},
		{"broken YAML", saved(t, "clusters: ["), readable},
	} {
		t.Run(c.name, func(t *testing.T) {
			_, err := LoadConfig(c.path, "")
			if err == nil {
				t.Fatal("no error")
			}
			expect.Says(t, err.Error(), "--kubeconfig", c.remedy)
		})
	}
}

func TestNewExplainsABadCertificate(t *testing.T) {
	config := &rest.Config{Host: "https://192.0.2.1", TLSClientConfig: rest.TLSClientConfig{CAData: []byte("not PEM")}}
	_, err := New(config, "test", zap.NewNop())
	if err == nil {
		t.Fatal("no error")
	}
	expect.Says(t, err.Error(), "check --kubeconfig")
}
