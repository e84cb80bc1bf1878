package lab

import (
	"errors"

	"github.com/fairlead-lb/fairlead/e2e/lab/controlplane"
	"github.com/fairlead-lb/fairlead/e2e/lab/machine"
	"github.com/fairlead-lb/fairlead/e2e/lab/tools"
)

// ProxyMode is a mode of kube-proxy.
type ProxyMode string

// The modes. All but NFTables need KubeProxyPackages.
const (
	NFTables ProxyMode = "nftables"
	IPVS     ProxyMode = "ipvs"
	IPTables ProxyMode = "iptables"
)

// KubeProxyPackages installs the programs that kube-proxy runs.
func KubeProxyPackages() Option { return WithPackages("iptables", "ipset") }

// StartKubeProxy starts the real kube-proxy with the cluster's flags and then args, as StartAgent does.
func (n *Node) StartKubeProxy(mode ProxyMode, args ...string) (*Agent, error) {
	common := []string{
		"--proxy-mode", string(mode), "--kubeconfig", workPath(controlplane.Kubeconfig),
		"--hostname-override", n.Name, "--cluster-cidr", ClusterCIDR,
		"--conntrack-max-per-core", "0", // The size can be set only in the first namespace.
	}
	return n.track(n.Start("kube-proxy", append(common, args...)...))
}

// WithKubeRouter builds kube-router, which takes some minutes the first time.
func WithKubeRouter() Option {
	return func(c *machine.Config) {
		rest := c.Fetch
		c.Fetch = func(cache tools.Cache) error { return errors.Join(rest(cache), cache.KubeRouter()) }
	}
}

// StartKubeRouter starts the real kube-router as a service proxy alone. It needs WithKubeRouter and KubeProxyPackages.
func (n *Node) StartKubeRouter() (*Agent, error) {
	return n.track(n.Start("kube-router",
		"--kubeconfig", workPath(controlplane.Kubeconfig), "--hostname-override", n.Name,
		"--run-router=false", "--run-firewall=false", "--enable-cni=false",
		"--enable-ipv6", "--nodeport-bindon-all-ip", "--masquerade-all"))
}
