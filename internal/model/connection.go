package model

import (
	"cmp"
	"net/netip"
)

// Connection names a TCP connection by its two ends, as the client's segments have them. Both are of one family.
type Connection struct {
	Client   netip.AddrPort
	Frontend netip.AddrPort
}

// Family returns the IP version of both ends.
func (c Connection) Family() Family { return FamilyOf(c.Client.Addr()) }

// To returns the connection that the same segments would belong to if they were addressed to addr.
func (c Connection) To(addr netip.Addr) Connection {
	return Connection{Client: c.Client, Frontend: netip.AddrPortFrom(addr, c.Frontend.Port())}
}

// Compare orders connections by frontend and client.
func (c Connection) Compare(other Connection) int {
	return cmp.Or(c.Frontend.Compare(other.Frontend), c.Client.Compare(other.Client))
}

func (c Connection) String() string { return c.Client.String() + " to " + c.Frontend.String() }

// ConnectionState is what conntrack knows of a TCP connection.
type ConnectionState uint8

// The states.
const (
	Untracked  ConnectionState = iota
	Unanswered                 // its server has sent nothing
	Opening                    // the handshake lacks the client's last segment
	Open                       // either end may still send
	Closed                     // both ends have finished, or one has reset it
)

// Live reports whether a server has the connection, and still expects segments of it.
func (s ConnectionState) Live() bool { return s == Opening || s == Open }
