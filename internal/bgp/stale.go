package bgp

import (
	"encoding/binary"
	"maps"
	"net/netip"
	"slices"

	packet "github.com/osrg/gobgp/v3/pkg/packet/bgp"

	"github.com/fairlead-lb/fairlead/internal/model"
)

// maxVIPsPerWithdrawal is as many IPv6 host routes as fit a message, with room to spare.
const maxVIPsPerWithdrawal = 200

// staleRoutes are those that an earlier agent sent on this connection, and that we have not sent again.
// GoBGP does not know that the router has them, so the relay withdraws what is left when GoBGP's table ends.
type staleRoutes map[netip.Addr]bool

func newStaleRoutes(vips []netip.Addr) staleRoutes {
	stale := make(staleRoutes, len(vips))
	for _, vip := range vips {
		stale[vip] = true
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
	s.remove(prefixes)

	const afiAndSAFISize, reservedSize = 3, 1
	reach := pathAttribute(update, packet.BGP_ATTR_TYPE_MP_REACH_NLRI)
	if len(reach) > afiAndSAFISize {
		_, afterNextHop, _ := cutValue(reach[afiAndSAFISize:], 1)
		s.remove(afterNextHop[min(reservedSize, len(afterNextHop)):])
	}
}

// remove takes a list of host routes, each a length in bits and an address.
func (s staleRoutes) remove(prefixes []byte) {
	for len(prefixes) > 0 {
		end := min(1+int(prefixes[0])/8, len(prefixes))
		vip, _ := netip.AddrFromSlice(prefixes[1:end])
		delete(s, vip)
		prefixes = prefixes[end:]
	}
}

// withdrawals returns the UPDATEs that withdraw all that is left of a family, and forgets those routes.
func (s staleRoutes) withdrawals(family model.Family) []message {
	vips := slices.DeleteFunc(slices.Collect(maps.Keys(s)), func(vip netip.Addr) bool {
		return model.FamilyOf(vip) != family
	})
	var updates []message
	for chunk := range slices.Chunk(vips, maxVIPsPerWithdrawal) {
		var prefixes []byte
		for _, vip := range chunk {
			prefixes = append(append(prefixes, byte(vip.BitLen())), vip.AsSlice()...)
			delete(s, vip)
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
