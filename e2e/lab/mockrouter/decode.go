package mockrouter

import (
	"encoding/binary"
	"fmt"
	"net/netip"
)

// The methods here panic on a malformed message, which fails the test of the speaker that sent it.

// The path attributes of RFC 4760, and the next hop of RFC 4271.
const (
	attrNextHop = 3
	attrReach   = 14
	attrUnreach = 15
)

// Type returns the type in the header.
func (m Message) Type() Type { return Type(m[headerSize-1]) }

// Body returns what follows the header.
func (m Message) Body() []byte { return m[headerSize:] }

// ErrorCode returns a NOTIFICATION's code and subcode, as in "6/2".
func (m Message) ErrorCode() string { return fmt.Sprintf("%d/%d", m.Body()[0], m.Body()[1]) }

// Capability returns the value of an OPEN's capability, or nil.
func (m Message) Capability(code byte) []byte {
	const parametersAt = 10
	for parameters := m.Body()[parametersAt:]; len(parameters) > 0; {
		var list []byte
		list, parameters = cut(parameters[1:], 1)
		for len(list) > 0 {
			value, rest := cut(list[1:], 1)
			if list[0] == code {
				return value
			}
			list = rest
		}
	}
	return nil
}

// Attributes returns an UPDATE's path attributes by their types.
func (m Message) Attributes() map[byte][]byte {
	const extendedLength = 0x10
	_, rest := cut(m.Body(), 2)
	list, _ := cut(rest, 2)
	attributes := map[byte][]byte{}
	for len(list) > 0 {
		flags, kind := list[0], list[1]
		lengthSize := 1
		if flags&extendedLength != 0 {
			lengthSize = 2
		}
		attributes[kind], list = cut(list[2:], lengthSize)
	}
	return attributes
}

// Changes returns what an UPDATE says, in lines such as
// "192.0.2.7/32 via 10.0.0.1", "192.0.2.7/32 withdrawn" and "End-of-RIB for AFI 1".
func (m Message) Changes() []string {
	withdrawn, rest := cut(m.Body(), 2)
	_, announced := cut(rest, 2)
	attributes := m.Attributes()
	changes := describe(IPv4, withdrawn, "withdrawn")
	changes = append(changes, describe(IPv4, announced, via(attributes[attrNextHop]))...)
	if reach := attributes[attrReach]; reach != nil {
		nextHop, rest := cut(reach[3:], 1)
		changes = append(changes, describe(AFI(reach[1]), rest[1:], via(nextHop))...)
	}
	family := IPv4
	if unreach := attributes[attrUnreach]; unreach != nil {
		family = AFI(unreach[1])
		changes = append(changes, describe(family, unreach[3:], "withdrawn")...)
	}
	if len(changes) == 0 {
		return []string{EndOfRIB(family)}
	}
	return changes
}

// EndOfRIB returns the line that [Message.Changes] has for that marker.
func EndOfRIB(family AFI) string { return fmt.Sprint("End-of-RIB for AFI ", family) }

func via(nextHop []byte) string {
	addr, _ := netip.AddrFromSlice(nextHop)
	return "via " + addr.String()
}

func describe(family AFI, prefixes []byte, what string) []string {
	var lines []string
	for len(prefixes) > 0 {
		bits := int(prefixes[0])
		end := 1 + (bits+7)/8
		var raw [16]byte
		copy(raw[:], prefixes[1:end])
		addr := netip.AddrFrom16(raw)
		if family == IPv4 {
			addr = netip.AddrFrom4([4]byte(raw[:4]))
		}
		lines = append(lines, fmt.Sprint(netip.PrefixFrom(addr, bits), " ", what))
		prefixes = prefixes[end:]
	}
	return lines
}

// cut splits off a value that has its length in front.
func cut(data []byte, lengthSize int) (value, rest []byte) {
	length := int(data[0])
	if lengthSize == 2 {
		length = int(binary.BigEndian.Uint16(data))
	}
	return data[lengthSize:][:length], data[lengthSize+length:]
}
