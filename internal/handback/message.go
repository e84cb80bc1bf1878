package handback

import (
	"encoding/binary"
	"errors"
	"net/netip"

	"github.com/fairlead-lb/fairlead/internal/model"
)

// An ask is its kind, the asked node's address in each family, and up to 30 connections.
// An answer is a result and a count for each of them. Every address takes 16 bytes, with IPv4 mapped into IPv6.
const (
	askKind = 1

	addrSize       = 16
	endSize        = addrSize + 2
	connectionSize = 2 * endSize
	askHeaderSize  = 1 + 2*addrSize
	answerSize     = 1 + 8

	maxPerAsk = 30
)

var errMalformed = errors.New("the message is malformed")

// ask means: pin those of these connections that you own. One with none tests the way.
type ask struct {
	// owner has the addresses to which the one who asks would send the segments. It may lack a family.
	owner       model.PerFamily[netip.Addr]
	connections []model.Connection
}

// answer is for one connection.
type answer struct {
	result result
	// segments counts those that have reached the owner's IPVS since it was pinned.
	segments uint64
}

type result uint8

const (
	notOwned result = iota
	pinned
	// unpinnable is the owner's refusal: it has no address of the family, no room, or another use for the pin's key.
	unpinnable
)

func (a ask) marshal() []byte {
	data := []byte{askKind}
	for _, addr := range a.owner {
		data = appendAddr(data, addr)
	}
	for _, c := range a.connections {
		data = appendEnd(appendEnd(data, c.Client), c.Frontend)
	}
	return data
}

func appendAddr(data []byte, addr netip.Addr) []byte {
	long := addr.As16()
	return append(data, long[:]...)
}

func appendEnd(data []byte, end netip.AddrPort) []byte {
	return binary.BigEndian.AppendUint16(appendAddr(data, end.Addr()), end.Port())
}

func parseAsk(data []byte) (ask, error) {
	size := len(data) - askHeaderSize
	if size < 0 || data[0] != askKind || size%connectionSize != 0 || size/connectionSize > maxPerAsk {
		return ask{}, errMalformed
	}
	var a ask
	for i, family := range model.Families {
		addr := parseAddr(data[1+i*addrSize:])
		switch {
		case addr == netip.IPv6Unspecified():
		case model.FamilyOf(addr) == family:
			a.owner[family] = addr
		default:
			return ask{}, errMalformed
		}
	}
	for rest := data[askHeaderSize:]; len(rest) > 0; rest = rest[connectionSize:] {
		c := model.Connection{Client: parseEnd(rest), Frontend: parseEnd(rest[endSize:])}
		if model.FamilyOf(c.Frontend.Addr()) != c.Family() {
			return ask{}, errMalformed
		}
		a.connections = append(a.connections, c)
	}
	return a, nil
}

func parseAddr(data []byte) netip.Addr { return netip.AddrFrom16([addrSize]byte(data)).Unmap() }

func parseEnd(data []byte) netip.AddrPort {
	return netip.AddrPortFrom(parseAddr(data), binary.BigEndian.Uint16(data[addrSize:]))
}

func marshalAnswers(answers []answer) []byte {
	var data []byte
	for _, a := range answers {
		data = binary.BigEndian.AppendUint64(append(data, byte(a.result)), a.segments)
	}
	return data
}

// parseAnswers takes the number of connections in the ask.
func parseAnswers(data []byte, count int) ([]answer, error) {
	if len(data) != count*answerSize {
		return nil, errMalformed
	}
	var answers []answer
	for ; len(data) > 0; data = data[answerSize:] {
		if result(data[0]) > unpinnable {
			return nil, errMalformed
		}
		answers = append(answers, answer{result: result(data[0]), segments: binary.BigEndian.Uint64(data[1:])})
	}
	return answers, nil
}
