package config

import (
	"errors"
	"net/netip"
	"strings"
	"time"

	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/fairlead-lb/fairlead/internal/logging"
	"github.com/fairlead-lb/fairlead/internal/model"
)

// refusedPorts are those of sshd, BGP, etcd, BFD, the API server, the kubelet,
// the control plane and Fairlead, and the NodePorts with the health ports.
const refusedPorts = "22,179,2379-2381,3784,6443,10248-10250,10255-10259,30000-32767"

// Allocator is everything that the operator chose for fairlead allocator.
type Allocator struct {
	API
	Parser        model.AllocatorParserSettings
	IPAM          model.AllocatorSettings
	LeaseDuration time.Duration
	// SummaryMinNodes is the size of cluster from which the Nodes are summarized, or 0 for none.
	SummaryMinNodes int
	Metrics         netip.AddrPort // not valid when turned off
	Log             logging.Options
}

// NewAllocator registers the allocator's flags. Call Check after parsing them.
func NewAllocator(set *pflag.FlagSet) *Allocator {
	c := &Allocator{}
	set.SortFlags = false
	c.Register(set)
	parseClass := oneOf(model.PoolClass, model.NodeAddressClass, model.OtherClass)
	set.Var(one(&c.Parser.DefaultClass, "class", string(model.PoolClass), parseClass), "default-class",
		"the class of Services that name none: fairlead.io/bgp, fairlead.io/node-addresses or none")
	set.BoolVar(&c.IPAM.NodeAddresses, "node-addresses", false,
		"serve the class fairlead.io/node-addresses, which lets a Service take a port on every node")
	c.Parser.NodeSelector = labels.Everything()
	set.Var(one(&c.Parser.NodeSelector, "selector", "", parseSelector), "node-selector",
		"publish only the addresses of nodes with these labels")
	set.BoolVar(&c.Parser.IgnoreExcludeLabel, "ignore-exclude-lb", false,
		"publish even a node that has the label node.kubernetes.io/exclude-from-external-load-balancers")
	set.Var(listOr(&c.IPAM.RefusedPorts, "ports", refusedPorts, parsePortOrRange), "refused-ports",
		"the ports that no Service may take on the nodes' addresses")
	c.registerReserved(set)
	set.Var(one(&c.LeaseDuration, "duration", "15s", parseSeconds), "leader-elect-lease-duration",
		"the silence after which another replica leads")
	set.Var(one(&c.SummaryMinNodes, "count", "200", parseCount), "node-summary-min-nodes",
		"from this many Nodes, give the agents a summary of them, so that they need not watch them all; 0 for never")
	set.Var(one(&c.Metrics, "address", "", bindAddress(model.DefaultMetricsPort)), "metrics-bind-address",
		"where /metrics and /readyz are served (default nowhere)")
	registerLog(set, &c.Log)
	return c
}

func (c *Allocator) registerReserved(set *pflag.FlagSet) {
	reserve := func(name, kind string, use model.ReservedUse, parse func(string) (netip.Prefix, error), usage string) {
		reservation := func(text string) (model.Reservation, error) {
			prefix, err := parse(text)
			return model.Reservation{Prefix: prefix, Use: use, Origin: "the allocator's --" + name}, err
		}
		set.Var(list(&c.IPAM.Reserved, kind, reservation), name, usage)
	}
	reserve("cluster-cidr", "CIDRs", model.UsedByPods, parseCIDR,
		"pod ranges to keep out of the pools, besides those of the Nodes and the agents' DaemonSet")
	set.BoolVar(&c.IPAM.IgnoreFoundPodRanges, "ignore-found-pod-ranges", false,
		"take no pod range from the Nodes or the agents' DaemonSet, for a CNI that does not use those")
	reserve("service-cluster-ip-range", "CIDRs", model.UsedByServices, parseCIDR,
		"ClusterIP ranges to keep out of the pools, besides those of the ServiceCIDRs")
	reserve("peer-router-ips", "IPs", model.UsedByPeer, parseRouterPrefix,
		"routers to keep out of the pools, besides those of the BGPPeers and the agents' DaemonSet")
}

func parseRouterPrefix(text string) (netip.Prefix, error) {
	addr, err := model.ParseRouter(text)
	return netip.PrefixFrom(addr, addr.BitLen()), err
}

// Check checks the flags against each other.
func (c *Allocator) Check() error {
	switch {
	case c.Parser.DefaultClass == model.NodeAddressClass && !c.IPAM.NodeAddresses:
		return errors.New("--default-class names a class that is turned off; add --node-addresses")
	case c.LeaseDuration < 2*time.Second:
		return errors.New("--leader-elect-lease-duration is too short to renew in; give 2s or more")
	}
	return nil
}

func parseSelector(text string) (labels.Selector, error) {
	selector, err := labels.Parse(text)
	if err != nil {
		return nil, errors.New("give a label selector such as role=edge")
	}
	return selector, nil
}

func parsePortOrRange(text string) (model.PortRange, error) {
	if !strings.Contains(text, "-") {
		text += "-" + text
	}
	ports, err := parsePortRange(text)
	if err != nil {
		return ports, errors.New("give a port such as 22, or a range such as 2379-2381")
	}
	return ports, nil
}
