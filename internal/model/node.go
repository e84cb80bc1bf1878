package model

import "net/netip"

// Node is what a proxy needs of a Node object. It is never modified once made.
type Node struct {
	Name        string
	UID         string
	Zone        string
	Addrs       []netip.Addr // InternalIPs first, then ExternalIPs
	InternalIPs int          // how many of Addrs
	PodCIDRs    Prefixes

	Ready              bool
	ShuttingDown       bool // the kubelet is stopping every pod
	KubeletSilent      bool // the node controller has replaced what the kubelet last said
	Deleting           bool
	ScalingDown        bool // the cluster autoscaler is about to delete it
	NetworkUnavailable bool
	ExcludedFromLB     bool
	Cordoned           bool
	Drained            bool

	// These are kept only for this node.
	Labels      map[string]string
	ASN         uint32
	SourceAddrs []netip.Addr
	Issues      []Issue
	// DrainRequest is the token of the latest "fairlead drain".
	DrainRequest string

	// SourceUnreadable means that a source address is named, and that SourceAddrs lacks it.
	SourceUnreadable bool
}
