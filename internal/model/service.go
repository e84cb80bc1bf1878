package model

import (
	"net/netip"
	"slices"
	"time"
)

// TrafficPolicy is a traffic policy.
type TrafficPolicy uint8

// The traffic policies.
const (
	PolicyCluster TrafficPolicy = iota
	PolicyLocal
)

func (p TrafficPolicy) String() string { return [...]string{"Cluster", "Local"}[p] }

// ReadinessOverride overrides what the slices say about endpoints that fail their probes.
type ReadinessOverride uint8

// The overrides.
const (
	AsPublished     ReadinessOverride = iota
	TolerateUnready                   // every endpoint counts as Ready
	RequireServing                    // Ready without Serving does not count
)

// AdvertiseRequest is what a Service asks about the routes to one kind of its addresses.
type AdvertiseRequest uint8

// The requests.
const (
	AdvertiseUnstated AdvertiseRequest = iota
	AdvertiseDeclined
	AdvertiseRequested
	// AdvertiseBarredByClass is the operator's word on the Service's loadBalancerClass, whatever the Service asks.
	AdvertiseBarredByClass
)

// Service is what a proxy needs of a Service object. It is never modified once made.
type Service struct {
	Name    NamespacedName
	UID     string
	Created time.Time
	// Labels are kept only if it has an address that an Advertisement can select.
	Labels Labels

	ClusterIPs      []netip.Addr // at most one of each family
	LoadBalancerIPs []netip.Addr // without those whose ipMode is Proxy
	ExternalIPs     []netip.Addr
	Ports           []Port
	// PastLimit says that it has too many ports or load balancer IPs, so that list is left out whole.
	PastLimit bool
	// UsesNodeAddrs says that LoadBalancerIPs are nodes' addresses.
	// Even one that no Node lists any more is no VIP.
	UsesNodeAddrs bool

	ExternalPolicy TrafficPolicy
	InternalPolicy TrafficPolicy
	HealthPort     uint16 // 0 for none
	// HealthPortUnreserved marks a port that the API server did not allocate.
	HealthPortUnreserved bool

	Sources   Sources
	Affinity  time.Duration // 0 for none
	Scheduler Scheduler     // empty for the node's default
	// HashSourceOnly keeps the client's port out of the hash of mh.
	HashSourceOnly    bool
	ReadinessOverride ReadinessOverride

	AdvertiseRequests PerKind[AdvertiseRequest]
	// SingleNode asks that one node carry a VIP, while the Service has affinity and the VIP's policy is Local.
	SingleNode bool
	// Attributes is nil for the many Services that ask for none. See [Service.RouteAttributes].
	Attributes *Attributes

	Issues []Issue // the parts of the object that were left out
}

// CompareAge puts the older Service first. Names break ties, so all nodes agree.
func (s *Service) CompareAge(other *Service) int {
	return Seniority{s.Created, s.Name}.Compare(Seniority{other.Created, other.Name})
}

// RouteAttributes returns what the Service asks its routes to carry.
func (s *Service) RouteAttributes() Attributes {
	if s.Attributes == nil {
		return Attributes{}
	}
	return *s.Attributes
}

// Port is one port of a Service.
type Port struct {
	Name     string
	Protocol Protocol
	Port     uint16
	NodePort uint16 // 0 for none
	// NotInStatus keeps the port off load balancer IPs that are nodes' addresses.
	NotInStatus bool
}

// Sources says who may connect. Restricted with no ranges admits nobody.
type Sources struct {
	Restricted bool
	Ranges     Prefixes // disjoint
}

// Policy returns the traffic policy that governs one kind of the Service's frontends.
func (s *Service) Policy(kind FrontendKind) TrafficPolicy {
	switch {
	case kind == DetourPort:
		return PolicyCluster
	case kind.External():
		return s.ExternalPolicy
	}
	return s.InternalPolicy
}

// Addrs returns every address that the Service names, served or not.
func (s *Service) Addrs() []netip.Addr {
	return slices.Concat(s.ClusterIPs, s.LoadBalancerIPs, s.ExternalIPs)
}

// AddrsOf returns the addresses of one of the [RoutedKinds].
func (s *Service) AddrsOf(kind FrontendKind) []netip.Addr {
	byKind := PerKind[[]netip.Addr]{
		ClusterIP:      s.ClusterIPs,
		LoadBalancerIP: s.LoadBalancerIPs,
		ExternalIP:     s.ExternalIPs,
	}
	return byKind[kind]
}
