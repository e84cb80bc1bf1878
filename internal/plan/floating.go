package plan

import (
	"maps"
	"net/netip"
	"slices"

	"github.com/fairlead-lb/fairlead/internal/model"
)

// A floating VIP is on one of this node's links, put there by a program such as keepalived, while the
// other nodes have it as a VIP. They keep whatever is sent to it, so it must never be a source.

// noteFloatingVIPs follows a change to the Services or to the addresses.
func (p *Planner) noteFloatingVIPs() {
	floating := filter(p.linkAddrs, p.isVIPElsewhere)
	if !slices.Equal(floating, p.floatingVIPs) {
		p.floatingVIPs = floating
		p.delta.ClusterAddrs = true
		p.rederive()
	}
}

func (p *Planner) isVIPElsewhere(addr netip.Addr) bool {
	for service := range p.byAddr.Values(addr) {
		for _, kind := range model.RoutedKinds {
			if p.takesWhole(service.Service, kind, addr) && slices.Contains(service.AddrsOf(kind), addr) {
				return true
			}
		}
	}
	return false
}

// FloatingVIPs returns those that this node has.
func (p *Planner) FloatingVIPs() []netip.Addr { return p.floatingVIPs }

func (h *host) isFloatingVIP(addr netip.Addr) bool { return slices.Contains(h.floatingVIPs, addr) }

// IPv6Source returns what keeps masquerading from picking a floating VIP, given each link's addresses.
// IPv4 needs nothing: there the kernel picks a link's oldest address, and in IPv6 the newest.
func (p *Planner) IPv6Source(addrsByLink map[int][]netip.Addr) model.FixedSource {
	primary := p.primary[model.IPv6]
	if len(addrsOf(model.IPv6, p.floatingVIPs)) == 0 || p.isFloatingVIP(primary) {
		return model.FixedSource{}
	}
	source := model.FixedSource{Addr: primary}
	for _, link := range slices.Sorted(maps.Keys(addrsByLink)) {
		addrs := addrsOf(model.IPv6, addrsByLink[link])
		if len(addrs) > 0 && !slices.ContainsFunc(addrs, p.isFloatingVIP) {
			source.ExceptLinks = append(source.ExceptLinks, link)
		}
	}
	return source
}
