package lab

import (
	"fmt"
	"net/netip"
	"sync"
)

const podBridge = "cni0"

var bridgeNetfilterSysctls = sysctls{
	"net.bridge.bridge-nf-call-iptables":  "1",
	"net.bridge.bridge-nf-call-ip6tables": "1",
}

// Node is a host that has a Node object, and runs pods and an agent.
type Node struct {
	*Host
	Zone string
	// Bridged tells whether pods are ports of the bridge cni0, or each have a routed link.
	Bridged bool

	podSubnet  subnet
	podNumbers pool

	mu          sync.Mutex
	initialized bool
	agents      []*Agent
}

type nodeSpec struct {
	number  uint8
	zone    string
	bridged bool
}

func newNode(spec nodeSpec, rack subnet) (*Node, error) {
	settings := []sysctls{forwardingSysctls}
	if spec.bridged {
		settings = append(settings, bridgeNetfilterSysctls)
	}
	host, err := newHost(fmt.Sprintf("node%d", spec.number), rack.host(10+spec.number), settings...)
	if err != nil {
		return nil, err
	}
	pods := newSubnet(fmt.Sprintf("10.244.%d.0/24", spec.number), fmt.Sprintf("fd00:244:%d::/64", spec.number))
	node := &Node{Host: host, Zone: spec.zone, Bridged: spec.bridged, podSubnet: pods}
	if spec.bridged {
		return node, node.addBridge(podBridge, pods)
	}
	// Or packets for a removed pod would bounce between the node and the router.
	return node, node.blackhole(pods.v4, pods.v6)
}

// PodCIDR returns the range of the node's pods.
func (n *Node) PodCIDR(family Family) netip.Prefix { return n.podSubnet.prefix(family) }
