package nodesummary

import (
	"net/netip"
	"slices"

	"github.com/fairlead-lb/fairlead/internal/model"
)

// entry is all that an agent needs of another node: the addresses that no VIP may take, and whether it advertises.
type entry struct {
	InternalIPs []netip.Addr   `json:"internalIPs,omitempty"`
	ExternalIPs []netip.Addr   `json:"externalIPs,omitempty"`
	PodCIDRs    []netip.Prefix `json:"podCIDRs,omitempty"`

	ShuttingDown       bool `json:"shuttingDown,omitempty"`
	Deleting           bool `json:"deleting,omitempty"`
	NetworkUnavailable bool `json:"networkUnavailable,omitempty"`
	ExcludedFromLB     bool `json:"excludedFromLB,omitempty"`
	Cordoned           bool `json:"cordoned,omitempty"`
	Drained            bool `json:"drained,omitempty"`
}

// Reduce returns what a summary says of a Node. An agent that watches the others itself keeps the same,
// so that nothing can come to depend on a field that only small clusters have.
func Reduce(node *model.Node) *model.Node { return entryOf(node).node(node.Name) }

func entryOf(node *model.Node) entry {
	return entry{
		InternalIPs:        node.Addrs[:node.InternalIPs],
		ExternalIPs:        node.Addrs[node.InternalIPs:],
		PodCIDRs:           node.PodCIDRs,
		ShuttingDown:       node.ShuttingDown,
		Deleting:           node.Deleting,
		NetworkUnavailable: node.NetworkUnavailable,
		ExcludedFromLB:     node.ExcludedFromLB,
		Cordoned:           node.Cordoned,
		Drained:            node.Drained,
	}
}

func (e entry) node(name string) *model.Node {
	return &model.Node{
		Name:               name,
		Addrs:              slices.Concat(e.InternalIPs, e.ExternalIPs),
		InternalIPs:        len(e.InternalIPs),
		PodCIDRs:           e.PodCIDRs,
		ShuttingDown:       e.ShuttingDown,
		Deleting:           e.Deleting,
		NetworkUnavailable: e.NetworkUnavailable,
		ExcludedFromLB:     e.ExcludedFromLB,
		Cordoned:           e.Cordoned,
		Drained:            e.Drained,
	}
}
