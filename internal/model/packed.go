package model

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"net/netip"
)

// PackedAddrPort is a [netip.AddrPort] without a zone, in 19 bytes instead of 32. It is for the values of which
// a node holds hundreds of thousands. It has no pointer either, so the garbage collector passes over them.
type PackedAddrPort struct {
	bitLen uint8 // 0 for no address
	addr   [16]byte
	port   [2]byte
}

// Pack drops the zone, which no frontend or backend has.
func Pack(at netip.AddrPort) PackedAddrPort {
	packed := PackedAddrPort{bitLen: uint8(at.Addr().BitLen()), addr: at.Addr().As16()}
	binary.BigEndian.PutUint16(packed.port[:], at.Port())
	return packed
}

// Addr returns the address.
func (p PackedAddrPort) Addr() netip.Addr {
	switch p.bitLen {
	case 0:
		return netip.Addr{}
	case 32:
		return netip.AddrFrom4([4]byte(p.addr[12:]))
	}
	return netip.AddrFrom16(p.addr)
}

// Port returns the port.
func (p PackedAddrPort) Port() uint16 { return binary.BigEndian.Uint16(p.port[:]) }

// AddrPort is the reverse of [Pack].
func (p PackedAddrPort) AddrPort() netip.AddrPort { return netip.AddrPortFrom(p.Addr(), p.Port()) }

func (p PackedAddrPort) String() string { return p.AddrPort().String() }

// Compare gives the order of [netip.AddrPort.Compare].
func (p PackedAddrPort) Compare(other PackedAddrPort) int {
	if p.bitLen != other.bitLen {
		return cmp.Compare(p.bitLen, other.bitLen)
	}
	return cmp.Or(bytes.Compare(p.addr[:], other.addr[:]), cmp.Compare(p.Port(), other.Port()))
}
