package peering

import (
	"encoding/binary"
	"fmt"
	"hash/fnv"
	"net/netip"
	"slices"

	"github.com/fairlead-lb/fairlead/internal/model"
)

const giveSourceAddr = "add that address to an interface of the node, or set the annotation to one that the node has"

// nodeProblems returns the Node's own issues, and one for each source address that it does not have.
func nodeProblems(in Input) []model.Problem {
	issues := slices.Clone(in.Node.Issues)
	for _, addr := range in.Node.SourceAddrs {
		if !slices.Contains(in.Network.Addrs, addr) {
			issues = append(issues, model.Issuef(model.InvalidNode, "annotation fairlead.io/source-address: "+
				"no link has %s, so no router is dialled over %s; %s", addr, model.FamilyOf(addr), giveSourceAddr))
		}
	}
	return in.Node.Object().Problems(issues...)
}

// withheld says why a router must not be dialled, if the source that the operator named cannot be used.
// No other address may stand in for it, since that one's session may be another speaker's.
func (r *Resolver) withheld(spec *model.PeerSpec, router, source netip.Addr, in Input) string {
	last, known := peerFor(r.lastPeers, router)
	switch {
	case !takesNamedSource(spec, router):
		return ""
	case in.Node.SourceUnreadable:
		return "not dialled, as the Node's fairlead.io/source-address cannot be read; correct or remove it"
	case !slices.Contains(in.Node.SourceAddrs, source) || slices.Contains(in.Network.Addrs, source):
		return ""
	case known && last.Source == source && in.Network.RouteTo[router].Err != nil:
		return last.Withheld // a link that bounces takes its addresses with it
	}
	return fmt.Sprintf("not dialled, as no link has %s, the Node's fairlead.io/source-address; %s",
		source, giveSourceAddr)
}

// takesNamedSource is false for a router that can be reached from one address only, or from a VRF's.
func takesNamedSource(spec *model.PeerSpec, router netip.Addr) bool {
	return router.Zone() == "" && !router.IsLoopback() && spec.VRF == ""
}

// addresses returns where the session comes from, and the next hop in each family.
func (r *Resolver) addresses(spec *model.PeerSpec, router netip.Addr, in Input) (
	source netip.Addr, nextHops model.PerFamily[netip.Addr],
) {
	sessionsOwn := model.PerFamily[netip.Addr]{netip.IPv4Unspecified(), netip.IPv6Unspecified()}
	if spec.Interface != "" {
		return netip.Addr{}, sessionsOwn
	}
	route, _ := in.Network.Route(router, spec.VRF)
	family := model.FamilyOf(router)
	named := slices.IndexFunc(in.Node.SourceAddrs, func(addr netip.Addr) bool { return model.FamilyOf(addr) == family })
	last, known := peerFor(r.lastPeers, router)
	known = known && last.VRF == spec.VRF
	switch {
	case named >= 0 && takesNamedSource(spec, router):
		source = in.Node.SourceAddrs[named]
	case router.Zone() != "":
	case known && route.Err != nil:
		source = last.Source
	default:
		source = steadySource(route, in.FloatingVIPs)
	}
	if known && route.Err != nil {
		return source, last.NextHops
	}

	// The router can reach an address on its own link, and may reach one that the Node lists.
	listed := intersect(in.Node.Addrs, in.Network.Addrs)
	present := intersect(in.Node.SourceAddrs, in.Network.Addrs)
	steady := without(route.LinkAddrs, in.FloatingVIPs)
	bestFirst := slices.Concat(present, intersect(listed, steady), steady, route.LinkAddrs, listed)
	if spec.VRF != "" {
		bestFirst = slices.Concat(steady, route.LinkAddrs) // the Node's addresses are outside it
	}
	for _, addr := range slices.Backward(bestFirst) {
		nextHops[model.FamilyOf(addr)] = addr
	}
	// A speaker on this node passes our routes on, and no router would take a loopback address for their next hop.
	if !router.IsLoopback() || !nextHops[family].IsValid() {
		nextHops[family] = sessionsOwn[family]
	}
	return source, nextHops
}

// steadySource passes over a floating VIP, which in IPv6 the kernel prefers for being the newest address.
func steadySource(route model.RouteToRouter, floating []netip.Addr) netip.Addr {
	steady := without(route.LinkAddrs, floating)
	other := slices.IndexFunc(steady, netip.Addr.Is6)
	if route.Source.Is6() && slices.Contains(floating, route.Source) && other >= 0 {
		return steady[other]
	}
	return route.Source
}

// without returns those of addrs that are not in others, in their order.
func without(addrs, others []netip.Addr) []netip.Addr {
	return slices.DeleteFunc(slices.Clone(addrs), func(addr netip.Addr) bool { return slices.Contains(others, addr) })
}

// intersect returns those of addrs that are in others, in their order.
func intersect(addrs, others []netip.Addr) []netip.Addr {
	return slices.DeleteFunc(slices.Clone(addrs), func(addr netip.Addr) bool { return !slices.Contains(others, addr) })
}

// chooseRouterID returns the identifier given, or else the node's first IPv4
// address, or else a hash of its name. It never changes.
func (r *Resolver) chooseRouterID(node *model.Node) netip.Addr {
	if !r.routerID.IsValid() {
		// Not any link's address: every node may have the same one on a bridge.
		candidates := slices.Concat(node.SourceAddrs, node.Addrs, []netip.Addr{hashedRouterID(node.Name)})
		r.routerID = candidates[slices.IndexFunc(candidates, netip.Addr.Is4)]
	}
	return r.routerID
}

// hashedRouterID stays within 16.0.0.0/4, as some routers insist on what looks like a unicast address.
func hashedRouterID(nodeName string) netip.Addr {
	hash := fnv.New32a()
	_, _ = hash.Write([]byte(nodeName))
	var id [4]byte
	binary.BigEndian.PutUint32(id[:], hash.Sum32()>>4|1<<28)
	return netip.AddrFrom4(id)
}
