package model

import "time"

// CheckSettings say how fairlead check reaches the nodes, and what their agents were told.
type CheckSettings struct {
	AddressTypes  []NodeAddressType // the preferred first
	Timeout       time.Duration
	HealthzPort   uint16
	DrainOnCordon bool
	// SpeakerOnly says that another proxy answers.
	SpeakerOnly bool
}

// ServiceSnapshot is one Service with its slices, and every Node.
type ServiceSnapshot struct {
	ServiceState
	Nodes []AddressedNode
}

// AddressedNode is a Node with all the addresses of its status, names included.
type AddressedNode struct {
	*Node
	Addresses []NodeStatusAddress
}

// NodeStatusAddress is an IP address or a host name from a Node's status.
type NodeStatusAddress struct {
	Type    NodeAddressType
	Address string
}

// NodeAddressType is the type of a [NodeStatusAddress], as the API spells it.
type NodeAddressType string

// The types of a Node's address.
const (
	NodeInternalIP  NodeAddressType = "InternalIP"
	NodeHostName    NodeAddressType = "Hostname"
	NodeExternalIP  NodeAddressType = "ExternalIP"
	NodeInternalDNS NodeAddressType = "InternalDNS"
	NodeExternalDNS NodeAddressType = "ExternalDNS"
)
