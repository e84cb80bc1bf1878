package model

import (
	"net/netip"
	"strings"
	"sync"
)

// Endpoint is one address of a slice.
type Endpoint struct {
	_     [0]func() // forbids ==, since equal states may have two copies
	Addr  netip.Addr
	state *EndpointState // shared, since most of a node's endpoints have the same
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
	return Endpoint{Addr: addr, state: sharedStates.intern(state)}
}

// State returns what its slice says of it.
func (e Endpoint) State() EndpointState { return *e.state }

// maxSharedStates is three for each of 5,000 nodes.
const maxSharedStates = 15_000

var sharedStates stateCache

// stateCache does the job of package unique, whose lookups can wait for the end of a garbage collection. That would
// hold up the watch, and a withdrawal with it.
type stateCache struct {
	mu     sync.Mutex
	states map[EndpointState]*EndpointState
}

// intern starts again when the cache is full, so that the nodes that have gone are forgotten.
func (c *stateCache) intern(state EndpointState) *EndpointState {
	c.mu.Lock()
	defer c.mu.Unlock()
	if shared, found := c.states[state]; found {
		return shared
	}
	if c.states == nil || len(c.states) >= maxSharedStates {
		c.states = map[EndpointState]*EndpointState{}
	}
	shared := new(state)
	c.states[state] = shared
	return shared
}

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
