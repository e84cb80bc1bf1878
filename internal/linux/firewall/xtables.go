package firewall

import (
	"encoding/binary"
	"math"

	"golang.org/x/sys/unix"
)

// iptables-nft leaves many of its matches and targets to the modules of the old iptables.
// Their settings are the C structures of linux/netfilter/xt_*.h.

func (e *evaluation) xtablesTarget(x expression) {
	switch x.text(unix.NFTA_TARGET_NAME) {
	case "REJECT":
		e.verdicts = []verdict{{code: drop}}
	case "NFQUEUE": // a program decides
		e.verdicts = []verdict{{code: accept}}
	}
}

func (e *evaluation) xtablesMatch(x expression) {
	name, revision := x.text(unix.NFTA_MATCH_NAME), x.number(unix.NFTA_MATCH_REV)
	info := structure(x.bytes(unix.NFTA_MATCH_INFO))
	switch {
	case name == "comment":
	case name == "conntrack" && (revision == 2 || revision == 3):
		e.matchConntrack(info)
	case name == "addrtype" && revision == 1:
		e.matchAddrType(info)
	case name == "tcp" && revision == 0:
		e.matchTCP(info)
	case name == "udp" && revision == 0:
		e.matchPortRanges(info, info.uint8(8))
	case name == "multiport" && revision == 1:
		e.matchMultiport(info)
	default:
		e.giveUp()
	}
}

// structure reads as zero past its end.
type structure []byte

func (s structure) field(offset, size int) []byte {
	field := make([]byte, size)
	copy(field, s[min(offset, len(s)):])
	return field
}

func (s structure) uint8(offset int) uint8   { return s.field(offset, 1)[0] }
func (s structure) uint16(offset int) uint16 { return binary.NativeEndian.Uint16(s.field(offset, 2)) }
func (s structure) uint32(offset int) uint32 { return binary.NativeEndian.Uint32(s.field(offset, 4)) }

// matchConntrack reads xt_conntrack_mtinfo2, with which xt_conntrack_mtinfo3 begins.
func (e *evaluation) matchConntrack(info structure) {
	const (
		testsState, isStateAlias = 1 << 0, 1 << 13
		natStates                = 1<<6 | 1<<7
	)
	tests, inverted, states := info.uint16(146), info.uint16(148), uint32(info.uint16(150))
	if tests&^(testsState|isStateAlias) != 0 {
		e.giveUp()
	}
	if tests&testsState == 0 {
		return
	}
	result := answerOf(states&e.packet.state() != 0)
	if e.packet.isReply() && states&natStates != 0 {
		result = max(result, maybe)
	}
	e.test(nil, result, inverted&testsState != 0)
}

// matchAddrType reads xt_addrtype_info_v1.
func (e *evaluation) matchAddrType(info structure) {
	const invertsDestination = 2
	sourceTypes, destinationTypes, flags := info.uint16(0), info.uint16(2), info.uint32(4)
	routeType, ok := e.packet.destinationType()
	if !ok || sourceTypes != 0 || flags&^invertsDestination != 0 {
		e.giveUp()
		return
	}
	e.test(nil, answerOf(destinationTypes&(1<<routeType) != 0), flags&invertsDestination != 0)
}

// matchTCP reads xt_tcp.
func (e *evaluation) matchTCP(info structure) {
	const invertsFlags = 4
	option, mask, want, inverted := info.uint8(8), info.uint8(9), info.uint8(10), info.uint8(11)
	e.matchPortRanges(info, inverted)
	e.test(nil, answerOf(e.transport[tcpFlagsAt].value&mask == want), inverted&invertsFlags != 0)
	if option != 0 {
		e.giveUp()
	}
}

// matchPortRanges reads what xt_tcp and xt_udp begin with.
func (e *evaluation) matchPortRanges(info structure, inverted uint8) {
	for i, at := range []uint32{sourcePortAt, destinationPortAt} {
		first, last := info.uint16(4*i), info.uint16(4*i+2)
		if first != 0 || last != math.MaxUint16 {
			port := e.transport.part(at, 2)
			e.test(port, portWithin(port, first, last), inverted&(1<<i) != 0)
		}
	}
}

// matchMultiport reads xt_multiport_v1.
func (e *evaluation) matchMultiport(info structure) {
	const (
		sourceOnly, destinationOnly       = 0, 1
		portsAt, startsRangeAt, invertsAt = 2, 32, 47
	)
	var port cells
	switch info.uint8(0) {
	case sourceOnly:
		port = e.transport.part(sourcePortAt, 2)
	case destinationOnly:
		port = e.transport.part(destinationPortAt, 2)
	default:
		e.giveUp()
		return
	}
	found := no
	for i := 0; i < int(info.uint8(1)); i++ {
		first := info.uint16(portsAt + 2*i)
		if info.uint8(startsRangeAt+i) != 0 {
			i++
		}
		found = max(found, portWithin(port, first, info.uint16(portsAt+2*i)))
	}
	e.test(port, found, info.uint8(invertsAt) != 0)
}

func portWithin(port cells, first, last uint16) answer {
	return port.within(binary.BigEndian.AppendUint16(nil, first), binary.BigEndian.AppendUint16(nil, last))
}
