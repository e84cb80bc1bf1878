package bfd

import (
	"encoding/binary"
	"errors"
	"time"

	"github.com/fairlead-lb/fairlead/internal/model"
)

// diagnostic says why a session last left Up.
type diagnostic uint8

const (
	noDiagnostic   diagnostic = 0
	timeExpired    diagnostic = 1
	neighbourDown  diagnostic = 3
	administrative diagnostic = 7
)

const (
	version    = 1
	packetSize = 24

	flagPoll          = 1 << 5
	flagFinal         = 1 << 4
	flagAuthenticated = 1 << 2
	flagDemand        = 1 << 1
	flagMultipoint    = 1 << 0
)

// packet is a control packet (RFC 5880, 4.1). Ours never have the Control Plane
// Independent bit, since this process also speaks the BGP.
type packet struct {
	diagnostic          diagnostic
	state               model.BFDState
	poll, final, demand bool
	multiplier          uint8
	mine, yours         uint32
	desiredTx           time.Duration
	requiredRx          time.Duration
}

func (p packet) marshal() []byte {
	flags := byte(p.state) << 6
	if p.poll {
		flags |= flagPoll
	}
	if p.final {
		flags |= flagFinal
	}
	if p.demand {
		flags |= flagDemand
	}
	data := []byte{version<<5 | byte(p.diagnostic), flags, p.multiplier, packetSize}
	const noEcho = 0
	desiredTx := uint32(p.desiredTx.Microseconds())
	requiredRx := uint32(p.requiredRx.Microseconds())
	for _, word := range []uint32{p.mine, p.yours, desiredTx, requiredRx, noEcho} {
		data = binary.BigEndian.AppendUint32(data, word)
	}
	return data
}

// parse makes the checks of RFC 5880, 6.8.6, that need no session.
func parse(data []byte) (packet, error) {
	if len(data) < packetSize || data[0]>>5 != version || data[3] < packetSize || int(data[3]) > len(data) {
		return packet{}, errors.New("not a whole packet of version 1")
	}
	flags := data[1]
	word := func(i int) uint32 { return binary.BigEndian.Uint32(data[4*i:]) }
	p := packet{
		diagnostic: diagnostic(data[0] & 0x1f),
		state:      model.BFDState(flags >> 6),
		poll:       flags&flagPoll != 0,
		final:      flags&flagFinal != 0,
		demand:     flags&flagDemand != 0,
		multiplier: data[2],
		mine:       word(1),
		yours:      word(2),
		desiredTx:  time.Duration(word(3)) * time.Microsecond,
		requiredRx: time.Duration(word(4)) * time.Microsecond,
	}
	switch {
	case flags&(flagAuthenticated|flagMultipoint) != 0:
		return packet{}, errors.New("authentication and multipoint are not in use")
	case p.multiplier == 0 || p.mine == 0:
		return packet{}, errors.New("the multiplier or the sender's discriminator is zero")
	case p.yours == 0 && p.state > model.BFDDown:
		return packet{}, errors.New("the sender is past Down without knowing our discriminator")
	}
	return p, nil
}
