package model

import (
	"net/netip"
	"slices"
	"time"
)

// Peer is one router, and how we speak to it.
type Peer struct {
	// Origin is the object that hears of the session's problems.
	Origin Object
	// Spec is what the peer was made from.
	Spec *PeerSpec
	Session
	Export
	BFD BFDTimers
	// SourceNamed means that the operator chose the session's Source.
	SourceNamed bool
}

// Session is the part of a Peer that cannot change without a new session.
type Session struct {
	Address  netip.AddrPort // a link-local one has its link as the zone
	Source   netip.Addr     // left to the kernel if not valid
	VRF      string         // empty for none
	ASN      uint32         // 0 for any but LocalASN
	LocalASN uint32
	RouterID netip.Addr
	Families PerFamily[bool]
	Password Password
	HoldTime time.Duration
	// Multihop is the TTL of an eBGP session, or 0 for a neighbour.
	Multihop uint8
	// TTLSecurity sends with a TTL of 255, and takes only what has come no further than Multihop allows.
	TTLSecurity bool
	// RestartTime is how long the router keeps our routes while we restart, or 0 for not at all.
	RestartTime time.Duration
	// Withheld, if set, says why the router must not be dialled.
	Withheld string
}

// IsIBGP reports whether the router is in our own AS.
func (s Session) IsIBGP() bool { return s.ASN == s.LocalASN }

// Export is what the router is sent.
type Export struct {
	// NextHops has an address for each family to send. An unspecified one stands for the session's own.
	NextHops    PerFamily[netip.Addr]
	Communities []Community
	Weighted    bool
	Audience
}

// Equal reports whether both give the router the same routes.
func (e Export) Equal(other Export) bool {
	return e.NextHops == other.NextHops && e.Weighted == other.Weighted && e.PeerName == other.PeerName &&
		slices.Equal(e.Communities, other.Communities) && slices.Equal(e.Prefixes, other.Prefixes)
}

// Offers reports whether the peer is sent routes of a family, if it takes them.
func (p Peer) Offers(family Family) bool { return p.Families[family] && p.NextHops[family].IsValid() }

// Carries reports whether the peer is sent a route, if it takes its family.
func (p Peer) Carries(prefix netip.Prefix, offer Offer) bool {
	servable := p.VRF == "" || !offer.OnHost
	return servable && p.Offers(FamilyOf(prefix.Addr())) && offer.Reaches(p.Audience, prefix)
}

// SessionStatus is how one session stands. While it is up, its ASN is the one that the router gave.
type SessionStatus struct {
	Peer
	Up        bool
	Since     time.Time
	LastError string
	BFDState  BFDState // AdminDown without BFD
	// Declined has the families that the router has not negotiated, or not with our next hop.
	Declined PerFamily[bool]
}

// Carries reports whether the router hears of a route whenever the session is up, as far as is known.
func (s SessionStatus) Carries(prefix netip.Prefix, offer Offer) bool {
	return s.Peer.Carries(prefix, offer) && !s.Declined[FamilyOf(prefix.Addr())]
}

// YieldTo is what of another BGP speaker on the node keeps a router from being dialled.
type YieldTo string

// The choices, the most careful first.
const (
	YieldToListener YieldTo = "listener" // or its session
	YieldToSession  YieldTo = "session"
	YieldToNone     YieldTo = "none"
)

// UnnumberedLink is a link whose router learns this node's address from router advertisements.
type UnnumberedLink struct {
	Name string
	// Origin is the object that hears when they cannot be sent.
	Origin Object
}
