package config

import (
	"errors"
	"fmt"
	"net/netip"
	"strings"

	"github.com/spf13/pflag"

	"github.com/fairlead-lb/fairlead/internal/model"
)

// detectMode is a way to tell pods from other clients, by kube-proxy's name for it.
type detectMode string

const (
	clusterCIDR         detectMode = "ClusterCIDR"
	nodeCIDR            detectMode = "NodeCIDR"
	bridgeInterface     detectMode = "BridgeInterface"
	interfaceNamePrefix detectMode = "InterfaceNamePrefix"
)

// nodesOwnPorts are those of sshd, DHCP clients, BGP, BFD, etcd, the API server, the kubelet, the control plane and
// Fairlead; of the pod networks' tunnels, WireGuard included; and of Calico's Typha, MetalLB, RKE2 and Talos.
const nodesOwnPorts = "22,68,179,546,2379-2381,3784,4789,5473,6081,6443,7946,8285,8472,9345," +
	"10248-10250,10255-10259,50000-50001,51820-51821,51871"

// Flags receives the flags of fairlead run. Those that stand alone go straight into the Config.
type Flags struct {
	set    *pflag.FlagSet
	config Config

	file      proxyConfig
	fromFile  map[string]bool // the flags that took their values from it
	linkAddrs func() ([]netip.Prefix, error)

	proxy                bool
	hostname             string
	detect               detectMode
	clusterCIDRs         model.Prefixes
	podBridge, podPrefix string
	nodePortAddrs        []netip.Prefix // one that is not valid stands for "primary"
	peers                peerFlags
}

// NewFlags registers the flags, under the names that kube-proxy and kube-router use.
func NewFlags(set *pflag.FlagSet) *Flags {
	f := &Flags{set: set, fromFile: map[string]bool{}, linkAddrs: linkAddrs}
	set.SortFlags = false
	set.SetNormalizeFunc(func(_ *pflag.FlagSet, name string) pflag.NormalizedName {
		return pflag.NormalizedName(dashed(name))
	})
	f.registerAgent(set)
	f.registerSpeakerOnly(set)
	f.registerProxy(set)
	f.registerBGP(set)
	f.registerLimits(set)
	f.registerLayer2(set)
	f.registerHandBack(set)
	f.registerKernel(set)
	return f
}

func (f *Flags) registerAgent(set *pflag.FlagSet) {
	c := &f.config
	set.StringVar(&c.File, "config", "", "a KubeProxyConfiguration `file`, or its ConfigMap; flags win over it")
	set.BoolVar(&c.DryRun, "dry-run", false,
		"change nothing: print how IPVS would change and what would be advertised, then exit")
	c.Register(set)
	set.StringVar(&f.hostname, "hostname-override", "",
		"`name` of this node's Node object (default $NODE_NAME, then the host name)")
	healthz := fmt.Sprintf("0.0.0.0:%d", model.DefaultHealthzPort)
	set.Var(one(&c.Healthz, "address", healthz, bindAddress(model.DefaultHealthzPort)), "healthz-bind-address",
		"where /healthz and /livez are served; 0.0.0.0 covers both families, and empty turns them off")
	metrics := fmt.Sprintf("127.0.0.1:%d", model.DefaultMetricsPort)
	set.Var(one(&c.Metrics, "address", metrics, bindAddress(model.DefaultMetricsPort)), "metrics-bind-address",
		"where /metrics and /proxyMode are served; empty turns them off")
	set.BoolVar(&c.ServiceMetrics, "service-metrics", false, "export each Service's connections, packets and bytes")
	set.Var(one(&c.StuckAfter, "duration", "1m", parseSeconds), "stuck-after",
		"how long a change may wait for the kernel before its route goes and the probes fail; "+
			"one call to the kernel gets a third of it")
	set.Var(one(&c.MaxStaleView, "duration", "0", parseSeconds), "max-stale-view",
		"how long Local VIPs stay announced once the API server is seen to be out of reach, "+
			"in whole seconds from 5s; 0 is for ever")
	set.Var(one(&c.ProfilingPort, "port", "", parsePort), "profiling-port",
		"serve /debug/pprof/ on this port of 127.0.0.1")
	registerLog(set, &c.Log)
}

