package peering

import (
	"encoding/binary"
	"hash/fnv"
	"net/netip"
	"slices"

	"github.com/fairlead-lb/fairlead/internal/model"
)

// checkSources returns the Node without the source addresses that it does not have.
func checkSources(in Input) (*model.Node, []model.Problem) {
	node := *in.Node
	node.SourceAddrs = intersect(in.Node.SourceAddrs, in.Network.Addrs)
	issues := slices.Clone(node.Issues)
	for _, addr := range in.Node.SourceAddrs {
		if !slices.Contains(node.SourceAddrs, addr) {
			issues = append(issues, model.Issuef(model.InvalidNode,
				"annotation fairlead.io/source-address: %s is ignored, as no link has it; add it to one", addr))
		}
	}
	return &node, node.Object().Problems(issues...)
}

// addresses returns where the session comes from, and the next hop in each family.
func (r *Resolver) addresses(spec *model.PeerSpec, router netip.Addr, in Input) (
	source netip.Addr, nextHops model.PerFamily[netip.Addr],
) {
	sessionsOwn := model.PerFamily[netip.Addr]{netip.IPv4Unspecified(), netip.IPv6Unspecified()}
	if spec.Interface != "" {
		return netip.Addr{}, sessionsOwn
	}
	route := in.Network.RouteTo[router]
	if last, known := peerFor(r.lastPeers, router); known && route.Err != nil {
		return last.Source, last.NextHops
	}

	// The router can reach an address on its own link, and may reach one that the Node lists.
	listed := intersect(in.Node.Addrs, in.Network.Addrs)
	bestFirst := slices.Concat(in.Node.SourceAddrs, intersect(listed, route.LinkAddrs), route.LinkAddrs, listed)
	for _, addr := range slices.Backward(bestFirst) {
		nextHops[model.FamilyOf(addr)] = addr
	}

	family := model.FamilyOf(router)
	switch {
	case router.Zone() != "":
		source = netip.Addr{}
	case slices.Contains(in.Node.SourceAddrs, nextHops[family]):
		source = nextHops[family]
	default:
		source = route.Source
	}
	nextHops[family] = sessionsOwn[family]
	return source, nextHops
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
