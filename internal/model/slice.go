package model

import (
	"net/netip"
	"strings"
	"time"
	"unique"
)

// Matches reports whether a slice's port is the one behind this port of a Service.
func (p Port) Matches(other SlicePort) bool {
	return p.Name == other.Name && p.Protocol == other.Protocol
}

// Slice is what a proxy needs of an EndpointSlice. It is never modified once made.
type Slice struct {
	Name      NamespacedName
	Service   NamespacedName
	Family    Family
	Ports     []SlicePort
	Endpoints []Endpoint
	Triggered time.Time // when the change behind this version happened, if the slice says
	Issues    []Issue   // the parts of the object that were left out
}

// SlicePort is the number that a slice's endpoints use for one port of the Service.
type SlicePort struct {
	Name     string
	Protocol Protocol
	Port     uint16
}

// Endpoint is one address of a slice.
type Endpoint struct {
	Addr  netip.Addr
	state unique.Handle[EndpointState] // most of a node's endpoints have the same
}

// EndpointState is all that a slice says of an address.
type EndpointState struct {
	Node    string
	Hints   Hints
	Ready   bool
	Serving bool
}

// NewEndpoint returns an Endpoint.
func NewEndpoint(addr netip.Addr, state EndpointState) Endpoint {
	return Endpoint{Addr: addr, state: unique.Make(state)}
}

// State returns what its slice says of it.
func (e Endpoint) State() EndpointState { return e.state.Value() }

// Hints name the nodes and zones that should use an endpoint.
type Hints struct{ Nodes, Zones Names }

// Names is a list that can be compared: each name is followed by a comma, which the API server allows in none.
type Names string

// With returns the list with one more name.
func (n Names) With(name string) Names { return n + Names(name) + "," }

// Has reports whether the name is in the list.
func (n Names) Has(name string) bool {
	for listed := range strings.SplitAfterSeq(string(n), ",") {
		if listed, complete := strings.CutSuffix(listed, ","); complete && listed == name {
			return true
		}
	}
	return false
}