func (f *Flags) registerProxy(set *pflag.FlagSet) {
	c := &f.config
	set.Var(list(&f.clusterCIDRs, "CIDRs", parseCIDR), "cluster-cidr", "the pods' address ranges")
	parseMode := oneOf(clusterCIDR, nodeCIDR, bridgeInterface, interfaceNamePrefix)
	set.Var(one(&f.detect, "mode", string(clusterCIDR), parseMode), "detect-local-mode",
		"how pods are told from other clients: ClusterCIDR, NodeCIDR, BridgeInterface or InterfaceNamePrefix")
	set.Var(one(&f.podBridge, "name", "", parseLinkName), "pod-bridge-interface",
		"the pods' bridge, for BridgeInterface")
	set.Var(one(&f.podPrefix, "prefix", "", parseLinkName), "pod-interface-name-prefix",
		"how the names of the pods' links start, for InterfaceNamePrefix")
	set.BoolVar(&c.Rules.MasqueradeAll, "masquerade-all", false,
		"masquerade every connection to a ClusterIP, also from pods")
	set.Var(list(&f.nodePortAddrs, "CIDRs", parseNodePortAddr), "nodeport-addresses",
		"the node's addresses that serve NodePorts and health ports: CIDRs, or primary; "+
			"a family with no CIDR keeps all of its own (default all)")
	set.Var(one(&c.Rules.NodePorts, "range", "30000-32767", parsePortRange), "service-node-port-range",
		"the API server's NodePort range, which masquerading keeps out of")
	set.Var(list(&c.Plan.ExternalIPRanges, "CIDRs", parseCIDR), "service-external-ip-range",
		"serve and advertise only the external IPs in these ranges (default all)")
	set.Var(listOr(&c.Plan.RefusedPorts, "ports", nodesOwnPorts, parsePortOrRange), "refused-ports",
		"the ports that no external or load balancer IP may take on a node's address")
	set.BoolVar(&c.Parser.IgnoreKubeRouterNode, "ignore-kube-router-node-annotations", false,
		"raise no Event for the Node's kube-router.io annotations; for nodes where kube-router stays")
	set.BoolVar(&c.Parser.LegacyAnnotations, "legacy-annotations", false,
		"honour the alpha and beta annotations that predate the Service's fields")
}

func (f *Flags) registerKernel(set *pflag.FlagSet) {
	c := &f.config
	set.Var(one(&c.Plan.Scheduler, "name", string(model.RoundRobin), model.ParseScheduler), "ipvs-scheduler",
		"the scheduler of Services that name none")
	set.Var(one(&c.GracefulPeriod, "duration", "30s", parseSeconds), "ipvs-graceful-period",
		"how long an endpoint that has left the slices keeps its open connections")
	set.Var(one(&c.Timeouts.TCP, "duration", "3h", parseSeconds), "ipvs-tcp-timeout",
		"idle time after which IPVS forgets a TCP connection; 0 leaves the kernel's")
	set.Var(one(&c.Timeouts.TCPFin, "duration", "0", parseSeconds), "ipvs-tcpfin-timeout",
		"the same, after a FIN; 0 leaves the kernel's")
	set.Var(one(&c.Timeouts.UDP, "duration", "0", parseSeconds), "ipvs-udp-timeout",
		"the same, for a UDP flow; 0 leaves the kernel's")
	set.Var(one(&c.Conntrack.MaxPerCore, "count", "32768", parseCount), "conntrack-max-per-core",
		"grow the conntrack table to this many entries for each core; 0 leaves its size")
	set.Var(one(&c.Conntrack.Min, "count", "131072", parseCount), "conntrack-min",
		"the least size to grow the conntrack table to")
	set.Var(one(&c.Conntrack.TCPEstablished, "duration", "24h", parseSeconds), "conntrack-tcp-timeout-established",
		"idle time after which conntrack forgets a TCP connection; 0 leaves the kernel's")
	set.Var(one(&c.Conntrack.TCPCloseWait, "duration", "1h", parseSeconds), "conntrack-tcp-timeout-close-wait",
		"the same, in CLOSE_WAIT; 0 leaves the kernel's")
	set.Var(one(&c.Conntrack.UDP, "duration", "0", parseSeconds), "conntrack-udp-timeout",
		"the same, for a UDP flow with no reply; 0 leaves the kernel's")
	set.Var(one(&c.Conntrack.UDPStream, "duration", "0", parseSeconds), "conntrack-udp-timeout-stream",
		"the same, for a UDP flow in both directions; 0 leaves the kernel's")
	set.BoolVar(&c.Conntrack.TCPBeLiberal, "conntrack-tcp-be-liberal", false,
		"do not treat TCP packets outside the window as invalid")
}

func parseNodePortAddr(text string) (netip.Prefix, error) {
	if strings.EqualFold(text, "primary") {
		return netip.Prefix{}, nil
	}
	prefix, err := parseCIDR(text)
	if err != nil {
		return prefix, errors.New("give a CIDR such as 10.0.1.0/24, or primary")
	}
	return prefix, nil
}
