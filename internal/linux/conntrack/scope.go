package conntrack

import (
	"encoding/binary"
	"slices"

	"github.com/mdlayher/netlink"
	"github.com/vishvananda/netlink/nl"
	"golang.org/x/sys/unix"

	"github.com/fairlead-lb/fairlead/internal/model"
)

// Numbers that package nl lacks.
const (
	attrFilter              = 25
	attrFilterOriginalFlags = 1
	attrStatusMask          = 26
	filterByProtocol        = 1 << 3
)

// scope is the entries that one dump reads. The kernel walks its whole table for each, so they are few.
// None names an address: one dump serves many frontends, and most kernels invert that match in IPv6.
type scope struct {
	family   uint8          // AF_UNSPEC for both
	protocol model.Protocol // 0 for all; the kernel takes one only with a family
	// An entry has all of the bits in with, and none of those in without. Linux before 5.15 ignores them.
	with, without Status
}

// These leave out the bulk of a table: the open connections that IPVS carries, and those that are not to a Service.
var (
	handshakes = scope{without: Assured | DNAT}
	translated = scope{with: DNAT}
)

func datagrams(family model.Family) scope {
	return scope{family: model.PerFamily[uint8]{unix.AF_INET, unix.AF_INET6}[family], protocol: model.UDP}
}

func (s Stale) scopes() []scope {
	var scopes []scope
	add := func(next scope) {
		if !slices.Contains(scopes, next) {
			scopes = append(scopes, next)
		}
	}
	for key, keep := range s {
		switch {
		case key.Protocol == model.UDP:
			add(datagrams(model.FamilyOf(key.Addr())))
		case keep.Bypassed:
			add(handshakes)
			add(translated)
		default:
			add(translated)
		}
	}
	return scopes
}

// filter returns the attributes that have the kernel leave out what is not in scope.
func (s scope) filter() *netlink.AttributeEncoder {
	body := netlink.NewAttributeEncoder()
	if s.protocol != 0 {
		body.Nested(nl.CTA_TUPLE_ORIG, func(tuple *netlink.AttributeEncoder) error {
			tuple.Nested(nl.CTA_TUPLE_PROTO, func(protocol *netlink.AttributeEncoder) error {
				protocol.Uint8(nl.CTA_PROTO_NUM, uint8(s.protocol))
				return nil
			})
			return nil
		})
		body.Nested(attrFilter, func(filter *netlink.AttributeEncoder) error {
			filter.Uint32(attrFilterOriginalFlags, filterByProtocol)
			return nil
		})
	}
	mask := s.with | s.without
	if mask != 0 {
		body.Bytes(nl.CTA_STATUS, binary.BigEndian.AppendUint32(nil, uint32(s.with)))
		body.Bytes(attrStatusMask, binary.BigEndian.AppendUint32(nil, uint32(mask)))
	}
	return body
}
