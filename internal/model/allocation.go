package model

import (
	"errors"
	"net/netip"
	"time"

	"go4.org/netipx"
	"k8s.io/apimachinery/pkg/labels"
)

// LoadBalancerClass is a loadBalancerClass of ours, or [OtherClass].
type LoadBalancerClass string

// The classes.
const (
	OtherClass       LoadBalancerClass = "none"
	PoolClass        LoadBalancerClass = "fairlead.io/bgp"
	NodeAddressClass LoadBalancerClass = "fairlead.io/node-addresses"
)

// ProtocolPort is a port of a Service.
type ProtocolPort struct {
	Protocol Protocol
	Number   uint16
}

// AllocatorService is what an allocator needs of any Service. It is never modified once made.
type AllocatorService struct {
	Object
	Version string
	Created time.Time
	Class   LoadBalancerClass // OtherClass also for one that is no LoadBalancer

	ClusterIPs  []netip.Addr
	ExternalIPs []netip.Addr
	StatusIPs   []netip.Addr // in its status
	// UsesNodeAddrs is set when the status says that StatusIPs are nodes' addresses.
	UsesNodeAddrs bool
	Granted       []ProtocolPort // the ports that the status lets it have there

	Labels     labels.Set
	Families   []Family
	AllOrNone  bool // one family without the other is of no use
	Local      bool
	Ports      []ProtocolPort
	Pool       string
	Requested  []netip.Addr // at most one of each family
	SharingKey string
	// Issues stop it from getting an address, since a guess would stay for good.
	Issues []Issue
}

// CompareAge orders Services by their [Seniority].
func (s *AllocatorService) CompareAge(other *AllocatorService) int {
	return Seniority{s.Created, s.Name}.Compare(Seniority{other.Created, other.Name})
}

// Pool is an AddressPool. It is never modified once made.
type Pool struct {
	Object
	Created              time.Time
	Ranges               []netipx.IPRange
	AutoAssign           bool
	AvoidBuggy           bool
	Namespaces, Services labels.Selector
	Issues               []Issue
}

// CompareAge orders pools by their [Seniority].
func (p *Pool) CompareAge(other *Pool) int {
	return Seniority{p.Created, p.Name}.Compare(Seniority{other.Created, other.Name})
}

// AllocatorNode is what an allocator needs of a Node. It is never modified once made.
type AllocatorNode struct {
	Addrs []netip.Addr
	// Public is the address to publish in each family, if the node is fit to serve.
	Public PerFamily[netip.Addr]
}

// AllocatorSlice says on which nodes an EndpointSlice has Ready endpoints.
type AllocatorSlice struct {
	Service NamespacedName
	Family  Family
	Nodes   []string
}

// AllocatorChanges is the present state of all that has changed. Nil is an object that has gone.
type AllocatorChanges struct {
	Services   map[NamespacedName]*AllocatorService
	Pools      map[NamespacedName]*Pool
	Namespaces map[NamespacedName]*labels.Set
	Nodes      map[NamespacedName]*AllocatorNode
	Slices     map[NamespacedName]*AllocatorSlice
}

// StatusWrite is a status to give one version of a Service.
type StatusWrite struct {
	Service *AllocatorService
	Addrs   []netip.Addr
	// Fence changes no address, but must give the Service a new version.
	Fence bool
}

// The failures of a status write that the allocator tells apart. After any other, the write may or may not have landed.
var (
	ErrOutdated = errors.New("the object has changed or gone")
	ErrRefused  = errors.New("the API server refuses the status")
)

// PoolUsage is how full a pool is.
type PoolUsage struct {
	Pool NamespacedName
	Used PerFamily[int]
	// Free is in decimal, since an IPv6 pool can pass any integer type. It is empty for a family that the pool lacks.
	Free    PerFamily[string]
	Problem string
}
