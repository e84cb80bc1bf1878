package bgp

import (
	"encoding/binary"
	"maps"
	"net"
	"net/netip"
	"slices"

	packet "github.com/osrg/gobgp/v3/pkg/packet/bgp"

	"github.com/fairlead-lb/fairlead/internal/model"
)

// maxVIPsPerWithdrawal is as many IPv6 host routes as fit a message, with room to spare.
const maxVIPsPerWithdrawal = 200

// staleRoutes are those that an earlier agent sent on this connection, and that we have not sent again.
// GoBGP does not know that the router has them, so the relay withdraws what is left when GoBGP's table ends.
type staleRoutes map[netip.Prefix]bool

func newStaleRoutes(passed *PassedSession) staleRoutes {
	stale := make(staleRoutes, len(passed.VIPs)+len(passed.Aggregates))
	for _, vip := range passed.VIPs {
		stale[model.HostPrefix(vip)] = true
	}
	for _, aggregate := range passed.Aggregates {
		stale[aggregate] = true
	}
	return stale
}

// refresh takes out the routes that an UPDATE of GoBGP's advertises.
func (s staleRoutes) refresh(update message) {
	if len(s) == 0 {
		return
	}
	_, afterWithdrawals, _ := cutValue(update.body(), 2)
	_, prefixes, _ := cutValue(afterWithdrawals, 2)
	s.remove(model.IPv4, prefixes)

	const afiAndSAFISize, reservedSize = 3, 1
	reach := pathAttribute(update, packet.BGP_ATTR_TYPE_MP_REACH_NLRI)
	if len(reach) > afiAndSAFISize {
		_, afterNextHop, _ := cutValue(reach[afiAndSAFISize:], 1)
		family, _ := unicastFamily(binary.BigEndian.Uint16(reach), reach[2])
		s.remove(family, afterNextHop[min(reservedSize, len(afterNextHop)):])
	}
}

// remove takes a list of routes, each a length in bits and the bytes of the address that it covers.
func (s staleRoutes) remove(family model.Family, prefixes []byte) {
	for len(prefixes) > 0 {
		bits := int(prefixes[0])
		end := min(1+bytesFor(bits), len(prefixes))
		whole := make([]byte, model.PerFamily[int]{net.IPv4len, net.IPv6len}[family])
		copy(whole, prefixes[1:end])
		addr, _ := netip.AddrFromSlice(whole)
		delete(s, netip.PrefixFrom(addr, bits))
		prefixes = prefixes[end:]
	}
}

func bytesFor(bits int) int { return (bits + 7) / 8 }

// withdrawals returns the UPDATEs that withdraw all that is left of a family, and forgets those routes.
func (s staleRoutes) withdrawals(family model.Family) []message {
	left := slices.DeleteFunc(slices.Collect(maps.Keys(s)), func(prefix netip.Prefix) bool {
		return model.FamilyOf(prefix.Addr()) != family
	})
	var updates []message
	for chunk := range slices.Chunk(left, maxVIPsPerWithdrawal) {
		var prefixes []byte
		for _, prefix := range chunk {
			prefixes = append(prefixes, byte(prefix.Bits()))
			prefixes = append(prefixes, prefix.Addr().AsSlice()[:bytesFor(prefix.Bits())]...)
			delete(s, prefix)
		}
		updates = append(updates, newWithdrawal(family, prefixes))
	}
	return updates
}

// newWithdrawal follows RFC 4271, section 4.3, and RFC 4760, section 4.
func newWithdrawal(family model.Family, prefixes []byte) message {
	if family == model.IPv4 {
		return newMessage(packet.BGP_MSG_UPDATE, slices.Concat(withLength(prefixes), withLength(nil))...)
	}
	const flags = packet.BGP_ATTR_FLAG_OPTIONAL | packet.BGP_ATTR_FLAG_EXTENDED_LENGTH
	value := slices.Concat([]byte{0, packet.AFI_IP6, packet.SAFI_UNICAST}, prefixes)
	attribute := slices.Concat([]byte{byte(flags), byte(packet.BGP_ATTR_TYPE_MP_UNREACH_NLRI)}, withLength(value))
	return newMessage(packet.BGP_MSG_UPDATE, slices.Concat(withLength(nil), withLength(attribute))...)
}

func withLength(value []byte) []byte {
	return append(binary.BigEndian.AppendUint16(nil, uint16(len(value))), value...)
}
