package nft

import (
	"net/netip"

	"github.com/google/nftables/expr"
	"golang.org/x/sys/unix"

	"github.com/fairlead-lb/fairlead/internal/model"
)

// The statements that edit one packet. Unlike NAT, they leave nothing in conntrack.

// value is what a statement writes: a selector, or one of those below.
type value interface {
	text() string
	load(e *encoder, register uint32)
}

type (
	constantAddr struct{ addr netip.Addr }
	// mapped ends the rule if the map lacks the key.
	mapped struct {
		key     tuple
		targets familySet
	}
)

func (v constantAddr) text() string { return v.addr.String() }
func (v mapped) text() string       { return v.key.text() + " map @" + v.targets.name() }

func (v constantAddr) load(e *encoder, register uint32) { e.loadConstant(v.addr.AsSlice(), register) }

func (v mapped) load(e *encoder, register uint32) {
	v.key.load(e)
	e.lookUpValue(v.targets.name(), register)
}

type (
	setDestAddr struct {
		family model.Family
		to     value
	}
	setUDPDestPort struct{ to value }
	// clearDontFragment is for a whole packet: it clears the fragment's offset too.
	clearDontFragment struct{}
)

func (s setDestAddr) text() string     { return destAddr{s.family}.text() + " set " + s.to.text() }
func (s setUDPDestPort) text() string  { return "udp dport set " + s.to.text() }
func (clearDontFragment) text() string { return "ip frag-off set 0" }

const ipv4ChecksumOffset = 10

func (s setDestAddr) encode(e *encoder) {
	e.requireFamily(s.family)
	s.to.load(e, firstRegister)
	write := writeHeader(expr.PayloadBaseNetworkHeader, destAddrFields[s.family])
	if s.family == model.IPv4 {
		write.CsumType = expr.CsumTypeInet
		write.CsumOffset = ipv4ChecksumOffset
	}
	e.addAmended(write, correctTransportChecksum())
}

// Package expr omits this flag unless the write has a checksum type too.
func correctTransportChecksum() attributes {
	return attributes{}.WithBigEndian32(unix.NFTA_PAYLOAD_CSUM_FLAGS, unix.NFT_PAYLOAD_L4CSUM_PSEUDOHDR)
}

func (s setUDPDestPort) encode(e *encoder) {
	e.requireProtocol(model.UDP)
	s.to.load(e, firstRegister)
	// As nft 1.1.3 does it. Under 1.0.6's way the checksum can come to zero, which IPv6 forbids.
	e.addAmended(writeHeader(expr.PayloadBaseTransportHeader, destPortField), correctTransportChecksum())
}

func (clearDontFragment) encode(e *encoder) {
	field := headerField{offset: 6, size: 2}
	e.requireFamily(model.IPv4)
	e.loadConstant(make([]byte, field.size), firstRegister)
	write := writeHeader(expr.PayloadBaseNetworkHeader, field)
	write.CsumType = expr.CsumTypeInet
	write.CsumOffset = ipv4ChecksumOffset
	e.add(write)
}

// writeHeader puts what was loaded into the packet.
func writeHeader(base expr.PayloadBase, field headerField) *expr.Payload {
	return &expr.Payload{
		OperationType:  expr.PayloadWrite,
		SourceRegister: firstRegister,
		Base:           base,
		Offset:         uint32(field.offset),
		Len:            uint32(field.size),
	}
}
