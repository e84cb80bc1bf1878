package model

import (
	"net/netip"
	"slices"
	"time"
)

// FrontendKind is the way in which a Service came by a frontend.
type FrontendKind uint8

// The kinds, strongest claim first: the API server allocates the first three,
// a controller the fourth, and anyone who can write a Service picks the last.
const (
	ClusterIP FrontendKind = iota
	// DetourPort is a port of the ClusterIP that only detours reach. It stands in for
	// the ClusterIP's own port when internalTrafficPolicy makes that one Local.
	DetourPort
	NodePort
	LoadBalancerIP
	ExternalIP
)

// PerKind holds one value for each [FrontendKind].
type PerKind[T any] [ExternalIP + 1]T

// RoutedKinds lists the kinds that can have a route.
var RoutedKinds = [...]FrontendKind{ClusterIP, LoadBalancerIP, ExternalIP}

func (k FrontendKind) String() string {
	return PerKind[string]{"ClusterIP", "spare port", "NodePort", "load balancer IP", "external IP"}[k]
}

// External reports whether externalTrafficPolicy governs the kind.
func (k FrontendKind) External() bool { return k >= NodePort }

// Allocated reports whether the API server gave out the address or the port,
// so that nobody else has a right to it.
func (k FrontendKind) Allocated() bool { return k <= NodePort }

// Verdict is what happens to a new connection that takes no detour.
type Verdict uint8

// The verdicts.
const (
	Accept Verdict = iota
	Refuse         // no node can serve it, so fail at once
	Drop           // another node can, and the retransmission may find it
)

func (v Verdict) String() string { return [...]string{"accept", "refuse", "drop"}[v] }

// Binding is how the packets for a frontend's address come to be delivered to this node.
type Binding uint8

// The bindings.
const (
	OnLink      Binding = iota // one of the node's links has the address
	VIP                        // the address is made local, and its other ports are closed
	Intercepted                // some other host may have the address, so only the frontend's port is taken
)

// Frontend is all that the kernel must do for one address, protocol and port.
// It is never modified once made.
type Frontend struct {
	Service NamespacedName
	Key     FrontendKey
	Kind    FrontendKind
	Binding Binding
	Policy  TrafficPolicy
	Verdict Verdict
	// Via is set when it is intercepted: a local address, which stands in for its own while a packet is routed.
	Via     netip.Addr
	Sources Sources
	// Detour is where pods and this node are sent instead. IPVS cannot tell
	// clients apart, and a Local policy must not keep them from other nodes' backends.
	Detour *Frontend

	Scheduler Scheduler
	// HealthPort is let through the guard on this address.
	HealthPort uint16
	// HashSourceOnly keeps the client's port out of the hash of mh.
	HashSourceOnly bool
	// SharedHash says that other nodes hash over the same backends, and must come to the same result.
	SharedHash bool
	Affinity   time.Duration
	Backends   Backends
}

// Equal reports whether both ask the same of the kernel. Either may be nil.
func (f *Frontend) Equal(other *Frontend) bool {
	if f == other || f == nil || other == nil {
		return f == other
	}
	return f.Key == other.Key &&
		f.Service == other.Service &&
		f.Kind == other.Kind &&
		f.Binding == other.Binding &&
		f.Via == other.Via &&
		f.Policy == other.Policy &&
		f.Verdict == other.Verdict &&
		f.Sources.Restricted == other.Sources.Restricted &&
		slices.Equal(f.Sources.Ranges, other.Sources.Ranges) &&
		f.HealthPort == other.HealthPort &&
		f.Scheduler == other.Scheduler &&
		f.HashSourceOnly == other.HashSourceOnly &&
		f.SharedHash == other.SharedHash &&
		f.Affinity == other.Affinity &&
		slices.Equal(f.Backends, other.Backends) &&
		f.Detour.Equal(other.Detour)
}

// CountRealServers counts the backends that the kernel should have.
func (f *Frontend) CountRealServers() int {
	count := 0
	for _, backend := range f.Backends {
		if backend.Role.Written(f.Key.Protocol) {
			count++
		}
	}
	return count
}

// ProbeAddrs are for the kubelet's probes of a pod in the host's network, at a node's address that is a frontend too.
// Those have one as their destination while they pass IPVS. No host has them: see RFC 7600 and RFC 6666.
var ProbeAddrs = PerFamily[netip.Addr]{netip.MustParseAddr("192.0.0.8"), netip.MustParseAddr("100::1")}
