package config

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"os"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/fairlead-lb/fairlead/internal/model"
)

// Config checks the flags against each other, and returns what they add up to.
func (f *Flags) Config() (*Config, error) {
	if err := f.readFile(); err != nil {
		return nil, err
	}
	c := f.config
	steps := []func(*Config) error{
		f.nodeName, f.apiServer, f.speakerOnly, f.listeners, reserveAgentPorts, f.pods, f.nodePorts,
		f.peers.check, f.peers.specs, f.handBack, checkTimeouts,
	}
	for _, step := range steps {
		if err := step(&c); err != nil {
			return nil, err
		}
	}
	return &c, nil
}

func (f *Flags) nodeName(c *Config) error {
	hostname, _ := os.Hostname()
	name := cmp.Or(strings.TrimSpace(f.hostname), strings.TrimSpace(os.Getenv("NODE_NAME")), hostname)
	// The kubelet registers its name in lower case.
	c.Plan.NodeName = strings.ToLower(name)
	c.Parser.NodeName = c.Plan.NodeName
	c.Pod = model.NamespacedName{Namespace: Namespace(), Name: os.Getenv("POD_NAME")}
	c.BGP.Namespace = c.Pod.Namespace
	if len(validation.IsDNS1123Subdomain(c.Plan.NodeName)) > 0 {
		return fmt.Errorf("%q cannot be the name of a Node; "+
			"set --hostname-override to the name that kubectl get nodes shows", name)
	}
	return nil
}

func (f *Flags) pods(c *Config) error {
	c.Plan.PodRanges = f.clusterCIDRs.Merged()
	switch f.detect {
	case clusterCIDR:
		c.Rules.PodCIDRs = c.Plan.PodRanges
	case nodeCIDR:
		c.PodsFromNode = true
	case bridgeInterface:
		if f.podBridge == "" {
			return errors.New("--detect-local-mode=BridgeInterface needs the bridge's name; set --pod-bridge-interface")
		}
		c.Rules.PodLink = f.podBridge
	case interfaceNamePrefix:
		if f.podPrefix == "" || len(f.podPrefix) > 14 {
			return errors.New("--detect-local-mode=InterfaceNamePrefix needs a prefix of 1 to 14 characters; " +
				"set --pod-interface-name-prefix")
		}
		c.Rules.PodLink = f.podPrefix + "*"
	}
	return nil
}

func (f *Flags) nodePorts(c *Config) error {
	for _, prefix := range f.nodePortAddrs {
		if prefix.IsValid() {
			c.Plan.NodePortRanges = append(c.Plan.NodePortRanges, prefix)
		} else {
			c.Plan.NodePortPrimary = true
		}
	}
	const minSourcePorts = 1024
	ports := c.Rules.NodePorts
	if ports.First < 1024+minSourcePorts && ports.Last > math.MaxUint16-minSourcePorts {
		return fmt.Errorf("--service-node-port-range %s leaves fewer than %d source ports for masquerading; "+
			"narrow it to the ports that are in use", ports, minSourcePorts)
	}
	c.Parser.NodePorts = ports
	return nil
}

func checkTimeouts(c *Config) error {
	if c.StuckAfter < 3*time.Second {
		return errors.New("--stuck-after is shorter than the loop may idle; give 3s or more")
	}
	if c.MaxStaleView != 0 && c.MaxStaleView < 5*time.Second {
		return errors.New("--max-stale-view is shorter than a routine reconnection; give 5s or more, or 0 for no limit")
	}
	// A masqueraded connection needs both entries, and ends with the first to go.
	if established := c.Conntrack.TCPEstablished; established != 0 && established < c.Timeouts.TCP {
		return fmt.Errorf("--conntrack-tcp-timeout-established (%s) is shorter than --ipvs-tcp-timeout (%s); "+
			"raise it, or lower the other", established, c.Timeouts.TCP)
	}
	return nil
}

// Namespace returns the namespace that Fairlead is installed in.
func Namespace() string { return cmp.Or(os.Getenv("POD_NAMESPACE"), "fairlead-system") }
