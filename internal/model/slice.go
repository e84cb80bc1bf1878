package model

import "time"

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
