package model

import (
	"net/netip"
	"time"
)

// ClusterChanges is the present state of all that has changed.
type ClusterChanges struct {
	Services  map[NamespacedName]ServiceState
	Nodes     map[string]*Node // nil for one that has gone
	APIServer []netip.AddrPort // where the agent has reached the API server
	Peering   *Peering         // nil if nothing of it has changed
	Triggers  []Trigger

	Policy     *Policy            // nil if nothing of it has changed
	Namespaces map[string]*Labels // nil for one that has gone
}

// Trigger is when something happened to a pod or a Service that has since changed a slice.
type Trigger struct {
	Service NamespacedName
	Family  Family
	At      time.Time
}

// Peering is all the BGPPeers, and the Secrets that they may name.
type Peering struct {
	Specs   []*PeerSpec
	Secrets map[string]Secret
}

// ServiceState is a Service, or nil if it has gone, and all its slices.
type ServiceState struct {
	Service *Service
	Slices  []*Slice
}
