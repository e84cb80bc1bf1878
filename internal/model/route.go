package model

import "iter"

// RouteReason says why an address is advertised or withheld, or why a health port passes or fails.
type RouteReason uint8

// The reasons to withhold a route, then the reasons to advertise one.
const (
	NoService RouteReason = iota
	NodeAddress
	NotServed
	KindNotAdvertised
	OptedOut
	ClassNotAdvertised
	AdvertisementInvalid
	AdvertisementUndecided
	NodeNotSelected
	NodeDeleting
	NodeShuttingDown
	NodeDrained
	NodeNetworkUnavailable
	NodeExcluded
	NodeNotReady
	NoNodeAddress
	ProxyUnhealthy
	ForwardingOff
	NoEndpoints
	NoLocalEndpoints
	LocalTerminating
	StaleView
	NotApplied
	Stuck

	ClusterEndpoints
	LocalEndpoints
	LastEndpoints
	KeptWhileTerminating
)

var routeReasons = [...]struct{ code, text string }{
	NoService:            {"no-service", "no Service has the address"},
	NodeAddress:          {"node-address", "the address is a node's own"},
	NotServed:            {"not-served", "this node serves nothing at the address"},
	KindNotAdvertised:    {"kind-not-advertised", "the flags do not advertise this kind of address"},
	OptedOut:             {"opted-out", "the Service's annotation turns its route off"},
	ClassNotAdvertised:   {"class-not-advertised", "--advertise-classes leaves out the Service's loadBalancerClass"},
	AdvertisementInvalid: {"advertisement-invalid", "an Advertisement that selects it is invalid; see its conditions"},
	AdvertisementUndecided: {
		"advertisement-undecided", "an Advertisement may select it by a pool or a namespace that is missing or unread",
	},
	NodeNotSelected:        {"node-not-selected", "the nodeSelectors of its Advertisements leave the node out"},
	ProxyUnhealthy:         {"proxy-unhealthy", "the node's other proxy fails its health check"},
	NodeDeleting:           {"node-deleting", "the node is being deleted"},
	NodeShuttingDown:       {"node-shutting-down", "the node is shutting down"},
	NodeDrained:            {"node-drained", "the node is drained"},
	NodeNetworkUnavailable: {"node-network-unavailable", "the node's network is unavailable"},
	NodeExcluded:           {"node-excluded", "the node is excluded from load balancers"},
	NodeNotReady:           {"node-not-ready", "the node has not been Ready since it started"},
	ForwardingOff:          {"forwarding-off", "a sysctl keeps the node from forwarding the family"},
	NoNodeAddress:          {"no-node-address", "the node has no address of the family"},
	NoEndpoints:            {"no-endpoints", "the Service has no usable endpoint"},
	NoLocalEndpoints:       {"no-local-endpoints", "the node has no endpoint"},
	LocalTerminating:       {"local-terminating", "the node's endpoints are terminating"},
	StaleView:              {"stale-view", "the API server is out of reach, so the endpoints here may be gone"},
	Stuck:                  {"stuck", "a change has waited for the kernel for longer than --stuck-after"},
	NotApplied:             {"not-applied", "the kernel is not programmed"},
	ClusterEndpoints:       {"cluster-endpoints", "the Service has endpoints"},
	LocalEndpoints:         {"local-endpoints", "the node has a Ready endpoint"},
	LastEndpoints: {
		"last-endpoints", "the node's endpoints are terminating, but no node has a Ready one",
	},
	KeptWhileTerminating: {"kept-while-terminating", "the node's terminating endpoints still serve"},
}

// RouteReasons yields every reason.
func RouteReasons() iter.Seq[RouteReason] {
	return func(yield func(RouteReason) bool) {
		for r := range RouteReason(len(routeReasons)) {
			if !yield(r) {
				return
			}
		}
	}
}

func (r RouteReason) String() string { return routeReasons[r].text }

// Code is the reason's name in JSON and in metrics. It never changes.
func (r RouteReason) Code() string { return routeReasons[r].code }

// Advertised reports whether the reason is one to advertise.
func (r RouteReason) Advertised() bool { return r >= ClusterEndpoints }

// Routable reports whether the flags would let a Service's address have a route at all.
func (r RouteReason) Routable() bool { return r != NoService && r != KindNotAdvertised }

// OfNode reports whether the reason to withhold lies with the node or its kernel, and so may hit every VIP at once.
func (r RouteReason) OfNode() bool {
	return r >= NodeDeleting && r <= ForwardingOff || r == StaleView || r == NotApplied || r == Stuck
}
