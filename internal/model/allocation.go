package model

import (
	"cmp"
	"errors"
	"fmt"
	"net/netip"
	"slices"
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
	Record        AllocationRecord

	Labels     labels.Set
	Families   []Family
	AllOrNone  bool // one family without the other is of no use
	Local      bool
	Ports      []ProtocolPort
	Pool       string
	Requested  []netip.Addr // at most one of each family
	SharingKey string
	// MetalLBKey is set when the sharing key is from MetalLB's annotation.
	MetalLBKey bool
	// LocalSelector is the selector of its pods, under policy Local alone.
	LocalSelector string
	// Issues stop it from getting an address, since a guess would stay for good.
	Issues []Issue
}

// AllocationRecord is what a Service's status says of how it came by its addresses from the pools.
type AllocationRecord struct {
	// Pool is the pool that the Service named when its addresses were last settled, or empty if it named none.
	// If it now names another, it has been edited. It is unset where another program wrote the addresses.
	Pool Optional[string]
	// Swapping says that the Service has given up an address for a swap, and still waits for one that it names.
	Swapping bool
}

// CompareAge orders Services by their [Seniority].
func (s *AllocatorService) CompareAge(other *AllocatorService) int {
	return Seniority{s.Created, s.Name}.Compare(Seniority{other.Created, other.Name})
}

// Pool is an AddressPool. It is never modified once made.
type Pool struct {
	Object
	Generation           int64
	Created              time.Time
	Ranges               []netipx.IPRange
	AutoAssign           bool
	AvoidBuggy           bool
	Priority             Optional[int64]
	Namespaces, Services Selector
	Issues               []Issue
}

// Selector is a [labels.Selector] or a [SelectorUnion].
type Selector interface {
	Matches(labels.Labels) bool
	// Empty reports whether it has no condition, and so matches everything.
	Empty() bool
	String() string
}

// SelectorUnion matches what any of its selectors does.
type SelectorUnion []labels.Selector

// Matches implements [Selector].
func (u SelectorUnion) Matches(set labels.Labels) bool {
	return slices.ContainsFunc(u, func(selector labels.Selector) bool { return selector.Matches(set) })
}

// Empty implements [Selector].
func (u SelectorUnion) Empty() bool { return slices.ContainsFunc(u, labels.Selector.Empty) }

func (u SelectorUnion) String() string { return fmt.Sprintf("any of %q", []labels.Selector(u)) }

// ComparePriority orders pools as they are tried: the lowest number first, those without one last, and then by age.
func (p *Pool) ComparePriority(other *Pool) int {
	switch {
	case p.Priority.Set == other.Priority.Set:
		return cmp.Or(cmp.Compare(p.Priority.Value, other.Priority.Value), p.CompareAge(other))
	case p.Priority.Set:
		return -1
	}
	return +1
}

// CompareAge orders pools by their [Seniority].
func (p *Pool) CompareAge(other *Pool) int {
	return Seniority{p.Created, p.Name}.Compare(Seniority{other.Created, other.Name})
}

// AllocatorNode is what an allocator needs of a Node. It is never modified once made.
type AllocatorNode struct {
	Addrs    []netip.Addr
	Reserved Reservations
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
	Reserved   map[ReservationSource]*Reservations
}

// StatusWrite is a status to give one version of a Service.
type StatusWrite struct {
	Service *AllocatorService
	Addrs   []netip.Addr
	Record  AllocationRecord
	// Fence changes no address, but must give the Service a new version.
	Fence bool
}

// KeepsAddrs reports whether the write has nothing to change in the Service's load balancer status.
func (w StatusWrite) KeepsAddrs() bool {
	fromPools := w.Service.Class == PoolClass && !w.Service.UsesNodeAddrs
	return w.Fence || fromPools && slices.Equal(w.Addrs, w.Service.StatusIPs)
}

// The failures of a status write that the allocator tells apart. After any other, the write may or may not have landed.
var (
	ErrOutdated = errors.New("the object has changed or gone")
	ErrRefused  = errors.New("the API server refuses the status")
)

// PoolUsage is how full a pool is.
type PoolUsage struct {
	Pool       Object
	Generation int64
	Used       PerFamily[int]
	// Free is in decimal, since an IPv6 pool can pass any integer type. It is empty for a family that the pool lacks.
	Free PerFamily[string]
	// Problem is the first of its issues, if it has any.
	Problem Issue
}
