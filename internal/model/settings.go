package model

import (
	"net/netip"
	"slices"
	"time"
)

// AllocatorSettings are the operator's choices.
type AllocatorSettings struct {
	// NodeAddressClass turns that class on.
	NodeAddresses bool
	RefusedPorts  []PortRange
	// Reserved is kept out of the pools, besides what API objects reserve.
	Reserved Reservations
	// IgnoreFoundPodRanges leaves only the pod ranges that are in Reserved.
	IgnoreFoundPodRanges bool
}

// IPVSTimeouts are the idle times after which IPVS forgets a connection. Zero leaves one as it is.
type IPVSTimeouts struct{ TCP, TCPFin, UDP time.Duration }

// ConntrackSettings is the size and the timeouts of the connection table. Zero leaves one as it is.
type ConntrackSettings struct {
	MaxPerCore, Min              int
	TCPEstablished, TCPCloseWait time.Duration
	UDP, UDPStream               time.Duration
	TCPBeLiberal                 bool
}

// BGPSettings are what the flags say of BGP.
type BGPSettings struct {
	ASN       uint32
	RouterID  netip.Addr // not valid when left to the agent
	Namespace string     // of the Secrets
	Specs     []*PeerSpec
	YieldTo   YieldTo
}

// OtherProxySettings say how a speaker-only agent checks the proxy that forwards for it.
type OtherProxySettings struct {
	Healthz netip.AddrPort // not valid if it has none
	// Timeout is how long it may give no answer.
	Timeout time.Duration
}

// The default ports of a speaker-only agent, which leaves kube-proxy's alone. They follow [DefaultAgentPort].
const (
	SpeakerHealthzPort = 7948
	SpeakerMetricsPort = 7949
)

// PlanSettings are the operator's choices of what a node serves and advertises.
type PlanSettings struct {
	NodeName  string
	Scheduler Scheduler
	NoIPv6    bool // the kernel has it turned off
	// SpeakerOnly says that another proxy forwards the packets, and has the health ports.
	SpeakerOnly bool
	// PodRanges are the cluster's pod addresses, if known. No external IP may lie in them.
	PodRanges Prefixes

	// NodePortRanges limits the node's addresses that serve NodePorts. In a family
	// that has none, and without NodePortPrimary, all of them do.
	NodePortRanges  Prefixes
	NodePortPrimary bool
	// ExternalIPRanges limits the external IPs. With none, all are allowed.
	ExternalIPRanges Prefixes
	// No Service may take these on a node's address: the operator's list, and the agent's own TCP ports.
	RefusedPorts []PortRange
	AgentPorts   []uint16

	AdvertiseLoadBalancerIP bool
	AdvertiseExternalIP     bool
	AdvertiseClusterIP      bool
	// AdvertiseOnRequest lists further kinds, which are advertised for the Services that ask.
	AdvertiseOnRequest []FrontendKind
	// AdvertiseTerminating keeps a Local route while terminating endpoints here still serve.
	AdvertiseTerminating bool
	// IgnoreExcludeLabel advertises from nodes that are labelled as excluded from load balancers.
	IgnoreExcludeLabel bool
	DrainOnCordon      bool
}

// Advertises reports whether the flags allow a route to this kind of the Service's addresses.
func (s PlanSettings) Advertises(service *Service, kind FrontendKind) bool {
	return service.AdvertiseRequests[kind] == AdvertiseRequested && slices.Contains(s.AdvertiseOnRequest, kind) ||
		kind == ClusterIP && s.AdvertiseClusterIP ||
		kind == LoadBalancerIP && s.AdvertiseLoadBalancerIP ||
		kind == ExternalIP && s.AdvertiseExternalIP
}

// RuleSettings are the operator's choices that the nftables rules depend on.
type RuleSettings struct {
	// Pods are known by their addresses, or else by the link that they arrive on.
	PodCIDRs Prefixes
	// PodLink is a link's name, or the start of names followed by "*". The caller has validated it.
	PodLink       string
	MasqueradeAll bool
	NodePorts     PortRange
	IPv6Source    FixedSource
	// HandBack gives strays to the agent, and has the maps of pins.
	HandBack bool
}

// FixedSource is an address to masquerade as, in place of the kernel's choice. The zero value leaves it to the kernel.
type FixedSource struct {
	Addr netip.Addr
	// ExceptLinks are the indexes of the links on which the kernel's choice stands.
	ExceptLinks []int
}

// Equal reports whether both say the same.
func (s FixedSource) Equal(other FixedSource) bool {
	return s.Addr == other.Addr && slices.Equal(s.ExceptLinks, other.ExceptLinks)
}
