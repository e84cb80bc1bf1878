// Package netlinkio has what the drivers need to write a great many entries over netlink:
// attributes that are encoded in place, and a socket that sends many requests in one call.
package netlinkio

import (
	"encoding/binary"
	"iter"

	"golang.org/x/sys/unix"
)

// Attributes is a list of netlink attributes, as bytes. Reading one copies nothing, and writing one only appends.
type Attributes []byte

// With appends an attribute.
func (a Attributes) With(kind uint16, value []byte) Attributes {
	a = binary.NativeEndian.AppendUint16(a, uint16(unix.NLA_HDRLEN+len(value)))
	a = binary.NativeEndian.AppendUint16(a, kind)
	a = append(a, value...)
	return append(a, make([]byte, aligned(len(value))-len(value))...)
}

// WithNested appends a list as one attribute.
func (a Attributes) WithNested(kind uint16, inner Attributes) Attributes {
	return a.With(kind|unix.NLA_F_NESTED, inner)
}

// WithString appends text, and the zero that ends it.
func (a Attributes) WithString(kind uint16, value string) Attributes {
	return a.With(kind, append([]byte(value), 0))
}

// WithUint16 appends a number in the host's byte order.
func (a Attributes) WithUint16(kind, value uint16) Attributes {
	return a.With(kind, binary.NativeEndian.AppendUint16(make([]byte, 0, 2), value))
}

// WithUint32 appends a number in the host's byte order.
func (a Attributes) WithUint32(kind uint16, value uint32) Attributes {
	return a.With(kind, binary.NativeEndian.AppendUint32(make([]byte, 0, 4), value))
}

// WithBigEndian16 appends a number in the network's byte order.
func (a Attributes) WithBigEndian16(kind, value uint16) Attributes {
	return a.With(kind, binary.BigEndian.AppendUint16(make([]byte, 0, 2), value))
}

// WithBigEndian32 appends a number in the network's byte order.
func (a Attributes) WithBigEndian32(kind uint16, value uint32) Attributes {
	return a.With(kind, binary.BigEndian.AppendUint32(make([]byte, 0, 4), value))
}

// All yields each attribute's type and value.
func (a Attributes) All() iter.Seq2[uint16, Attributes] {
	return func(yield func(uint16, Attributes) bool) {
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

// Get returns the value of an attribute, or nil.
func (a Attributes) Get(want uint16) Attributes {
	for kind, value := range a.All() {
		if kind == want {
			return value
		}
	}
	return nil
}

// GetString returns the value of an attribute as text.
func (a Attributes) GetString(kind uint16) string { return unix.ByteSliceToString(a.Get(kind)) }

func aligned(length int) int { return (length + unix.NLA_ALIGNTO - 1) &^ (unix.NLA_ALIGNTO - 1) }
