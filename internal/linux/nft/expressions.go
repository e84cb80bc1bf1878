package nft

import (
	"encoding/binary"
	"net"
	"net/netip"
	"strings"

	"github.com/google/nftables/expr"
	"golang.org/x/sys/unix"

	"github.com/fairlead-lb/fairlead/internal/model"
)

// What each part of syntax.go is to the kernel. A test in e2e/kernel holds this to what nft makes of the part's text.

var (
	sourceAddrFields = model.PerFamily[headerField]{{offset: 12, size: 4}, {offset: 8, size: 16}}
	destAddrFields   = model.PerFamily[headerField]{{offset: 16, size: 4}, {offset: 24, size: 16}}
	protocolFields   = model.PerFamily[headerField]{{offset: 9, size: 1}, {offset: 6, size: 1}}
	destPortField    = headerField{offset: 2, size: 2}
	tcpFlagsField    = headerField{offset: 13, size: 1}
	icmpTypeField    = headerField{offset: 0, size: 1}
)

var icmpProtocols = model.PerFamily[model.Protocol]{unix.IPPROTO_ICMP, unix.IPPROTO_ICMPV6}

// The directions of a connection.
const (
	directionOriginal = 0
	directionReply    = 1
)

// Selectors.

func (s sourceAddr) load(e *encoder, register uint32) {
	e.loadNetworkHeader(s.family, sourceAddrFields[s.family], register)
}

func (s destAddr) load(e *encoder, register uint32) {
	e.loadNetworkHeader(s.family, destAddrFields[s.family], register)
}

func (s headerProtocol) load(e *encoder, register uint32) {
	e.loadNetworkHeader(s.family, protocolFields[s.family], register)
}

func (destPort) load(e *encoder, register uint32) {
	e.loadHeader(expr.PayloadBaseTransportHeader, destPortField, register)
}

func (s originalDestAddr) load(e *encoder, register uint32) {
	keys := model.PerFamily[expr.CtKey]{unix.NFT_CT_DST_IP, unix.NFT_CT_DST_IP6}
	e.loadOriginal(keys[s.family], register)
}

func (originalDestPort) load(e *encoder, register uint32) {
	e.loadOriginal(expr.CtKeyPROTODST, register)
}

func (s replySourceAddr) load(e *encoder, register uint32) {
	keys := model.PerFamily[expr.CtKey]{unix.NFT_CT_SRC_IP, unix.NFT_CT_SRC_IP6}
	e.loadTuple(directionReply, keys[s.family], register)
}

func (replySourcePort) load(e *encoder, register uint32) {
	e.loadTuple(directionReply, expr.CtKeyPROTOSRC, register)
}

func (transportProtocol) load(e *encoder, register uint32) { e.loadMeta(expr.MetaKeyL4PROTO, register) }

// load fills the registers from the first on. A selector that tests the family overwrites that one, so it must lead.
func (t tuple) load(e *encoder) {
	offset := 0
	for _, s := range t {
		s.load(e, registerAt(offset))
		offset += s.dataType().paddedSize()
	}
}

// Matches.

func (m lookup) encode(e *encoder) {
	m.key.load(e)
	e.add(&expr.Lookup{SourceRegister: firstRegister, SetName: m.set.name(), Invert: m.negated})
}

func (m sourceIn) encode(e *encoder) {
	if len(m.prefixes) == 1 {
		matchPrefix(e, sourceAddrFields[m.family], m.prefixes[0], m.negated)
		return
	}
	sourceAddr{m.family}.load(e, firstRegister)
	e.lookUpIn(setOfPrefixes(m.family, m.prefixes), m.negated)
}

