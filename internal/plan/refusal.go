package plan

import (
	"fmt"
	"net/netip"
	"slices"

	"github.com/fairlead-lb/fairlead/internal/model"
)

// addressRefusal says why no port of an address is served, or is nil.
func (h *host) addressRefusal(kind model.FrontendKind, addr netip.Addr) *model.Issue {
	refuse := func(why string) *model.Issue {
		return new(model.Issuef(model.AddressRefused, "%s %s %s", kind, addr, why))
	}
	isAPIServer := func(api netip.AddrPort) bool { return api.Addr() == addr }
	ranges := h.settings.ExternalIPRanges
	switch {
	case kind == model.ExternalIP && len(ranges) > 0 && !ranges.Contains(addr):
		return refuse("is outside --service-external-ip-range, so it is not served; use an address in that range")
	case kind != model.ClusterIP && addr == model.ProbeAddrs[model.FamilyOf(addr)]:
		return refuse("is one that Fairlead uses inside the node, so it is not served; use another address")
	case kind != model.ClusterIP && slices.Contains(h.linkClusterIPs, addr):
		return refuse("is a ClusterIP that a program on the node serves, so it is not served; use another address")
	case h.onLink(addr), kind != model.ClusterIP && h.nodeAddrs[addr] > 0:
		return nil // only its ports are taken
	case kind == model.ExternalIP && h.settings.PodRanges.Contains(addr):
		return refuse("lies in --cluster-cidr and would cut off a pod, so it is not served; use another address")
	case slices.Contains(h.routers, addr):
		return refuse("belongs to a BGP peer, so it is not served; use another address")
	case kind != model.ClusterIP && slices.ContainsFunc(h.apiServers(), isAPIServer):
		return refuse("belongs to the API server, so only a node that has it serves it; use another address")
	}
	return nil
}

// ClusterUseOf says what the cluster needs some address of a prefix for, if anything.
func (p *Planner) ClusterUseOf(prefix netip.Prefix) (use string, needed bool) {
	hasNode := slices.ContainsFunc(p.linkAddrs, func(addr netip.Addr) bool {
		return prefix.Contains(addr) && !p.isFloatingVIP(addr)
	})
	hasPods := slices.ContainsFunc(p.settings.PodRanges, prefix.Overlaps)
	for _, node := range p.nodes {
		hasNode = hasNode || slices.ContainsFunc(node.Addrs, prefix.Contains)
		hasPods = hasPods || slices.ContainsFunc(node.PodCIDRs, prefix.Overlaps)
	}
	switch {
	case hasNode:
		return "a node's address", true
	case hasPods:
		return "pods' addresses", true
	case slices.ContainsFunc(p.routers, prefix.Contains):
		return "a BGP peer's address", true
	case slices.ContainsFunc(p.apiServers(), func(api netip.AddrPort) bool { return prefix.Contains(api.Addr()) }):
		return "the API server's address", true
	}
	return "", false
}

func (h *host) apiServers() []netip.AddrPort { return slices.Concat(h.apiURL, h.apiEndpoints) }

// dropConflicting removes the claims that would take a port from the node, from
// the API server, or from a program such as keepalived.
func (h *host) dropConflicting(service *plannedService) {
	apiServers := h.apiServers()
	var kept []*claim
	for _, c := range service.claims {
		refusal := h.portRefusal(c, apiServers)
		switch {
		case refusal != "":
			service.noteRefused(c.Kind, c.Key.Addr())
			issue := model.Issuef(model.AddressRefused, "%s %s %s", c.Kind, c.Key, refusal)
			service.issues = append(service.issues, issue)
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

// portRefusal says why a claim may not have its port, or is empty.
func (h *host) portRefusal(c *claim, apiServers []netip.AddrPort) string {
	const remedy = "so it is not served; use another port or address"
	isTCP := c.Key.Protocol == model.TCP
	if isTCP && c.Binding != model.VIP && slices.Contains(apiServers, c.Key.AddrPort()) {
		return "is where the API server listens, " + remedy
	}
	// The API server has vetted the one kind's port, and the allocator the other's.
	if c.Kind.Allocated() || c.Kind == model.LoadBalancerIP && c.owner.UsesNodeAddrs {
		return ""
	}
	if isTCP {
		if prober := h.healthPortAt(c); prober != nil {
			return fmt.Sprintf("is the health check port of Service %s, %s", prober.Name, remedy)
		}
	}
	if !h.isNodeAddr(c.Key.Addr()) {
		return ""
	}
	if isTCP && slices.Contains(h.settings.AgentPorts, c.Key.Port()) {
		return "is where Fairlead listens on a node's address, " + remedy
	}
	inRange := func(ports model.PortRange) bool { return ports.Contains(c.Key.Port()) }
	if slices.ContainsFunc(h.settings.RefusedPorts, inRange) && !h.isSetAside(c) {
		return "is one of the --refused-ports of a node's address, " + remedy + ", or change that flag"
	}
	return ""
}

// healthPortAt returns the Service whose health check port a claim would take.
func (h *host) healthPortAt(c *claim) *model.Service {
	addr := c.Key.Addr()
	for service := range h.byHealthPort.Values(c.Key.Port()) {
		answersThere := h.isNodeAddr(addr) || slices.Contains(service.LoadBalancerIPs, addr)
		if answersThere && !service.HealthPortUnreserved {
			return service.Service
		}
	}
	return nil
}

func (h *host) isNodeAddr(addr netip.Addr) bool { return h.onLink(addr) || h.nodeAddrs[addr] > 0 }

// isSetAside reports whether a link has the address only for Services, as with keepalived: the node has no
// other use for it, and a controller or the operator, and not the Service's author alone, has chosen it.
func (h *host) isSetAside(c *claim) bool {
	addr := c.Key.Addr()
	chosen := c.Kind == model.LoadBalancerIP || h.settings.ExternalIPRanges.Contains(addr)
	return chosen && h.nodeAddrs[addr] == 0 && !slices.Contains(h.ownAddrs, addr)
}

// noteLinkClusterIPs follows a change to the Services or to the addresses.
func (p *Planner) noteLinkClusterIPs() {
	found := filter(p.linkAddrs, p.isClusterIP)
	p.markUsersDirty(inOneOf(p.linkClusterIPs, found)...)
	p.linkClusterIPs = found
}

func (p *Planner) isClusterIP(addr netip.Addr) bool {
	hasIt := func(service *plannedService) bool { return slices.Contains(service.ClusterIPs, addr) }
	return slices.ContainsFunc(p.byAddr.Get(addr), hasIt)
}
