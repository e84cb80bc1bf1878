package config

import (
	"cmp"
	"errors"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"go.yaml.in/yaml/v3"
)

// kubeadmKubeconfig is the key of the kubeconfig in kubeadm's ConfigMap.
const kubeadmKubeconfig = "kubeconfig.conf"

// apiServer uses kube-proxy's kubeconfig whole if it is at the path that the file names. A copy found elsewhere only
// stands in for --master: the paths in it are those of kube-proxy's Pod, and ours has its own credentials.
func (f *Flags) apiServer(c *Config) error {
	named := f.file.kubeconfig
	if c.File == "" || c.Kubeconfig != "" {
		return nil
	}
	if named != "" && !missing(named) {
		c.Kubeconfig = named
		return nil
	}
	if c.Master == "" {
		c.takeServer(f.file)
	}
	if named != "" && c.MasterFrom == "" {
		c.Ignored = append(c.Ignored, "clientConnection.kubeconfig")
	}
	return nil
}

// takeServer fails softly: until a reboot, the agent may do without.
func (c *Config) takeServer(file proxyConfig) {
	text, place, err := file.findKubeconfig(filepath.Dir(c.File))
	if place == "" {
		return
	}
	if err == nil {
		c.Master, err = serverOf(text)
	}
	if err != nil {
		c.notef("kube-proxy's kubeconfig, %s, gives no server: %v; set --master", place, err)
		return
	}
	c.MasterFrom = place
}

// findKubeconfig returns an empty place if there is none. The path that the file names is one of kube-proxy's Pod,
// and its last part is a key of the ConfigMap. That was either saved whole, or is mounted at dir.
func (p proxyConfig) findKubeconfig(dir string) (text, place string, err error) {
	key := filepath.Base(cmp.Or(p.kubeconfig, kubeadmKubeconfig))
	if p.configMap != nil && field(p.configMap, key).Value != "" {
		return field(p.configMap, key).Value, key + " in the ConfigMap", nil
	}
	path := filepath.Join(dir, key)
	if missing(path) {
		return "", "", nil
	}
	text, err = readText(path, maxFileSize)
	return text, path, err
}

func missing(path string) bool {
	_, err := os.Stat(path)
	return errors.Is(err, fs.ErrNotExist)
}

// serverOf returns the server of a kubeconfig's current context. Its errors quote nothing, since keys stand there too.
func serverOf(text string) (string, error) {
	var kubeconfig struct {
		CurrentContext string `yaml:"current-context"`
		Contexts       []struct {
			Name    string
			Context struct{ Cluster string }
		}
		Clusters []struct {
			Name    string
			Cluster kubeconfigCluster
		}
	}
	if err := yaml.Unmarshal([]byte(text), &kubeconfig); err != nil {
		return "", errors.New("it is not a kubeconfig in YAML or JSON " +
			"(look for tabs, non-breaking spaces and ``` lines)")
	}
	var current string
	for _, context := range kubeconfig.Contexts {
		if context.Name == kubeconfig.CurrentContext {
			current = context.Context.Cluster
		}
	}
	for _, cluster := range kubeconfig.Clusters {
		if cluster.Name == current || len(kubeconfig.Clusters) == 1 {
			return cluster.Cluster.server()
		}
	}
	return "", errors.New("its current context names no cluster")
}

type kubeconfigCluster struct {
	Server     string
	ServerName string `yaml:"tls-server-name"`
	Proxy      string `yaml:"proxy-url"`
	Unverified bool   `yaml:"insecure-skip-tls-verify"`
}

// server refuses an address that would not do by itself, with the Pod's token and certificate authority.
func (c kubeconfigCluster) server() (string, error) {
	if c.ServerName != "" || c.Proxy != "" || c.Unverified {
		return "", errors.New("its server needs tls-server-name, proxy-url or insecure-skip-tls-verify")
	}
	server, err := parseMaster(strings.TrimSpace(c.Server))
	if err != nil {
		return "", errors.New("its server is no URL")
	}
	parsed, err := url.Parse(server)
	if err != nil || parsed.Scheme != "https" || parsed.User != nil {
		return "", errors.New("its server is no plain https URL")
	}
	return server, nil
}
