package model

import (
	"net/netip"
	"slices"
)

// MaxAdvertisedCommunities is the limit for all the Advertisements of one route together. With a peer's and
// a Service's that makes 256, which as large communities take 3,072 of an UPDATE's 4,096 bytes.
const MaxAdvertisedCommunities = 128

// HostPrefix returns the prefix that holds only addr.
func HostPrefix(addr netip.Addr) netip.Prefix { return netip.PrefixFrom(addr, addr.BitLen()) }

// Offer is the route to one prefix, before each peer is given its own version.
type Offer struct {
	// Attributes are the Service's, and the node's rank and weight. An aggregate has none.
	Attributes
	// Advertisements say which peers get it, and add to it. They are valid, for BGP, and sorted by age.
	// With none, every peer gets it whose prefixes allow that.
	Advertisements []*Advertisement
	// OnHost keeps it from the peers in VRFs. A backend in the node's own network takes no connection from one.
	OnHost bool
}

// Equal reports whether both are surely the same to every peer.
func (o Offer) Equal(other Offer) bool {
	return o.Attributes.Equal(other.Attributes) && slices.Equal(o.Advertisements, other.Advertisements) &&
		o.OnHost == other.OnHost
}

// Reaches reports whether a peer is meant to get the route.
func (o Offer) Reaches(peer Audience, prefix netip.Prefix) bool {
	if len(o.Advertisements) == 0 {
		return peer.admits(prefix)
	}
	return slices.ContainsFunc(o.Advertisements, func(a *Advertisement) bool { return a.BGP.reaches(peer, prefix) })
}

// Audience is what of a peer decides which routes it gets.
type Audience struct {
	PeerName string   // of its BGPPeer; empty for a peer from the flags
	Prefixes Prefixes // with none, all
}

func (a Audience) admits(prefix netip.Prefix) bool {
	covers := func(p netip.Prefix) bool { return p.Bits() <= prefix.Bits() && p.Contains(prefix.Addr()) }
	return len(a.Prefixes) == 0 || slices.ContainsFunc(a.Prefixes, covers)
}

// reaches passes over the prefixes of a peer that is named, so that a pool can grow with no edit to its peers.
func (b *BGPAdvertisement) reaches(peer Audience, prefix netip.Prefix) bool {
	if len(b.Peers) == 0 {
		return peer.admits(prefix)
	}
	return peer.PeerName != "" && slices.Contains(b.Peers, peer.PeerName)
}

// Conflict is an Advertisement that does not have its way on a route, since an older one has.
type Conflict struct {
	Winner, Loser *Advertisement
	// Whole says that the loser's communities do not fit, so none of it applies. Otherwise its local preference loses.
	Whole bool
}

// AttributesFor adds up what the Advertisements that reach a peer say. Their local preference wins over a Service's.
func (o Offer) AttributesFor(peer Audience, prefix netip.Prefix) (Attributes, []Conflict) {
	var (
		communities       []Community
		conflicts         []Conflict
		oldest, preferred *Advertisement
	)
	for _, a := range o.Advertisements {
		if !a.BGP.reaches(peer, prefix) {
			continue
		}
		if oldest == nil {
			oldest = a
		}
		united := UniteCommunities(communities, a.BGP.Communities)
		if len(united) > MaxAdvertisedCommunities {
			conflicts = append(conflicts, Conflict{Winner: oldest, Loser: a, Whole: true})
			continue
		}
		communities = united
		switch {
		case !a.BGP.LocalPreference.Set:
		case preferred == nil:
			preferred = a
		case a.BGP.LocalPreference != preferred.BGP.LocalPreference:
			conflicts = append(conflicts, Conflict{Winner: preferred, Loser: a})
		}
	}
	attributes := o.Attributes
	attributes.Communities = UniteCommunities(communities, o.Communities)
	if preferred != nil {
		attributes.LocalPreference = preferred.BGP.LocalPreference
	}
	return attributes, conflicts
}

// UniteCommunities returns the first list, and then what the second adds. It changes neither, and may return either.
func UniteCommunities(first, second []Community) []Community {
	if len(first) == 0 {
		return second
	}
	united := slices.Clip(first)
	for _, community := range second {
		if !slices.Contains(united, community) {
			united = append(united, community)
		}
	}
	return united
}
