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
	Metrics       netip.AddrPort // not valid when turned off
	Log           logging.Options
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
	set.Var(one(&c.LeaseDuration, "duration", "15s", parseSeconds), "leader-elect-lease-duration",
		"the silence after which another replica leads")
	set.Var(one(&c.Metrics, "address", "", bindAddress(model.DefaultMetricsPort)), "metrics-bind-address",
		"where /metrics is served (default nowhere)")
	registerLog(set, &c.Log)
	return c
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
