package bgp

import (
	"encoding/binary"
	"net"
	"net/netip"
	"slices"

	packet "github.com/osrg/gobgp/v3/pkg/packet/bgp"

	"github.com/fairlead-lb/fairlead/internal/model"
)

// The UPDATEs that are read here are GoBGP's, never a router's. See RFC 4271, section 4.3, and RFC 4760.

const (
	afiAndSAFISize = 3
	// maxPrefixesPerWithdrawal is as many IPv6 host routes as fit a message, with room to spare.
	maxPrefixesPerWithdrawal = 200
)

// endOfRIB reports whether an UPDATE is that marker, and for which family.
func endOfRIB(update message) (model.Family, bool) {
	const emptyUpdateSize = 4
	if len(update.body()) == emptyUpdateSize {
		return model.IPv4, true
	}
	return model.IPv6, len(pathAttribute(update, packet.BGP_ATTR_TYPE_MP_UNREACH_NLRI)) == afiAndSAFISize
}

func hasIPv4RoutesByIPv6(update message) bool {
	reach := pathAttribute(update, packet.BGP_ATTR_TYPE_MP_REACH_NLRI)
	return len(reach) > afiAndSAFISize && binary.BigEndian.Uint16(reach) == packet.AFI_IP &&
		reach[afiAndSAFISize] >= net.IPv6len
}

// pathAttribute returns the value of one of an UPDATE's attributes, or nil.
func pathAttribute(update message, wanted packet.BGPAttrType) []byte {
	_, afterWithdrawals, _ := cutValue(update.body(), 2)
	attributes, _, _ := cutValue(afterWithdrawals, 2)
	for len(attributes) > 2 {
		flags := packet.BGPAttrFlag(attributes[0])
		kind := packet.BGPAttrType(attributes[1])
		lengthSize := 1
		if flags&packet.BGP_ATTR_FLAG_EXTENDED_LENGTH != 0 {
			lengthSize = 2
		}
		value, rest, _ := cutValue(attributes[2:], lengthSize)
		if kind == wanted {
			return value
		}
		attributes = rest
	}
	return nil
}

func advertisedBy(update message) []netip.Prefix {
	const reservedSize = 1
	_, afterWithdrawals, _ := cutValue(update.body(), 2)
	_, encoded, _ := cutValue(afterWithdrawals, 2)
	prefixes := appendDecoded(nil, model.IPv4, encoded)

	family, reach, ok := cutFamily(pathAttribute(update, packet.BGP_ATTR_TYPE_MP_REACH_NLRI))
	if !ok {
		return prefixes
	}
	_, afterNextHop, _ := cutValue(reach, 1)
	return appendDecoded(prefixes, family, afterNextHop[min(reservedSize, len(afterNextHop)):])
}

func withdrawnBy(update message) []netip.Prefix {
	encoded, _, _ := cutValue(update.body(), 2)
	prefixes := appendDecoded(nil, model.IPv4, encoded)

	family, unreach, ok := cutFamily(pathAttribute(update, packet.BGP_ATTR_TYPE_MP_UNREACH_NLRI))
	if !ok {
		return prefixes
	}
	return appendDecoded(prefixes, family, unreach)
}

// cutFamily takes the AFI and SAFI off a multiprotocol attribute.
func cutFamily(attribute []byte) (family model.Family, rest []byte, ok bool) {
	if len(attribute) < afiAndSAFISize {
		return 0, nil, false
	}
	family, ok = unicastFamily(binary.BigEndian.Uint16(attribute), attribute[2])
	return family, attribute[afiAndSAFISize:], ok
}

// appendDecoded takes a list of routes, each a length in bits and the bytes of the address that it covers.
func appendDecoded(prefixes []netip.Prefix, family model.Family, encoded []byte) []netip.Prefix {
	for len(encoded) > 0 {
		bits := int(encoded[0])
		end := min(1+bytesFor(bits), len(encoded))
		whole := make([]byte, model.PerFamily[int]{net.IPv4len, net.IPv6len}[family])
		copy(whole, encoded[1:end])
		addr, _ := netip.AddrFromSlice(whole)
		prefixes = append(prefixes, netip.PrefixFrom(addr, bits))
		encoded = encoded[end:]
	}
	return prefixes
}

func bytesFor(bits int) int { return (bits + 7) / 8 }

// packWithdrawals returns UPDATEs that withdraw prefixes, which are all of one family.
func packWithdrawals(family model.Family, prefixes []netip.Prefix) []message {
	var updates []message
	for chunk := range slices.Chunk(prefixes, maxPrefixesPerWithdrawal) {
		var encoded []byte
		for _, prefix := range chunk {
			encoded = append(encoded, byte(prefix.Bits()))
			encoded = append(encoded, prefix.Addr().AsSlice()[:bytesFor(prefix.Bits())]...)
		}
		updates = append(updates, newWithdrawal(family, encoded))
	}
	return updates
}

func newWithdrawal(family model.Family, encoded []byte) message {
	if family == model.IPv4 {
		return newMessage(packet.BGP_MSG_UPDATE, slices.Concat(withLength(encoded), withLength(nil))...)
	}
	const flags = packet.BGP_ATTR_FLAG_OPTIONAL | packet.BGP_ATTR_FLAG_EXTENDED_LENGTH
	value := slices.Concat([]byte{0, packet.AFI_IP6, packet.SAFI_UNICAST}, encoded)
	attribute := slices.Concat([]byte{byte(flags), byte(packet.BGP_ATTR_TYPE_MP_UNREACH_NLRI)}, withLength(value))
	return newMessage(packet.BGP_MSG_UPDATE, slices.Concat(withLength(nil), withLength(attribute))...)
}

func withLength(value []byte) []byte {
	return append(binary.BigEndian.AppendUint16(nil, uint16(len(value))), value...)
}
