// Package firewall reads other programs' nftables rules, those of iptables-nft among them, and
// says what they would do to a packet of a Service. It sends no packet and changes nothing.
//
// Much of a packet is unknown, such as its client, and a rule may use an expression that this
// package does not know. Such a rule may match or not, and both ways are followed.
package firewall

import (
	"encoding/binary"
	"net/netip"

	"golang.org/x/sys/unix"

	"github.com/fairlead-lb/fairlead/internal/model"
)

// Hook is where a packet meets the filter chains.
type Hook uint32

// The hooks that a connection through IPVS passes.
const (
	Input   Hook = unix.NF_INET_LOCAL_IN  // its first packet, to the frontend
	Output  Hook = unix.NF_INET_LOCAL_OUT // the same, to the backend
	Forward Hook = unix.NF_INET_FORWARD   // the backend's reply
)

// Packet is what is known of one that comes from another host or a pod.
type Packet struct {
	Hook     Hook
	Family   model.Family
	Protocol model.Protocol
	// Addr and Port are the frontend's or the backend's, or zero if unknown.
	Addr netip.Addr
	Port uint16
	// NotLocal says that a frontend's address has no local route.
	NotLocal bool
}

// The bits of conntrack's states, which nftables and iptables share.
const (
	stateEstablished = 1 << 1
	stateNew         = 1 << 3
)

func (p Packet) isReply() bool { return p.Hook == Forward }

func (p Packet) state() uint32 {
	if p.isReply() {
		return stateEstablished
	}
	return stateNew
}

func (p Packet) nfproto() uint8 {
	return model.PerFamily[uint8]{unix.NFPROTO_IPV4, unix.NFPROTO_IPV6}[p.Family]
}

// destinationType is the routing type of the destination, which is known in the input hook alone.
func (p Packet) destinationType() (routeType uint32, ok bool) {
	if p.NotLocal {
		return unix.RTN_UNICAST, p.Hook == Input
	}
	return unix.RTN_LOCAL, p.Hook == Input
}

func (p Packet) networkHeader() cells {
	offsets := model.PerFamily[struct{ protocol, source, destination int }]{{9, 12, 16}, {6, 8, 24}}[p.Family]
	header := make(cells, 40)
	copy(header[offsets.protocol:], cellsOf(known, byte(p.Protocol)))
	at := offsets.destination
	if p.isReply() {
		at = offsets.source
	}
	copy(header[at:], cellsOf(ofService, p.Addr.AsSlice()...))
	return header
}

// The offsets in a transport header. All three protocols begin with their ports.
const (
	sourcePortAt      = 0
	destinationPortAt = 2
	tcpFlagsAt        = 13
)

func (p Packet) transportHeader() cells {
	const syn, ack = 0x02, 0x10
	header := make(cells, tcpFlagsAt+1)
	at, flags := destinationPortAt, byte(syn)
	if p.isReply() {
		at, flags = sourcePortAt, syn|ack
	}
	if p.Port != 0 {
		copy(header[at:], cellsOf(ofService, binary.BigEndian.AppendUint16(nil, p.Port)...))
	}
	if p.Protocol == model.TCP {
		header[tcpFlagsAt] = cell{value: flags, origin: known}
	}
	return header
}

// meta returns what the expression meta loads, or nil if that is unknown.
func (p Packet) meta(key uint32) cells {
	switch key {
	case unix.NFT_META_NFPROTO:
		return cellsOf(known, p.nfproto())
	case unix.NFT_META_PROTOCOL:
		etherType := model.PerFamily[uint16]{unix.ETH_P_IP, unix.ETH_P_IPV6}[p.Family]
		return cellsOf(known, binary.BigEndian.AppendUint16(nil, etherType)...)
	case unix.NFT_META_L4PROTO:
		return cellsOf(known, byte(p.Protocol))
	case unix.NFT_META_PKTTYPE:
		return cellsOf(known, unix.PACKET_HOST)
	case unix.NFT_META_IIF, unix.NFT_META_OIF:
		return cellsOf(notLoopback, make([]byte, 4)...)
	case unix.NFT_META_IIFNAME, unix.NFT_META_OIFNAME:
		return cellsOf(notLoopback, make([]byte, unix.IFNAMSIZ)...)
	}
	return nil
}

// conntrack returns what the expression ct loads, or nil if that is unknown.
func (p Packet) conntrack(key uint32) cells {
	switch {
	case key == unix.NFT_CT_STATE:
		return numberCells(p.state())
	case key == unix.NFT_CT_DIRECTION && p.isReply():
		return cellsOf(known, 1)
	case key == unix.NFT_CT_DIRECTION:
		return cellsOf(known, 0)
	case key == unix.NFT_CT_STATUS && !p.isReply():
		return numberCells(0) // neither IPVS nor a DNAT that changes nothing sets the status dnat
	}
	return nil
}