// matchPrefix needs no mask for a prefix of whole bytes.
func matchPrefix(e *encoder, field headerField, prefix netip.Prefix, negated bool) {
	addr := prefix.Masked().Addr()
	wholeBytes := prefix.Bits() > 0 && prefix.Bits()%8 == 0
	if wholeBytes {
		field.size = prefix.Bits() / 8
	}
	e.loadNetworkHeader(model.FamilyOf(addr), field, firstRegister)
	if !wholeBytes {
		e.mask(net.CIDRMask(prefix.Bits(), addr.BitLen()))
	}
	e.compare(addr.AsSlice()[:field.size], negated)
}

func (m inputLinkIs) encode(e *encoder) {
	name, isPrefix := strings.CutSuffix(m.name, "*")
	if !isPrefix {
		name += strings.Repeat("\x00", max(unix.IFNAMSIZ-len(name), 1))
	}
	e.loadMeta(expr.MetaKeyIIFNAME, firstRegister)
	e.compare([]byte(name), m.negated)
}

func (m protocolIs) encode(e *encoder) { e.requireProtocol(m.protocol) }

func (m protocolIn) encode(e *encoder) {
	transportProtocol{}.load(e, firstRegister)
	e.lookUpIn(setOfBytes(protocolType, m.protocols), false)
}

func (m icmpTypeIn) encode(e *encoder) {
	var numbers []uint8
	for _, t := range m.types {
		numbers = append(numbers, t.number(m.family))
	}
	e.requireFamily(m.family)
	e.requireProtocol(icmpProtocols[m.family])
	e.loadHeader(expr.PayloadBaseTransportHeader, icmpTypeField, firstRegister)
	e.lookUpIn(setOfBytes(icmpTypeTypes[m.family], numbers), false)
}

func (t icmpType) number(family model.Family) uint8 {
	return [...]model.PerFamily[uint8]{
		destinationUnreachable: {3, 1},
		packetTooBig:           {3, 2}, // in IPv4 it is one kind of unreachable
		timeExceeded:           {11, 3},
		parameterProblem:       {12, 4},
		echoRequest:            {8, 128},
	}[t][family]
}

func (m familyIs) encode(e *encoder) { e.requireFamily(m.family) }

func (m destIs) encode(e *encoder) {
	destAddr{model.FamilyOf(m.addr)}.load(e, firstRegister)
	e.equals(m.addr.AsSlice())
}

// The kernel compares bytes, so the length must be in network order.
func (m longerThan) encode(e *encoder) {
	e.loadMeta(expr.MetaKeyLEN, firstRegister)
	e.add(&expr.Byteorder{
		SourceRegister: firstRegister,
		DestRegister:   firstRegister,
		Op:             expr.ByteorderHton,
		Len:            registerSize,
		Size:           registerSize,
	})
	e.add(&expr.Cmp{Op: expr.CmpOpGt, Register: firstRegister, Data: binary.BigEndian.AppendUint32(nil, m.bytes)})
}

// loopbackIndex is the same in every network namespace.
const loopbackIndex = 1

func (m outputLinkIs) encode(e *encoder) {
	e.loadMeta(expr.MetaKeyOIF, firstRegister)
	e.equals(hostOrder(uint32(m.index)))
}

func (outputIsLoopback) encode(e *encoder) { outputLinkIs{loopbackIndex}.encode(e) }

func (inputIsNotLoopback) encode(e *encoder) {
	e.loadMeta(expr.MetaKeyIIF, firstRegister)
	e.compare(hostOrder(loopbackIndex), true)
}

func (destIsLocal) encode(e *encoder) {
	e.add(&expr.Fib{Register: firstRegister, FlagDADDR: true, ResultADDRTYPE: true})
	e.equals(hostOrder(unix.RTN_LOCAL))
}

func (isOriginal) encode(e *encoder) {
	e.add(&expr.Ct{Key: expr.CtKeyDIRECTION, Register: firstRegister})
	e.equals([]byte{directionOriginal})
}

func (hasNoDNAT) encode(e *encoder) {
	const statusDNAT = 1 << 5
	e.add(&expr.Ct{Key: expr.CtKeySTATUS, Register: firstRegister})
	e.mask(hostOrder(statusDNAT))
	e.equals(hostOrder(0))
}

