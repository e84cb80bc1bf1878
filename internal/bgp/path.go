package bgp

import (
	"cmp"
	"math"
	"net/netip"
	"slices"
	"time"

	api "github.com/osrg/gobgp/v3/api"
	"github.com/osrg/gobgp/v3/pkg/apiutil"
	packet "github.com/osrg/gobgp/v3/pkg/packet/bgp"

	"github.com/fairlead-lb/fairlead/internal/model"
)

// bytesPerWeight makes each endpoint 1 Mbit/s.
// FRR keeps the figure in 32 bits, which a gigabit each would soon overflow.
const bytesPerWeight = 125_000

func unicast(family model.Family) *api.Family {
	afi := model.PerFamily[api.Family_Afi]{api.Family_AFI_IP, api.Family_AFI_IP6}[family]
	return &api.Family{Afi: afi, Safi: api.Family_SAFI_UNICAST}
}

// announcement is a route as one peer gets it. Two that are equal need no UPDATE between them.
type announcement struct {
	nextHop netip.Addr
	model.Attributes
}

func (a announcement) equal(other announcement) bool {
	return a.nextHop == other.nextHop && a.Equal(other.Attributes)
}

// announcementFor adds the peer's own attributes to a route, and takes away those that mean nothing to it.
func announcementFor(p model.Peer, prefix netip.Prefix, offer model.Offer) announcement {
	a := announcement{nextHop: p.NextHops[model.FamilyOf(prefix.Addr())]}
	a.Attributes, _ = offer.AttributesFor(p.Audience, prefix) // the allocator reports the conflicts
	a.Communities = model.UniteCommunities(p.Communities, a.Communities)
	if !p.Weighted {
		a.Weight = 0
	}
	if p.IsIBGP() {
		a.Prepend = 0 // the router would take its own AS number for a loop
	} else {
		a.LocalPreference = model.Optional[uint32]{}
	}
	return a
}

// path returns the route to a prefix.
func (a announcement) path(to netip.Prefix, localASN uint32) (*api.Path, error) {
	attributes := append(a.optionalAttributes(localASN), packet.NewPathAttributeOrigin(packet.BGP_ORIGIN_ATTR_TYPE_IGP))
	prefix := nlri(to)
	if to.Addr().Is4() {
		attributes = append(attributes, packet.NewPathAttributeNextHop(a.nextHop.String()))
	} else {
		reach := packet.NewPathAttributeMpReachNLRI(a.nextHop.String(), []packet.AddrPrefixInterface{prefix})
		attributes = append(attributes, reach)
	}
	slices.SortFunc(attributes, func(a, b packet.PathAttributeInterface) int {
		return cmp.Compare(a.GetType(), b.GetType())
	})
	return apiutil.NewPath(prefix, false, attributes, time.Now())
}

// withdrawalPath names the route to a prefix. Attributes, or a prefix as protobuf, would only cost GoBGP time.
func withdrawalPath(to netip.Prefix) (*api.Path, error) {
	prefix, err := nlri(to).Serialize()
	if err != nil {
		return nil, err
	}
	return &api.Path{Family: unicast(model.FamilyOf(to.Addr())), NlriBinary: prefix, IsWithdraw: true}, nil
}

func nlri(prefix netip.Prefix) packet.AddrPrefixInterface {
	if prefix.Addr().Is4() {
		return packet.NewIPAddrPrefix(uint8(prefix.Bits()), prefix.Addr().String())
	}
	return packet.NewIPv6AddrPrefix(uint8(prefix.Bits()), prefix.Addr().String())
}

func (a announcement) optionalAttributes(localASN uint32) []packet.PathAttributeInterface {
	attributes := communityAttributes(a.Communities)
	if a.LocalPreference.Set {
		attributes = append(attributes, packet.NewPathAttributeLocalPref(a.LocalPreference.Value))
	}
	if a.MED.Set {
		attributes = append(attributes, packet.NewPathAttributeMultiExitDisc(a.MED.Value))
	}
	if a.Prepend > 0 {
		copies := slices.Repeat([]uint32{localASN}, int(a.Prepend))
		sequence := packet.NewAs4PathParam(packet.BGP_ASPATH_ATTR_TYPE_SEQ, copies)
		attributes = append(attributes, packet.NewPathAttributeAsPath([]packet.AsPathParamInterface{sequence}))
	}
	if a.Weight > 0 {
		if localASN > math.MaxUint16 {
			localASN = packet.AS_TRANS
		}
		bandwidth := packet.NewLinkBandwidthExtended(uint16(localASN), float32(a.Weight*bytesPerWeight))
		extended := packet.NewPathAttributeExtendedCommunities([]packet.ExtendedCommunityInterface{bandwidth})
		attributes = append(attributes, extended)
	}
	return attributes
}

func communityAttributes(all []model.Community) []packet.PathAttributeInterface {
	var standard []uint32
	var large []*packet.LargeCommunity
	for _, c := range all {
		if c.Large {
			large = append(large, packet.NewLargeCommunity(c.Parts[0], c.Parts[1], c.Parts[2]))
		} else {
			standard = append(standard, c.Parts[0]<<16|c.Parts[1])
		}
	}
	var attributes []packet.PathAttributeInterface
	if len(standard) > 0 {
		attributes = append(attributes, packet.NewPathAttributeCommunities(standard))
	}
	if len(large) > 0 {
		attributes = append(attributes, packet.NewPathAttributeLargeCommunities(large))
	}
	return attributes
}
