package model

import (
	"net/netip"
	"slices"
)

// Role says what a frontend does with an endpoint, and why.
type Role uint8

// The roles. The first three make an endpoint a real server.
const (
	RoleReady      Role = iota // takes new connections
	RoleLastResort             // terminating, but takes new connections as nothing in scope is Ready
	RoleStandby                // terminating, and keeps only its open connections
	RoleNotReady               // neither Ready nor Serving
	RoleOtherNode              // left out by a Local policy
	RoleHintedAway             // left out by topology hints
)

func (r Role) String() string {
	return [...]string{"ready", "last-resort", "standby", "not-ready", "other-node", "hinted-away"}[r]
}

// Reason says why an endpoint has the role.
func (r Role) Reason() string {
	return [...]string{
		RoleReady:      "it is Ready",
		RoleLastResort: "it is terminating, but none in scope is Ready",
		RoleStandby:    "it is terminating, so it keeps only its open connections",
		RoleNotReady:   "it is neither Ready nor Serving",
		RoleOtherNode:  "it is on another node, and the traffic policy is Local",
		RoleHintedAway: "topology hints give it to other nodes",
	}[r]
}

// Active reports whether the endpoint gets new connections.
func (r Role) Active() bool { return r <= RoleLastResort }

// Eligible reports whether the endpoint is Ready or Serving, and in scope.
func (r Role) Eligible() bool { return r <= RoleStandby }

// Written reports whether an endpoint in this role is made a real server.
// A UDP flow has no end to wait for: at weight 0 it would stay for ever.
func (r Role) Written(protocol Protocol) bool {
	return r.Active() || r == RoleStandby && protocol != UDP
}

// Backend is an endpoint as one frontend sees it.
type Backend struct {
	Addr  PackedAddrPort
	Role  Role
	Local bool
	// Nodeless says that its slice names no node, so it may be on this one all the same.
	Nodeless bool
}

// Backends is every endpoint of a Service's port, used or not, in address order.
type Backends []Backend

// Find returns the backend at addr.
func (bs Backends) Find(addr netip.AddrPort) (Backend, bool) {
	i, found := slices.BinarySearchFunc(bs, Pack(addr), func(b Backend, addr PackedAddrPort) int {
		return b.Addr.Compare(addr)
	})
	if !found {
		return Backend{}, false
	}
	return bs[i], true
}

// Usable reports whether any backend gets new connections.
func (bs Backends) Usable() bool {
	return slices.ContainsFunc(bs, func(b Backend) bool { return b.Role.Active() })
}
