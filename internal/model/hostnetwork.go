package model

import (
	"maps"
	"net/netip"
	"slices"
)

// RouterLocator says where to look for routers whose addresses are not given. Link or Gateway is set.
type RouterLocator struct {
	Link    string           // the one router on this link
	Gateway Optional[Family] // the next hops of this family's default route
	VRF     string           // whose default route that is, if any's
}

// RouterInVRF is a router that is reached through a VRF.
type RouterInVRF struct {
	Addr netip.Addr
	VRF  string
}

// NetworkQuery is what the BGP peers need to know of the host. It is never modified once made.
type NetworkQuery struct {
	// Locators asks for routers, and for the route to each one that is found.
	Locators []RouterLocator
	// Routers asks for the routes to these.
	Routers       []netip.Addr
	RoutersInVRFs []RouterInVRF
}

// Equal reports whether both ask the same, in the same order.
func (q NetworkQuery) Equal(other NetworkQuery) bool {
	return slices.Equal(q.Locators, other.Locators) && slices.Equal(q.Routers, other.Routers) &&
		slices.Equal(q.RoutersInVRFs, other.RoutersInVRFs)
}

// IsEmpty reports whether nothing is asked.
func (q NetworkQuery) IsEmpty() bool { return len(q.Locators)+len(q.Routers)+len(q.RoutersInVRFs) == 0 }

// HostNetwork is the host's addresses, and the answers to a [NetworkQuery]. It is never modified once made.
type HostNetwork struct {
	// Addrs are those at which other hosts can reach this one, in the order of their links.
	Addrs []netip.Addr
	// AddrsByLink has the lasting ones among them, by the index of their link.
	AddrsByLink map[int][]netip.Addr
	Located     map[RouterLocator]LocatedRouters
	RouteTo     map[netip.Addr]RouteToRouter
	RouteInVRF  map[RouterInVRF]RouteToRouter
}

// Route returns the route to a router, in a VRF or outside all, and whether that has been looked up.
func (n HostNetwork) Route(router netip.Addr, vrf string) (route RouteToRouter, answered bool) {
	if vrf == "" {
		route, answered = n.RouteTo[router]
	} else {
		route, answered = n.RouteInVRF[RouterInVRF{router, vrf}]
	}
	return route, answered
}

// LocatedRouters is what a [RouterLocator] finds: at least one router, or why there is none.
type LocatedRouters struct {
	Addrs []netip.Addr // a link-local one has its link as the zone
	Err   error
}

// RouteToRouter is how the kernel reaches a router, or why it does not.
type RouteToRouter struct {
	Source    netip.Addr
	LinkAddrs []netip.Addr // the lasting addresses of the outgoing link
	Err       error
}

// Equal reports whether both say the same. Errors are compared by their text.
func (n HostNetwork) Equal(other HostNetwork) bool {
	return slices.Equal(n.Addrs, other.Addrs) &&
		maps.EqualFunc(n.AddrsByLink, other.AddrsByLink, slices.Equal) &&
		maps.EqualFunc(n.Located, other.Located, LocatedRouters.equal) &&
		maps.EqualFunc(n.RouteTo, other.RouteTo, RouteToRouter.equal) &&
		maps.EqualFunc(n.RouteInVRF, other.RouteInVRF, RouteToRouter.equal)
}

func (l LocatedRouters) equal(other LocatedRouters) bool {
	return slices.Equal(l.Addrs, other.Addrs) && sameErrorText(l.Err, other.Err)
}

func (r RouteToRouter) equal(other RouteToRouter) bool {
	return r.Source == other.Source && slices.Equal(r.LinkAddrs, other.LinkAddrs) && sameErrorText(r.Err, other.Err)
}

func sameErrorText(a, b error) bool {
	if a == nil || b == nil {
		return a == nil && b == nil
	}
	return a.Error() == b.Error()
}
