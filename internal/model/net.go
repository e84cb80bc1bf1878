package model

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"

	"go4.org/netipx"
)

// Family is an IP version. It indexes [PerFamily].
type Family uint8

// The IP versions.
const (
	IPv4 Family = iota
	IPv6
)

// Families lists both IP versions.
var Families = [...]Family{IPv4, IPv6}

// PerFamily holds one value for each [Family].
type PerFamily[T any] [len(Families)]T

// FamilyOf returns the IP version of addr.
func FamilyOf(addr netip.Addr) Family {
	if addr.Is4() {
		return IPv4
	}
	return IPv6
}

func (f Family) String() string {
	return PerFamily[string]{"IPv4", "IPv6"}[f]
}

// Protocol is a transport protocol, by its IP protocol number.
type Protocol uint8

// The protocols that a Service can have.
const (
	TCP  Protocol = 6
	UDP  Protocol = 17
	SCTP Protocol = 132
)

// Protocols lists the protocols that a Service can have.
var Protocols = [...]Protocol{TCP, UDP, SCTP}

func (p Protocol) String() string {
	switch p {
	case TCP:
		return "tcp"
	case UDP:
		return "udp"
	case SCTP:
		return "sctp"
	}
	return fmt.Sprintf("protocol-%d", uint8(p))
}

// FrontendKey is what a client connects to. It identifies a frontend and its virtual server.
type FrontendKey struct {
	PackedAddrPort
	Protocol Protocol
}

// KeyOf returns the key of the frontend at an address and port.
func KeyOf(at netip.AddrPort, protocol Protocol) FrontendKey { return FrontendKey{Pack(at), protocol} }

func (k FrontendKey) String() string { return k.PackedAddrPort.String() + "/" + k.Protocol.String() }

// Compare orders keys by address, port and protocol.
func (k FrontendKey) Compare(other FrontendKey) int {
	return cmp.Or(k.PackedAddrPort.Compare(other.PackedAddrPort), cmp.Compare(k.Protocol, other.Protocol))
}

// PortRange is a range of ports that includes both ends.
type PortRange struct{ First, Last uint16 }

// Contains reports whether port is in the range.
func (r PortRange) Contains(port uint16) bool { return r.First <= port && port <= r.Last }

func (r PortRange) String() string { return fmt.Sprintf("%d-%d", r.First, r.Last) }

// Prefixes is a list of CIDRs of either family.
type Prefixes []netip.Prefix

// Contains reports whether any of the prefixes holds addr.
func (ps Prefixes) Contains(addr netip.Addr) bool {
	return slices.ContainsFunc(ps, func(p netip.Prefix) bool { return p.Contains(addr) })
}

// Of returns the prefixes of one family.
func (ps Prefixes) Of(family Family) Prefixes {
	var found Prefixes
	for _, prefix := range ps {
		if FamilyOf(prefix.Addr()) == family {
			found = append(found, prefix)
		}
	}
	return found
}

// Merged returns the fewest disjoint prefixes that cover the same addresses.
// nftables refuses a set in which ranges overlap.
func (ps Prefixes) Merged() Prefixes {
	var builder netipx.IPSetBuilder
	for _, p := range ps {
		builder.AddPrefix(p)
	}
	merged, _ := builder.IPSet() // it fails only for invalid prefixes, and leaves them out
	return merged.Prefixes()
}
