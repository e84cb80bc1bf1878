package nft

import (
	"encoding/binary"
	"iter"

	"golang.org/x/sys/unix"
)

// Numbers that package unix lacks.
const (
	attrTableHandle   = 4
	attrKeyEnd        = 10
	attrConcatenation = 2 // within a set's description
	attrFieldSize     = 1 // within that
	flagCatchAll      = 2
	flagConcatenation = 0x80
)

// attributes is a list of netlink attributes, as bytes. Reading one copies nothing: a set may have a great many.
type attributes []byte

func (a attributes) with(kind uint16, value []byte) attributes {
	a = binary.NativeEndian.AppendUint16(a, uint16(unix.NLA_HDRLEN+len(value)))
	a = binary.NativeEndian.AppendUint16(a, kind)
	a = append(a, value...)
	return append(a, make([]byte, aligned(len(value))-len(value))...)
}

func (a attributes) withNested(kind uint16, inner attributes) attributes {
	return a.with(kind|unix.NLA_F_NESTED, inner)
}

func (a attributes) withString(kind uint16, value string) attributes {
	return a.with(kind, append([]byte(value), 0))
}

func (a attributes) withUint32(kind uint16, value uint32) attributes {
	return a.with(kind, binary.BigEndian.AppendUint32(nil, value))
}

// all yields each attribute's type and value.
func (a attributes) all() iter.Seq2[uint16, attributes] {
	return func(yield func(uint16, attributes) bool) {
		for rest := a; len(rest) >= unix.NLA_HDRLEN; {
			length := int(binary.NativeEndian.Uint16(rest))
			kind := binary.NativeEndian.Uint16(rest[2:]) &^ (unix.NLA_F_NESTED | unix.NLA_F_NET_BYTEORDER)
			if length < unix.NLA_HDRLEN || length > len(rest) {
				return
			}
			if !yield(kind, rest[unix.NLA_HDRLEN:length:length]) {
				return
			}
			rest = rest[min(aligned(length), len(rest)):]
		}
	}
}

// get returns the value of an attribute, or nil.
func (a attributes) get(want uint16) attributes {
	for kind, value := range a.all() {
		if kind == want {
			return value
		}
	}
	return nil
}

func (a attributes) getString(kind uint16) string { return unix.ByteSliceToString(a.get(kind)) }

func aligned(length int) int { return (length + unix.NLA_ALIGNTO - 1) &^ (unix.NLA_ALIGNTO - 1) }
