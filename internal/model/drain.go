package model

import (
	"net/netip"
	"time"
)

// Drain is a drained node, and which of its connections come from outside. It is never modified once made.
type Drain struct {
	Node Object
	// Since is when the node withdrew its routes. It tells one drain from the next.
	Since time.Time
	// Request is the token of the latest "fairlead drain", if any.
	Request string
	// Settled says that the routers have had the time to stop sending.
	Settled bool

	// VIPFrontends and NodeFrontends are those that outside clients use: at VIPs, and at the node's own addresses.
	VIPFrontends, NodeFrontends map[FrontendKey]bool
	NodeAddrs                   []netip.Addr
	// PodCIDRs and PodLink tell pods from other clients, as in [RuleSettings].
	PodCIDRs Prefixes
	PodLink  string
}

// DrainCount is how many connections from outside a drained node carries.
type DrainCount struct {
	Connections int
	// Unknown, if set, says why there is no number.
	Unknown string
}

// Drained reports whether the node is known to carry none.
func (c DrainCount) Drained() bool { return c == DrainCount{} }

// DrainReport is what an agent tells the cluster of a drain.
type DrainReport struct {
	Request string
	Drained bool
	Message string
}

// DrainMark is what a Node's annotations ask for.
type DrainMark struct {
	Drained bool
	Request string
}

// RefusedError is an answer of the API server that asking again will not change.
type RefusedError struct{ Err error }

func (e RefusedError) Error() string { return e.Err.Error() }
func (e RefusedError) Unwrap() error { return e.Err }