func (sourceIsLocal) encode(e *encoder) {
	e.add(&expr.Fib{Register: firstRegister, FlagSADDR: true, ResultADDRTYPE: true})
	e.equals(hostOrder(unix.RTN_LOCAL))
}

func (stateIsInvalid) encode(e *encoder) {
	e.add(&expr.Ct{Key: expr.CtKeySTATE, Register: firstRegister})
	e.mask(hostOrder(expr.CtStateBitINVALID))
	e.compare(hostOrder(0), true)
}

func (isReply) encode(e *encoder) {
	e.add(&expr.Ct{Key: expr.CtKeyDIRECTION, Register: firstRegister})
	e.equals([]byte{directionReply})
}

// Statements.

func (s dnatToSelf) encode(e *encoder) {
	destAddr(s).load(e, firstRegister)
	e.add(dnat(s.family))
}

func (s dnatByMap) encode(e *encoder) {
	mapped(s).load(e, firstRegister)
	toAddrAndPort := dnat(s.targets.family)
	toAddrAndPort.RegProtoMin = registerAt(addrTypes[s.targets.family].paddedSize())
	e.add(toAddrAndPort)
}

// dnat translates to the address that was loaded.
func dnat(family model.Family) *expr.NAT {
	return &expr.NAT{Type: expr.NATTypeDestNAT, Family: uint32(netfilterFamilies[family]), RegAddrMin: firstRegister}
}

func (s snat) encode(e *encoder) {
	const addr, firstPort, lastPort = unix.NFT_REG_1, unix.NFT_REG_2, unix.NFT_REG_3
	e.loadConstant(s.addr.AsSlice(), addr)
	e.loadConstant(encodePort(s.ports.First), firstPort)
	e.loadConstant(encodePort(s.ports.Last), lastPort)
	e.add(&expr.NAT{
		Type:        expr.NATTypeSourceNAT,
		Family:      uint32(netfilterFamilies[model.FamilyOf(s.addr)]),
		RegAddrMin:  addr,
		RegProtoMin: firstPort,
		RegProtoMax: lastPort,
		FullyRandom: true,
	})
}

func (s masquerade) encode(e *encoder) {
	const firstPort, lastPort = unix.NFT_REG_1, unix.NFT_REG_2
	e.loadConstant(encodePort(s.ports.First), firstPort)
	e.loadConstant(encodePort(s.ports.Last), lastPort)
	// Package expr gives either ports or flags.
	flags := attributes{}.
		WithBigEndian32(unix.NFTA_MASQ_FLAGS, unix.NF_NAT_RANGE_PROTO_SPECIFIED|unix.NF_NAT_RANGE_PROTO_RANDOM_FULLY)
	e.addAmended(&expr.Masq{ToPorts: true, RegProtoMin: firstPort, RegProtoMax: lastPort}, flags)
}

func (rejectWithReset) encode(e *encoder) {
	e.requireProtocol(model.TCP)
	e.add(&expr.Reject{Type: unix.NFT_REJECT_TCP_RST})
}

func (rejectWithICMP) encode(e *encoder) {
	e.add(&expr.Reject{Type: unix.NFT_REJECT_ICMPX_UNREACH, Code: unix.NFT_REJECT_ICMPX_PORT_UNREACH})
}

// Verdicts.

func (accept) encode(e *encoder) { e.add(&expr.Verdict{Kind: expr.VerdictAccept}) }
func (drop) encode(e *encoder)   { e.add(&expr.Verdict{Kind: expr.VerdictDrop}) }
func (v jump) encode(e *encoder) {
	e.add(&expr.Verdict{Kind: expr.VerdictJump, Chain: string(v.chain)})
}
func (v goTo) encode(e *encoder) {
	e.add(&expr.Verdict{Kind: expr.VerdictGoto, Chain: string(v.chain)})
}
