package model

import (
	"net"
	"net/netip"
	"slices"
	"time"
)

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

// MaxLayer2VIPs is the most addresses that a node takes on for one link.
const MaxLayer2VIPs = 8192

// MAC is an Ethernet address.
type MAC [6]byte

func (m MAC) String() string { return net.HardwareAddr(m[:]).String() }

// Layer2Timers say how long the other nodes on a link wait for this one before they take its VIPs.
type Layer2Timers struct {
	// Timeout is for a node from which nothing is heard.
	Timeout time.Duration
	// RestartTime is for one whose agent has stopped in good order, while its kernel answers.
	RestartTime time.Duration
}

// Layer2VIP is an address that an Advertisement puts on some of this node's links.
type Layer2VIP struct {
	Links Layer2Links
	// Served says that this node can serve it now.
	Served bool
}

// Layer2Owner says who answers for a VIP on one link.
type Layer2Owner struct {
	Link string
	Node string // empty if none does
	Here bool
	// Silent says that the owner's agent is not heard, and that its kernel is.
	Silent bool
}

// Layer2Segment is how one link's election stands.
type Layer2Segment struct {
	Link    string
	Members int // the other nodes that are heard
	VIPs    int
	Owned   int
}

// Layer2Problem is a fault with its remedy.
type Layer2Problem struct {
	VIP     netip.Addr // not valid if the fault is the node's
	Message string
}
