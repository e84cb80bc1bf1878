package nft

import (
	"fmt"
	"strings"

	"github.com/google/nftables/expr"
	"golang.org/x/sys/unix"

	"github.com/fairlead-lb/fairlead/internal/model"
)

// The parts that only hand-back's rules have, each in nft's words and as the kernel's expressions.

type sourcePort struct{}

func (sourcePort) text() string       { return "th sport" }
func (sourcePort) dataType() dataType { return portType }
func (sourcePort) load(e *encoder, register uint32) {
	e.loadHeader(expr.PayloadBaseTransportHeader, headerField{offset: 0, size: 2}, register)
}

// bothEnds is the key of a pin.
func bothEnds(f model.Family) tuple {
	return tuple{sourceAddr{f}, sourcePort{}, destAddr{f}, destPort{}}
}

// pinnedAddr ends the rule if the segment has no pin.
type pinnedAddr struct{ pins pinMap }

func (v pinnedAddr) text() string { return bothEnds(v.pins.family).text() + " map @" + v.pins.name() }
func (v pinnedAddr) load(e *encoder, register uint32) {
	bothEnds(v.pins.family).load(e)
	e.lookUpValue(v.pins.name(), register)
}

type endsIn struct {
	family model.Family
	set    string
}

func (m endsIn) text() string { return bothEnds(m.family).text() + " @" + m.set }
func (m endsIn) encode(e *encoder) {
	bothEnds(m.family).load(e)
	e.add(&expr.Lookup{SourceRegister: firstRegister, SetName: m.set})
}

type tcpFlags uint8

const (
	flagSYN tcpFlags = 0x02
	flagRST tcpFlags = 0x04
)

func (f tcpFlags) text() string {
	var names []string
	if f&flagSYN != 0 {
		names = append(names, "syn")
	}
	if f&flagRST != 0 {
		names = append(names, "rst")
	}
	switch len(names) {
	case 0:
		return "0"
	case 1:
		return names[0]
	}
	return "(" + strings.Join(names, " | ") + ")"
}

// tcpFlagsAre matches if, of some flags, exactly these are set.
type tcpFlagsAre struct{ of, set tcpFlags }

func (m tcpFlagsAre) text() string { return "tcp flags & " + m.of.text() + " == " + m.set.text() }
func (m tcpFlagsAre) encode(e *encoder) {
	e.requireProtocol(model.TCP)
	e.loadHeader(expr.PayloadBaseTransportHeader, tcpFlagsField, firstRegister)
	e.mask([]byte{byte(m.of)})
	e.equals([]byte{byte(m.set)})
}

type isTooBig struct{ family model.Family }

func (m isTooBig) text() string {
	return model.PerFamily[string]{
		"icmp type destination-unreachable icmp code frag-needed",
		"icmpv6 type packet-too-big",
	}[m.family]
}

func (m isTooBig) encode(e *encoder) {
	const fragmentationNeeded = 4
	start := []byte{packetTooBig.number(m.family)}
	if m.family == model.IPv4 {
		start = append(start, fragmentationNeeded)
	}
	e.requireFamily(m.family)
	e.requireProtocol(icmpProtocols[m.family])
	e.loadHeader(expr.PayloadBaseTransportHeader, headerField{size: len(start)}, firstRegister)
	e.equals(start)
}

type stateIsInvalidOrNew struct{}

func (stateIsInvalidOrNew) text() string { return "ct state invalid,new" }
func (stateIsInvalidOrNew) encode(e *encoder) {
	e.add(&expr.Ct{Key: expr.CtKeySTATE, Register: firstRegister})
	e.mask(hostOrder(expr.CtStateBitINVALID | expr.CtStateBitNEW))
	e.compare(hostOrder(0), true)
}

type protocolInSet struct{ set string }

func (m protocolInSet) text() string { return transportProtocol{}.text() + " @" + m.set }
func (m protocolInSet) encode(e *encoder) {
	transportProtocol{}.load(e, firstRegister)
	e.add(&expr.Lookup{SourceRegister: firstRegister, SetName: m.set})
}

type notrack struct{}

func (notrack) text() string      { return "notrack" }
func (notrack) encode(e *encoder) { e.add(&expr.Notrack{}) }

// queue has a program decide. With none, it drops, or accepts if bypass is set.
type queue struct {
	number uint16
	bypass bool
}

func (v queue) text() string {
	if v.bypass {
		return fmt.Sprint("queue flags bypass to ", v.number)
	}
	return fmt.Sprint("queue to ", v.number)
}

func (v queue) encode(e *encoder) {
	verdict := &expr.Queue{Num: v.number, Total: 1}
	if v.bypass {
		verdict.Flag = unix.NFT_QUEUE_FLAG_BYPASS
	}
	e.add(verdict)
}
