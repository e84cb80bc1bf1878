package model

import (
	"errors"
	"net/netip"
)

// The kernel's queues that hand-back reads. Their numbers are far from the low ones that other programs default to.
const (
	// StrayQueue has the segments and ICMP errors that are for a Service, and of no connection that the node knows.
	StrayQueue uint16 = 47947
	// RoutingQueue has what the agent must see before conntrack and routing do: a SYN that matches a pin,
	// and a "packet too big" that is for the node's own address.
	RoutingQueue uint16 = 47948
)

// MaxPins is the most that a node holds in each direction and family.
const MaxPins = 1 << 16

// ErrNoRoomForPins says that it holds that many.
var ErrNoRoomForPins = errors.New("the node holds as many pins as it can")

// PinDirection says at which end of a hand-back a pin is.
type PinDirection uint8

// The directions.
const (
	Away PinDirection = iota // this node gets the segments from the router, and sends them on to the owner
	Home                     // this node is the owner, and gives them their VIP back
)

// PinDirections lists both.
var PinDirections = [...]PinDirection{Away, Home}

// PerPinDirection holds one value for each [PinDirection].
type PerPinDirection[T any] [Home + 1]T

// String is the direction's name in nftables, JSON and metrics. It never changes.
func (d PinDirection) String() string { return PerPinDirection[string]{"away", "home"}[d] }

// Pin takes a connection's segments to its owner: the node whose conntrack and IPVS have it.
type Pin struct {
	Connection
	Direction PinDirection
	// Owner is the owner's address, which the segments have as their destination between the two nodes.
	Owner netip.Addr
	// Segments counts those that have matched.
	Segments uint64
}

// HandBackSettings are the operator's choices.
type HandBackSettings struct {
	Enabled bool
	KeyFile string
	// KeySecret is the Secret behind KeyFile, if the agent is to give it a key when it has none.
	KeySecret string
	Port      uint16
}

// Off says why the settings leave hand-back off. It is empty if they do not.
func (s HandBackSettings) Off() string {
	switch {
	case !s.Enabled:
		return "--hand-back is false"
	case s.KeyFile == "":
		return "there is no --agent-key-file"
	}
	return ""
}
