package model

import (
	"net/netip"
	"strings"
)

// ReviewedCluster is all that it takes to say what is wrong with the Advertisements, and which VIPs nothing carries.
type ReviewedCluster struct {
	Policy
	Namespaces map[string]*Labels
	Nodes      []*Labels
	Services   []*Service
	Peers      []*PeerSpec
	// HasFlagPeers says that the agents' flags are known to name a router.
	HasFlagPeers bool
}

// ObservedCluster is all that the conditions are made from, and those that the objects have now.
type ObservedCluster struct {
	ReportedCluster
	Services []*ObservedService
	Statuses map[Object]ObjectStatus
	// Config is nil unless some of it may have changed since the last view.
	Config *ReviewedCluster
}

// ObservedService is a Service as one sees it who asks why it cannot be reached. It is never modified once made.
type ObservedService struct {
	Object
	Generation   int64
	LoadBalancer bool
	// Class is the loadBalancerClass, or else the default. It is empty unless it is a LoadBalancer.
	Class LoadBalancerClass
	// Ingress has the addresses of its status.
	Ingress []netip.Addr
	// Skipped is one of them that the nodes are meant to serve, and refuse. It is not valid if there is none.
	Skipped netip.Addr
	// Proxied is nil if it is not a proxy's to serve.
	Proxied *Service
	// Conditions has any [AddressAssigned] and [Announced], in that order.
	Conditions []Condition
}

// Allocated reports whether the allocator gives a Service of the class its addresses.
func (c LoadBalancerClass) Allocated() bool { return c == PoolClass || c == NodeAddressClass }

// Mistyped reports whether the class is under Fairlead's domain, and is none of Fairlead's.
func (c LoadBalancerClass) Mistyped() bool {
	return strings.HasPrefix(string(c), "fairlead.io/") && !c.Allocated()
}

// Assignment is what the allocator has made of a Service.
type Assignment struct {
	UID string
	// Addrs are those that the Service had then, and Pools has the name of each one's pool, or "" if it is in none.
	Addrs  []netip.Addr
	Pools  []string
	Issues []Issue
}

// ServiceSummary is how a LoadBalancer Service stands, for its metrics.
type ServiceSummary struct {
	Name NamespacedName
	// HasAddress is what its status shows. AddressReason is empty unless the address is the allocator's to give.
	HasAddress    bool
	AddressReason string
	// AnnouncingNodes is the fewest of any of its addresses. It is unset unless Fairlead is to announce them.
	AnnouncingNodes Optional[int]
	AnnounceReason  string
}

// ClusterSummary is how the cluster stands, for the allocator's metrics.
type ClusterSummary struct {
	Services []ServiceSummary
	// ReportingNodes is unset while the NodeReports cannot be read.
	ReportingNodes Optional[int]
	Problems       int
}
