package handback

import (
	"encoding/binary"
	"net/netip"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/fairlead-lb/fairlead/internal/linux/nfqueue"
	"github.com/fairlead-lb/fairlead/internal/model"
)

const (
	ipv4HeaderSize = 20
	ipv6HeaderSize = 40
	icmpHeaderSize = 8
	portsSize      = 4
)

// packet is a queued TCP segment, or a "packet too big" about one. The rules queue no other ICMP.
type packet struct {
	nfqueue.Packet
	// connection is the segment's. For an ICMP error it is that of the quoted segment, which went the other way.
	connection model.Connection
	tooBig     bool
	dest       netip.Addr
}

// ipHeader is what matters here of an IP header. IPv6's extension headers count as an unknown protocol.
type ipHeader struct {
	source, dest netip.Addr
	protocol     byte
	length       int // of the whole packet, by its own account
	payload      []byte
}

func parseIPHeader(data []byte) (ipHeader, bool) {
	switch {
	case len(data) >= ipv4HeaderSize && data[0]>>4 == 4:
		size := int(data[0]&0x0f) * 4
		if size < ipv4HeaderSize || size > len(data) {
			return ipHeader{}, false
		}
		return ipHeader{
			source:   netip.AddrFrom4([4]byte(data[12:])),
			dest:     netip.AddrFrom4([4]byte(data[16:])),
			protocol: data[9],
			length:   int(binary.BigEndian.Uint16(data[2:])),
			payload:  data[size:],
		}, true
	case len(data) >= ipv6HeaderSize && data[0]>>4 == 6:
		header := ipHeader{
			source:   netip.AddrFrom16([16]byte(data[8:])),
			dest:     netip.AddrFrom16([16]byte(data[24:])),
			protocol: data[6],
			length:   ipv6HeaderSize + int(binary.BigEndian.Uint16(data[4:])),
			payload:  data[ipv6HeaderSize:],
		}
		// In an ask, a mapped address would stand for IPv4.
		return header, !header.source.Is4In6() && !header.dest.Is4In6()
	}
	return ipHeader{}, false
}

// ends returns those of a TCP segment.
func (h ipHeader) ends() (source, dest netip.AddrPort, isTCP bool) {
	if h.protocol != unix.IPPROTO_TCP || len(h.payload) < portsSize {
		return source, dest, false
	}
	source = netip.AddrPortFrom(h.source, binary.BigEndian.Uint16(h.payload))
	dest = netip.AddrPortFrom(h.dest, binary.BigEndian.Uint16(h.payload[2:]))
	return source, dest, true
}

func parsePacket(queued nfqueue.Packet) (packet, bool) {
	header, ok := parseIPHeader(queued.Data)
	if !ok {
		return packet{}, false
	}
	p := packet{Packet: queued, dest: header.dest}
	icmp := model.PerFamily[byte]{unix.IPPROTO_ICMP, unix.IPPROTO_ICMPV6}[model.FamilyOf(header.dest)]
	if header.protocol != icmp {
		p.Data = nil // only an ICMP error is ever rewritten
		p.connection.Client, p.connection.Frontend, ok = header.ends()
		return p, ok
	}

	// One that was not read whole cannot be written back.
	if header.length != len(queued.Data) || len(header.payload) < icmpHeaderSize {
		return packet{}, false
	}
	quoted, ok := parseIPHeader(header.payload[icmpHeaderSize:])
	if !ok || model.FamilyOf(quoted.dest) != model.FamilyOf(header.dest) {
		return packet{}, false
	}
	p.tooBig = true
	p.connection.Frontend, p.connection.Client, ok = quoted.ends()
	return p, ok
}

// addressedTo returns an ICMP error with another destination of its family.
func (p packet) addressedTo(dest netip.Addr) nfqueue.Packet {
	// IPv4 has the address in its header's checksum, and IPv6 in ICMP's.
	family := model.FamilyOf(dest)
	destAt := model.PerFamily[int]{16, 24}[family]
	checksumAt := model.PerFamily[int]{10, ipv6HeaderSize + 2}[family]

	data := slices.Clone(p.Data)
	checksum := adjustChecksum(binary.BigEndian.Uint16(data[checksumAt:]), p.dest.AsSlice(), dest.AsSlice())
	binary.BigEndian.PutUint16(data[checksumAt:], checksum)
	copy(data[destAt:], dest.AsSlice())
	return nfqueue.Packet{ID: p.ID, Data: data}
}

// adjustChecksum follows RFC 1624, so a checksum that was wrong stays wrong.
func adjustChecksum(checksum uint16, before, after []byte) uint16 {
	sum := uint32(^checksum)
	for i := 0; i < len(before); i += 2 {
		sum += uint32(^binary.BigEndian.Uint16(before[i:]))
		sum += uint32(binary.BigEndian.Uint16(after[i:]))
	}
	for sum>>16 != 0 {
		sum = sum&0xffff + sum>>16
	}
	return ^uint16(sum)
}
