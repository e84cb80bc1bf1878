package firewall

import (
	"encoding/binary"

	"github.com/mdlayher/netlink"
	"golang.org/x/sys/unix"
)

// attributes is a list of netlink attributes. One that is missing or malformed reads as empty.
type attributes []netlink.Attribute

func parseAttributes(data []byte) attributes {
	parsed, err := netlink.UnmarshalAttributes(data)
	if err != nil {
		return nil
	}
	return parsed
}

func (a attributes) bytes(kind uint16) []byte {
	for _, attribute := range a {
		if attribute.Type&^(unix.NLA_F_NESTED|unix.NLA_F_NET_BYTEORDER) == kind {
			return attribute.Data
		}
	}
	return nil
}

func (a attributes) has(kind uint16) bool          { return len(a.bytes(kind)) > 0 }
func (a attributes) text(kind uint16) string       { return unix.ByteSliceToString(a.bytes(kind)) }
func (a attributes) nested(kind uint16) attributes { return parseAttributes(a.bytes(kind)) }

// value returns the bytes of an attribute that holds nftables data.
func (a attributes) value(kind uint16) []byte { return a.nested(kind).bytes(unix.NFTA_DATA_VALUE) }

func (a attributes) number(kind uint16) uint32 {
	data := a.bytes(kind)
	if len(data) != 4 {
		return 0
	}
	return binary.BigEndian.Uint32(data)
}

func (a attributes) list(kind uint16) []attributes {
	var items []attributes
	for _, item := range a.nested(kind) {
		items = append(items, parseAttributes(item.Data))
	}
	return items
}
