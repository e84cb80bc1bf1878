package config

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/fairlead-lb/fairlead/internal/expect"
)

const (
	server     = "https://192.0.2.1:6443"
	kubeconfig = `current-context: proxy
contexts:
- {name: other, context: {cluster: other}}
- {name: proxy, context: {cluster: own}}
clusters:
- {name: other, cluster: {server: "https://192.0.2.2"}}
- {name: own, cluster: {server: "` + server + `"}}
users: [{name: proxy, user: {token: hunter2}}]
`
)

// mounted writes a ConfigMap's two keys as the kubelet does, and returns the path of the first.
func mounted(t *testing.T, config, key, text string) string {
	t.Helper()
	path := proxyFile(t, proxyHeader+config)
	if err := os.WriteFile(filepath.Join(filepath.Dir(path), key), []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func naming(path string) string { return "clientConnection: {kubeconfig: " + path + "}" }

func TestPodTakesOnlyTheServerFromKubeProxysKubeconfig(t *testing.T) {
	const oneCluster = `{"clusters": [{"name": "a", "cluster": {"server": "` + server + `"}}]}`
	windows := "\ufeff" + strings.ReplaceAll(kubeconfig, "\n", "\r\n")
	for name, file := range map[string]string{
		"the ConfigMap saved whole":    "testdata/kubeadm.yaml",
		"the ConfigMap's keys mounted": mounted(t, naming("/nonexistent/proxy.conf"), "proxy.conf", kubeconfig),
		"no path named":                mounted(t, "", "kubeconfig.conf", kubeconfig),
		"saved on Windows":             mounted(t, "", "kubeconfig.conf", windows),
		"JSON with no context":         mounted(t, "", "kubeconfig.conf", oneCluster),
	} {
		t.Run(name, func(t *testing.T) {
			got := loadOnNode(t, inPod, "--config", file)
			expect.Equal(t, API{Master: server}, got.API)
			noted(t, got, "")
		})
	}
}

func TestFlagsWinOverKubeProxysKubeconfig(t *testing.T) {
	for flag, want := range map[string]API{
		"--master=https://192.0.2.9": {Master: "https://192.0.2.9"},
		"--kubeconfig=/etc/own":      {Kubeconfig: "/etc/own"},
		"--master=":                  {Master: server}, // a template's unset variable
	} {
		expect.Equal(t, want, loadOnNode(t, inPod, "--config=testdata/kubeadm.yaml", flag).API)
	}
}

func TestKubeconfigAtTheNamedPathIsTakenWhole(t *testing.T) {
	path := saved(t, kubeconfig)
	file := proxyFile(t, proxyHeader+naming(path))
	expect.Equal(t, API{Kubeconfig: path}, loadOnNode(t, onHost, "--config", file).API)
	expect.Equal(t, API{Kubeconfig: path}, loadOnNode(t, inPod, "--config", file).API)
}

func TestUnusableKubeconfigIsNamedAndNotQuoted(t *testing.T) {
	const own = `server: "` + server + `"`
	for text, want := range map[string]string{
		"clusters: hunter2": "not a kubeconfig",
		"":                  "names no cluster",
		strings.Replace(kubeconfig, "context: proxy", "context: gone", 1):    "names no cluster",
		strings.Replace(kubeconfig, own, `server: ""`, 1):                    "no plain https URL",
		strings.Replace(kubeconfig, own, `server: "http://192.0.2.1"`, 1):    "no plain https URL",
		strings.Replace(kubeconfig, own, `server: "https://a:hunter2@b"`, 1): "no plain https URL",
		strings.Replace(kubeconfig, own, `server: "https://{{ host }}"`, 1):  "no URL",
		strings.Replace(kubeconfig, own, own+", tls-server-name: api", 1):    "tls-server-name",
	} {
		got := loadOnNode(t, inPod, "--config", mounted(t, "", "kubeconfig.conf", text))
		expect.Equal(t, API{}, got.API)
		noted(t, got, want)
		noted(t, got, "set --master")
		if strings.Contains(strings.Join(got.Notes, ""), "hunter") {
			t.Errorf("%q quotes the file", got.Notes)
		}
	}
}
