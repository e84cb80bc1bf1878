package plan

import (
	"net/netip"
	"slices"

	"github.com/fairlead-lb/fairlead/internal/model"
)

// host is everything outside a Service that its plan depends on.
type host struct {
	settings          model.PlanSettings
	nodes             map[string]*model.Node
	missingSchedulers Set[model.Scheduler]
	retiring          map[model.NamespacedName]retiringFrontends
	foreign           Set[model.FrontendKey] // other programs' virtual servers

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

// behindNAT reports whether the Node lists an address that none of its links has.
// Something in front of it then maps that to the node's own.
func (h *host) behindNAT(addr netip.Addr) bool {
	node := h.nodes[h.settings.NodeName]
	return node != nil && slices.Contains(node.Addrs, addr) && !h.onLink(addr)
}

// derive works out what follows from this node's object and links.
func (h *host) derive() {
	// Addresses that the Node lists are preferred, but a kubelet may list only one family.
	addrs := h.linkAddrs
	if node := h.nodes[h.settings.NodeName]; node != nil {
		h.zone = node.Zone
		addrs = slices.Concat(filter(node.Addrs, h.onLink), addrs)
	}
	h.primary = model.PerFamily[netip.Addr]{}
	for _, addr := range slices.Backward(addrs) {
		h.primary[model.FamilyOf(addr)] = addr
	}
	h.nodePortAddrs = filter(h.linkAddrs, func(addr netip.Addr) bool {
		return !h.limitsNodePorts() ||
			h.settings.NodePortRanges.Contains(addr) ||
			h.settings.NodePortPrimary && addr == h.primary[model.FamilyOf(addr)]
	})
}

func (h *host) limitsNodePorts() bool {
	return h.settings.NodePortPrimary || len(h.settings.NodePortRanges) > 0
}

// servesAt decides whether this node serves a Service at addr. An issue comes
// with the answer when the Service's owner has something to put right.
func (h *host) servesAt(kind model.FrontendKind, addr netip.Addr) (bool, *model.Issue) {
	refuse := func(why string) (bool, *model.Issue) {
		return false, new(model.Issuef(model.AddressRefused, "%s %s %s", kind, addr, why))
	}
	isAPIServer := func(api netip.AddrPort) bool { return api.Addr() == addr }
	ranges := h.settings.ExternalIPRanges
	switch {
	case kind == model.ExternalIP && len(ranges) > 0 && !ranges.Contains(addr):
		return refuse("is outside --service-external-ip-range, so it is not served; use an address in that range")
	case h.onLink(addr):
		// On a link, a ClusterIP belongs to a node-local DNS cache.
		return kind != model.ClusterIP, nil
	case h.nodeAddrs[addr] > 0:
		return false, nil // that node serves it
	case kind == model.ExternalIP && h.settings.PodRanges.Contains(addr):
		return refuse("lies in --cluster-cidr and would cut off a pod, so it is not served; use another address")
	case slices.Contains(h.routers, addr):
		return refuse("belongs to a BGP peer, so it is not served; use another address")
	case kind != model.ClusterIP && slices.ContainsFunc(h.apiServers(), isAPIServer):
		return refuse("belongs to the API server, so only a node that has it serves it; use another address")
	}
	return true, nil
}

func (h *host) apiServers() []netip.AddrPort { return slices.Concat(h.apiURL, h.apiEndpoints) }

// dropConflicting removes the claims that would take a port from the API server,
// on a control plane node, or from a program such as keepalived.
func (h *host) dropConflicting(service *plannedService) {
	apiServers := h.apiServers()
	var kept []*claim
	for _, c := range service.claims {
		switch {
		case !c.Virtual && c.Key.Protocol == model.TCP && slices.Contains(apiServers, c.Key.AddrPort):
			service.noteRefused(c.Kind, c.Key.Addr())
			service.issues = append(service.issues, model.Issuef(model.AddressRefused,
				"%s %s is where the API server listens, so it is not served; use another port or address",
				c.Kind, c.Key))
		case h.foreign.Has(c.Key) && !c.Kind.Allocated():
			service.blocked = append(service.blocked, c)
			service.issues = append(service.issues, model.Issuef(model.PortConflict,
				"%s %s is not served by node %s, where another program has that virtual server; "+
					"remove it there, or use another port or address", c.Kind, c.Key, h.settings.NodeName))
		default:
			kept = append(kept, c)
		}
	}
	service.claims = kept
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
