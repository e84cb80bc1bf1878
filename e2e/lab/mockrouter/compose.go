package mockrouter

import (
	"bytes"
	"encoding/binary"
	"math"
	"slices"
)

const (
	headerSize = 19
	maxSize    = 4096
)

var marker = bytes.Repeat([]byte{0xff}, 16)

// Type is that of a message.
type Type uint8

// The types of RFC 4271 and RFC 2918.
const (
	TypeOpen Type = iota + 1
	TypeUpdate
	TypeNotification
	TypeKeepalive
	TypeRouteRefresh
)

// AFI is an address family, whose unicast routes are meant.
type AFI uint8

// The families.
const (
	IPv4 AFI = 1
	IPv6 AFI = 2
)

const safiUnicast = 1

// The codes of capabilities.
const (
	CapMultiprotocol   = 1
	CapRouteRefresh    = 2
	CapExtendedNextHop = 5
	CapGracefulRestart = 64
	CapFourByteASN     = 65
)

// Message is bytes on the wire.
type Message []byte

// New puts a correct header before any body.
func New(kind Type, body ...byte) Message { return WithLength(headerSize+len(body), kind, body...) }

// WithLength puts a header that claims that length before a body.
func WithLength(length int, kind Type, body ...byte) Message {
	return slices.Concat(marker, twoBytes(length), []byte{byte(kind)}, body)
}

func twoBytes(n int) []byte { return binary.BigEndian.AppendUint16(nil, uint16(n)) }

// Keepalive returns one.
func Keepalive() Message { return New(TypeKeepalive) }

// Refresh asks for a family's routes again.
func Refresh(family AFI) Message { return New(TypeRouteRefresh, 0, byte(family), 0, safiUnicast) }

// Open is what the router offers.
type Open struct {
	ASN             uint32
	HoldTime        int // in seconds
	Families        []AFI
	GracefulRestart bool
	ExtendedNextHop bool
	TwoByteASN      bool   // it is too old for longer ones
	More            []byte // capabilities, as they are
}

// Message returns the OPEN, with the identifier 192.0.2.1.
func (o Open) Message() Message {
	const version, asTrans, capabilitiesParameter = 4, 23456, 2
	capabilities := []byte{CapRouteRefresh, 0}
	for _, family := range o.Families {
		capabilities = append(capabilities, CapMultiprotocol, 4, 0, byte(family), 0, safiUnicast)
	}
	if !o.TwoByteASN {
		capabilities = binary.BigEndian.AppendUint32(append(capabilities, CapFourByteASN, 4), o.ASN)
	}
	if o.GracefulRestart {
		capabilities = append(capabilities, CapGracefulRestart, byte(2+4*len(o.Families)), 0, 120)
		for _, family := range o.Families {
			capabilities = append(capabilities, 0, byte(family), safiUnicast, 0)
		}
	}
	if o.ExtendedNextHop {
		capabilities = append(capabilities, CapExtendedNextHop, 6, 0, byte(IPv4), 0, safiUnicast, 0, byte(IPv6))
	}
	capabilities = append(capabilities, o.More...)
	asn := int(o.ASN)
	if asn > math.MaxUint16 {
		asn = asTrans
	}
	return New(TypeOpen, slices.Concat([]byte{version}, twoBytes(asn), twoBytes(o.HoldTime), []byte{192, 0, 2, 1},
		[]byte{byte(len(capabilities) + 2), capabilitiesParameter, byte(len(capabilities))}, capabilities)...)
}

// Update returns an UPDATE with these attributes and IPv4 routes, as they are.
func Update(attributes, routes []byte) Message {
	return New(TypeUpdate, slices.Concat(twoBytes(0), twoBytes(len(attributes)), attributes, routes)...)
}

// Routes returns an UPDATE with some of the host routes in 11.0.0.0/8.
func Routes(asn uint32, first, count int) Message {
	origin := []byte{0x40, 1, 1, 0}
	path := binary.BigEndian.AppendUint32([]byte{0x40, 2, 6, 2, 1}, asn)
	nextHop := []byte{0x40, 3, 4, 192, 0, 2, 1}
	var routes []byte
	for n := first; n < first+count; n++ {
		routes = append(routes, 32, 11, byte(n>>16), byte(n>>8), byte(n))
	}
	return Update(slices.Concat(origin, path, nextHop), routes)
}

// MalformedUpdates returns UPDATEs that are framed well, and wrong inside.
func MalformedUpdates() []Message {
	route := []byte{32, 11, 0, 0, 1}
	origin := []byte{0x40, 1, 1, 0}
	path := []byte{0x40, 2, 6, 2, 1, 0, 0, 0xfd, 0xe8}
	nextHop := []byte{0x40, 3, 4, 192, 0, 2, 1}
	as4Path := []byte{0xc0, 17, 6, 2, 1, 0, 0, 0xfd, 0xe8}
	return []Message{
		Update(slices.Concat(as4Path, origin, nextHop, path), route),     // AS4_PATH before AS_PATH
		Update(slices.Concat(origin, path, []byte{0x40, 3, 0}), route),   // an empty next hop
		Update(slices.Concat(origin, path, []byte{0x40, 99, 0}), route),  // well known, and unknown
		Update(slices.Concat(origin, []byte{0x40, 2, 2, 2, 200}), route), // a path that is cut short
		Update([]byte{0x80, 14, 4, 0, 2, 1, 200}, nil),                   // a next hop that is
		Update(slices.Concat(origin, path, nextHop), []byte{200, 1}),     // a prefix of 200 bits
		New(TypeUpdate, 0xff, 0xff, 0xff, 0xff),                          // lengths beyond the message
	}
}
