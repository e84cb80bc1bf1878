package model

import (
	"net/netip"
	"slices"
)

// Routing is what BGP needs of the host's routing rules. It is never modified once made.
type Routing struct {
	// Aggregates are those in which the node refuses to forward to an address that it does not serve. They are sorted.
	Aggregates []netip.Prefix
	// VRFs are those through which the node answers the connections that came through them. They are sorted.
	VRFs []string
}

// Equal reports whether both say the same.
func (r Routing) Equal(other Routing) bool {
	return slices.Equal(r.Aggregates, other.Aggregates) && slices.Equal(r.VRFs, other.VRFs)
}

// RoutingStatus is what the kernel has, and why it lacks the rest. It is never modified once made.
type RoutingStatus struct {
	Routing
	Problems []string
}

// Equal reports whether both say the same.
func (s RoutingStatus) Equal(other RoutingStatus) bool {
	return s.Routing.Equal(other.Routing) && slices.Equal(s.Problems, other.Problems)
}
