package plan

import (
	"net/netip"
	"slices"

	"github.com/fairlead-lb/fairlead/internal/model"
	"github.com/fairlead-lb/fairlead/internal/multimap"
)

// host is everything outside a Service that its plan depends on.
type host struct {
	settings          model.PlanSettings
	nodes             map[string]*model.Node
	missingSchedulers Set[model.Scheduler]
	retiring          map[model.NamespacedName]retiringFrontends
	foreign           Set[model.FrontendKey] // other programs' virtual servers
	byHealthPort      multimap.Map[uint16, *plannedService]

	// This node.
	zone           string
	linkAddrs      []netip.Addr
	primary        model.PerFamily[netip.Addr]
	nodePortAddrs  []netip.Addr
	floatingVIPs   []netip.Addr
	ownAddrs       []netip.Addr // the primary ones, and the sources of its BGP sessions
	linkClusterIPs []netip.Addr // as under a node-local DNS cache

	// Addresses that the cluster depends on. Making one local would cut this node off from it.
	nodeAddrs    map[netip.Addr]int // counts the Nodes that list it
	mainAddrs    map[netip.Addr]int // and those that have it as their first InternalIP in its family
	routers      []netip.Addr
	apiURL       []netip.AddrPort // where the agent connects
	apiEndpoints []netip.AddrPort // the endpoints of APIService
}

func (h *host) onLink(addr netip.Addr) bool { return slices.Contains(h.linkAddrs, addr) }

// behindNAT reports whether the Node lists an address that none of its links has.
// Something in front of it then maps that to the node's own.
func (h *host) behindNAT(addr netip.Addr) bool {
	node := h.nodes[h.settings.NodeName]
	return node != nil && slices.Contains(node.Addrs, addr) && !h.onLink(addr)
}

// derive works out what follows from this node's object and links.
func (h *host) derive() {
	// Addresses that the Node lists are preferred, but a kubelet may list only one family.
	lasting := filter(h.linkAddrs, func(addr netip.Addr) bool { return !h.isFloatingVIP(addr) })
	addrs := slices.Concat(lasting, h.floatingVIPs)
	var sources []netip.Addr
	if node := h.nodes[h.settings.NodeName]; node != nil {
		h.zone = node.Zone
		sources = node.SourceAddrs
		addrs = slices.Concat(filter(node.Addrs, h.onLink), addrs)
	}
	h.primary = firstOfEachFamily(addrs)
	h.ownAddrs = slices.Concat(h.primary[:], sources)
	h.nodePortAddrs = filter(h.linkAddrs, h.servesNodePorts)
}

func firstOfEachFamily(addrs []netip.Addr) model.PerFamily[netip.Addr] {
	var first model.PerFamily[netip.Addr]
	for _, addr := range slices.Backward(addrs) {
		first[model.FamilyOf(addr)] = addr
	}
	return first
}

func (h *host) servesNodePorts(addr netip.Addr) bool {
	family := model.FamilyOf(addr)
	ranges := h.settings.NodePortRanges.Of(family)
	if h.settings.NodePortPrimary {
		return addr == h.primary[family] || ranges.Contains(addr)
	}
	return len(ranges) == 0 || ranges.Contains(addr) // as in kube-proxy, each family has its own list
}

func (h *host) limitsNodePorts() bool {
	return h.settings.NodePortPrimary || len(h.settings.NodePortRanges) > 0
}

// endpointsOf returns every address and port in the slices.
func endpointsOf(all []*model.Slice) []netip.AddrPort {
	var found []netip.AddrPort
	for _, slice := range all {
		for _, e := range slice.Endpoints {
			for _, port := range slice.Ports {
				found = append(found, netip.AddrPortFrom(e.Addr, port.Port))
			}
		}
	}
	return found
}
