package plan

import (
	"net/netip"
	"slices"

	"github.com/fairlead-lb/fairlead/internal/model"
)

// host is everything outside a Service that its plan depends on.
type host struct {
	opts              model.PlanSettings
	nodes             map[string]*model.Node
	missingSchedulers map[model.Scheduler]bool
	retiring          map[model.NamespacedName]retiringFrontends
	foreign           set[model.FrontendKey] // other programs' virtual servers

	// This node.
	zone          string
	linkAddrs     []netip.Addr
	primary       model.PerFamily[netip.Addr]
	nodePortAddrs []netip.Addr

	// Addresses that the cluster depends on. Making one local would cut this node off from it.
	nodeAddrs    map[netip.Addr]int // counts the Nodes that list it
	routers      []netip.Addr
	apiURL       []netip.AddrPort // where the agent connects
	apiEndpoints []netip.AddrPort // the endpoints of APIService
}

func (h *host) onLink(addr netip.Addr) bool { return slices.Contains(h.linkAddrs, addr) }

// behindNAT reports whether the Node lists an address that none of its links has. Something in front of it then maps that to the node's own.
func (h *host) behindNAT(addr netip.Addr) bool {
	node := h.nodes[h.opts.NodeName]
	return node != nil && slices.Contains(node.Addrs, addr) && !h.onLink(addr)
}

// derive works out what follows from this node's object and links.
func (h *host) derive() {
	// Addresses that the Node lists are preferred, but a kubelet may list only one family.
	addrs := h.linkAddrs
	if node := h.nodes[h.opts.NodeName]; node != nil {
		h.zone = node.Zone
		addrs = slices.Concat(filter(node.Addrs, h.onLink), addrs)
	}
	h.primary = model.PerFamily[netip.Addr]{}
	for _, addr := range slices.Backward(addrs) {
		h.primary[model.FamilyOf(addr)] = addr
	}
	h.nodePortAddrs = filter(h.linkAddrs, func(addr netip.Addr) bool {
		return !h.limitsNodePorts() || h.opts.NodePortRanges.Contains(addr) ||
			h.opts.NodePortPrimary && addr == h.primary[model.FamilyOf(addr)]
	})
}

func (h *host) limitsNodePorts() bool {
	return h.opts.NodePortPrimary || len(h.opts.NodePortRanges) > 0
}

// servesAt decides whether this node serves a Service at addr. A fault comes with
// the answer when the Service's owner has something to put right.
func (h *host) servesAt(kind model.FrontendKind, addr netip.Addr) (bool, *model.Issue) {
	refuse := func(format string) (bool, *model.Issue) {
		return false, new(model.Issuef(model.AddressRefused, "%s %s "+format, kind, addr))
	}
	ranges := h.opts.ExternalIPRanges
	switch {
	case kind == model.ExternalIP && len(ranges) > 0 && !ranges.Contains(addr):
		return refuse("is outside --service-external-ip-range, so it is not served; use an address in that range")
	case h.onLink(addr):
		// On a link, a ClusterIP belongs to a node-local DNS cache.
		return kind != model.ClusterIP, nil
	case h.nodeAddrs[addr] > 0:
		return false, nil // that node serves it
	case kind == model.ExternalIP && h.opts.PodRanges.Contains(addr):
		return refuse("lies in --cluster-cidr and would cut off a pod, so it is not served; use another address")
	case slices.Contains(h.routers, addr):
		return refuse("belongs to a BGP peer, so it is not served; use another address")
	case kind != model.ClusterIP && slices.ContainsFunc(h.apiServers(), func(api netip.AddrPort) bool { return api.Addr() == addr }):
		return refuse("belongs to the API server, so only a node that has it serves it; use another address")
	}
	return true, nil
}

func (h *host) apiServers() []netip.AddrPort { return slices.Concat(h.apiURL, h.apiEndpoints) }

// dropConflicting removes the frontends that would take a port from the API server, on a
// control plane node, or from a program such as keepalived.
func (h *host) dropConflicting(sp *plannedService) {
	sp.frontends = slices.DeleteFunc(sp.frontends, func(f *model.Frontend) bool {
		switch _, foreign := h.foreign[f.Key]; {
		case !f.Virtual && f.Key.Protocol == model.TCP && slices.Contains(h.apiServers(), f.Key.AddrPort):
			sp.issues = append(sp.issues, model.Issuef(model.AddressRefused,
				"%s %s is where the API server listens, so it is not served; use another port or address", f.Kind, f.Key))
		case foreign && !f.Kind.Allocated():
			sp.blocked = append(sp.blocked, f)
			sp.issues = append(sp.issues, model.Issuef(model.PortConflict,
				"%s %s is not served by node %s, where another program has that virtual server; "+
					"remove it there, or use another port or address", f.Kind, f.Key, h.opts.NodeName))
		default:
			return false
		}
		return true
	})
}

// withheld says why the node advertises nothing, if that is so.
func (h *host) withheld(node *model.Node) (model.RouteReason, bool) {
	switch {
	case node == nil || node.Deleting:
		return model.NodeDeleting, true
	case h.drained(node):
		return model.NodeDrained, true
	case node.NetworkUnavailable:
		return model.NodeNetworkUnavailable, true
	case node.ExcludedFromLB && !h.opts.IgnoreExcludeLabel:
		return model.NodeExcluded, true
	}
	return 0, false
}

func (h *host) drained(node *model.Node) bool {
	return node != nil && (node.Drained || node.Cordoned && h.opts.DrainOnCordon)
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
