package model

import "time"

// InspectedKind is a resource that a command can do without, by its name in the API.
type InspectedKind string

// The kinds.
const (
	InspectedServices       InspectedKind = "services"
	InspectedReports        InspectedKind = "nodereports"
	InspectedPeers          InspectedKind = "bgppeers"
	InspectedPools          InspectedKind = "addresspools"
	InspectedAdvertisements InspectedKind = "advertisements"
	InspectedLease          InspectedKind = "leases"
)

// Inspection is what a command has read of a cluster, at one time.
type Inspection struct {
	ReportedCluster
	// Cluster is the name of the kubeconfig's context, or else the API server's address.
	Cluster string
	// Hosts are the Nodes. Like all the lists, they are in the order of their names.
	Hosts          []AddressedNode
	Services       []*InspectedService
	Pools          []InspectedPool
	Advertisements []InspectedAdvertisement
	Allocator      AllocatorLease
	// Unread says why a kind that was asked for is missing. Of Services, one namespace may have been read.
	Unread map[InspectedKind]*RemediableError
}

// InspectedService is a Service with all that it takes to explain it. Its Class is empty if it names none.
type InspectedService struct {
	*ObservedService
	// Selector is as kubectl's -l takes it.
	Selector string
	// NamedTargets has the targetPorts that are names, by the names of their ports. It is empty with no selector.
	NamedTargets map[string]string
	// Balancers are the entries of its status that no node is meant to serve: host names, addresses whose ipMode
	// is Proxy, and all addresses under kube-router's skiplbips.
	Balancers []string
	// Slices are read only for the Services that are explained.
	Slices []*Slice
}

// InspectedPool is an AddressPool's status.
type InspectedPool struct {
	Name  string
	Used  PerFamily[int]
	Free  PerFamily[string] // as in [PoolUsage]
	Ready Condition
}

// InspectedAdvertisement is an Advertisement's status.
type InspectedAdvertisement struct {
	Name  string
	Ready Condition
}

// AllocatorLeaseName is that of the Lease for which the allocators compete.
const AllocatorLeaseName = "fairlead-allocator"

// AllocatorLease is that Lease. It is the zero value if there is none.
type AllocatorLease struct {
	Namespace string
	Holder    string
	// Expires is by the API server's clock.
	Expires time.Time
}

// Held reports whether an allocator leads, at a time by the API server's clock.
func (l AllocatorLease) Held(now time.Time) bool { return l.Holder != "" && !now.After(l.Expires) }

// ProbeMode says when fairlead check asks the nodes' health ports.
type ProbeMode string

// The modes.
const (
	// ProbeAuto asks, but does without if no node can be reached and the Service needs no health port.
	ProbeAuto   ProbeMode = "auto"
	ProbeAlways ProbeMode = "always"
	ProbeNever  ProbeMode = "never"
)
