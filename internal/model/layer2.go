package model

import "slices"

// Layer2Links says on which links ARP or NDP is answered for a VIP. The zero value is on none.
type Layer2Links struct {
	// BySubnet takes the links whose subnet holds the VIP.
	BySubnet bool
	// Names takes these too. They are sorted.
	Names []string
}

// IsZero reports whether no link is asked for.
func (l Layer2Links) IsZero() bool { return !l.BySubnet && len(l.Names) == 0 }

// Equal reports whether both ask for the same.
func (l Layer2Links) Equal(other Layer2Links) bool {
	return l.BySubnet == other.BySubnet && slices.Equal(l.Names, other.Names)
}
