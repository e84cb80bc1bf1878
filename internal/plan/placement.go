package plan

import (
	"net/netip"
	"slices"

	"github.com/fairlead-lb/fairlead/internal/model"
)

// placement is an address at which this node serves.
type placement struct {
	addr     netip.Addr
	binding  model.Binding
	retiring bool
}

// placements holds a Service's addresses of one family, by kind.
type placements model.PerKind[[]placement]

// place decides at which of the Service's addresses this node serves, in the family of one ClusterIP.
func (h *host) place(service *plannedService, clusterIP netip.Addr) placements {
	family := model.FamilyOf(clusterIP)
	var at placements
	for _, addr := range addrsOf(family, h.nodePortAddrs) {
		at[model.NodePort] = append(at[model.NodePort], placement{addr: addr, binding: model.OnLink})
	}
	for _, kind := range model.RoutedKinds {
		for _, addr := range addrsOf(family, service.AddrsOf(kind)) {
			if issue := h.addressRefusal(kind, addr); issue != nil {
				service.issues = append(service.issues, *issue)
				service.noteRefused(kind, addr)
				continue
			}
			for _, place := range h.placementsOf(service.Service, kind, addr) {
				if place.binding != model.OnLink || !slices.Contains(at[kind], place) {
					at[kind] = append(at[kind], place)
				}
			}
		}
	}

	// Intercepted packets are routed by way of the ClusterIP, which must therefore be local.
	if len(at[model.ClusterIP]) == 0 && !h.onLink(clusterIP) {
		for kind := range at {
			at[kind] = filter(at[kind], func(place placement) bool { return place.binding != model.Intercepted })
		}
	}
	return at
}

// placementsOf returns where this node serves one of a Service's addresses.
func (h *host) placementsOf(service *model.Service, kind model.FrontendKind, addr netip.Addr) []placement {
	var at []placement
	primary := h.primary[model.FamilyOf(addr)]
	if kind == model.LoadBalancerIP && h.behindNAT(addr) && primary.IsValid() {
		at = append(at, placement{addr: primary, binding: model.OnLink})
	}
	if binding, served := h.bindingOf(service, kind, addr); served {
		at = append(at, placement{addr: addr, binding: binding})
	}
	return at
}

// bindingOf decides how this node takes the packets for one of a Service's addresses, if it does.
func (h *host) bindingOf(service *model.Service, kind model.FrontendKind, addr netip.Addr) (model.Binding, bool) {
	switch {
	case h.onLink(addr):
		// On a link, a ClusterIP belongs to a node-local DNS cache.
		return model.OnLink, kind != model.ClusterIP
	case h.takesWhole(service, kind, addr):
		return model.VIP, true
	case kind == model.LoadBalancerIP && service.UsesNodeAddrs:
		return 0, false // the node that has it serves it
	case h.mainAddrs[addr] > 0 && !h.behindNAT(addr):
		// The same, so that a Service which lists every node does not cost each node as much as all.
		return 0, false
	}
	return model.Intercepted, true
}

// takesWhole reports whether an address is the Service's alone, so that a node without it on a link makes it a VIP.
// Anybody can write an external IP, and some other host may have it, unless it is the nodes that announce it.
func (h *host) takesWhole(service *model.Service, kind model.FrontendKind, addr netip.Addr) bool {
	switch {
	case kind == model.ClusterIP:
		return true // whatever a Node says of itself
	case h.nodeAddrs[addr] > 0:
		return false
	case kind == model.LoadBalancerIP:
		return !service.UsesNodeAddrs
	}
	return h.settings.Advertises(service, kind) && service.AdvertiseRequests[kind] != model.AdvertiseDeclined
}
