package api

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// How some VIPs are announced: to which BGP peers and with what, or by ARP and NDP.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:scope=Cluster,categories=fairlead
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name=Pools,type=string,JSONPath=".spec.pools"
// +kubebuilder:printcolumn:name=Peers,type=string,JSONPath=".spec.bgp.peers"
// +kubebuilder:printcolumn:name=Interfaces,type=string,JSONPath=".spec.layer2.interfaces"
// +kubebuilder:printcolumn:name=Ready,type=string,JSONPath=".status.conditions[?(@.type=='Ready')].status"
// +kubebuilder:printcolumn:name=Reason,type=string,JSONPath=".status.conditions[?(@.type=='Ready')].reason"
// +kubebuilder:printcolumn:name=Age,type=date,JSONPath=".metadata.creationTimestamp"
//
//nolint:revive // the comment is the schema's description
type Advertisement struct {
	metav1.TypeMeta `json:",inline"`
	// +optional
	metav1.ObjectMeta `json:"metadata"`
	Spec              AdvertisementSpec `json:"spec"`
	// +optional
	Status AdvertisementStatus `json:"status,omitzero"`
}

// The two ways of announcing are atomic. Otherwise server-side apply makes null of one that is changed to {}.

// Which VIPs, and how they are announced. A VIP must match every selector that is given. With none, all load balancer
// IPs and external IPs are selected. No edit ends a BGP session.
//
// +kubebuilder:validation:XValidation:rule="has(self.bgp) != has(self.layer2)",message="give exactly one of bgp and layer2; {} will do"
//
//nolint:revive // the comment is the schema's description
type AdvertisementSpec struct {
	// Select the VIPs in these AddressPools, by name.
	// +listType=set
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=256
	// +kubebuilder:validation:items:MaxLength=253
	Pools []string `json:"pools,omitempty"`

	// Select the VIPs in the AddressPools that have these labels.
	PoolSelector *LabelSelector `json:"poolSelector,omitempty"`

	// Select the VIPs of the Services that have these labels.
	ServiceSelector *LabelSelector `json:"serviceSelector,omitempty"`

	// Select the VIPs of the Services in the namespaces that have these labels.
	NamespaceSelector *LabelSelector `json:"namespaceSelector,omitempty"`

	// The nodes that announce the VIPs in this way. Without it, all do. On the other nodes the VIPs still count as
	// selected, so they get no route by default.
	NodeSelector *LabelSelector `json:"nodeSelector,omitempty"`

	// Advertise the VIPs to routers. Give exactly one of bgp and layer2; {} will do.
	BGP *BGPAdvertisement `json:"bgp,omitempty"`

	// In place of bgp: answer ARP and NDP for the VIPs. The agents then need NET_RAW.
	Layer2 *Layer2Advertisement `json:"layer2,omitempty"`
}

// BGPAdvertisement says which routers get the routes, and what those carry.
//
// +structType=atomic
type BGPAdvertisement struct {
	// The names of the BGPPeers that get the routes. Without it, every peer whose prefixes allow them does, those from
	// the agents' flags too.
	// +listType=set
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=256
	// +kubebuilder:validation:items:MaxLength=253
	Peers []string `json:"peers,omitempty"`

	// BGP communities for the routes, written as for a BGPPeer: 65000:7, 65000:1:2 or a name such as no-export.
	// +kubebuilder:validation:MaxItems=64
	// +kubebuilder:validation:items:MaxLength=48
	// +kubebuilder:validation:items:XValidation:rule="self.matches('^(?i) *((large:)?[0-9]+(:[0-9]+){1,2}|no[-_](export([-_]subconfed)?|advertise|peer)|blackhole|graceful[-_]shutdown) *$')",message="give two numbers as in 65000:7, three as in 65000:1:2, or a name such as no-export"
	Communities []string `json:"communities,omitempty"`

	// The routes' local preference. Only iBGP peers are sent it.
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=4294967295
	LocalPreference *int64 `json:"localPreference,omitempty"`

	// Advertise the prefix that holds a VIP, in place of its /32 or /128. A family with no length here keeps its host
	// routes.
	Aggregate *Aggregate `json:"aggregate,omitempty"`
}

// Aggregate has a prefix length for each family. A family without one keeps its host routes.
type Aggregate struct {
	// The prefix length for IPv4, such as 24.
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=32
	IPv4 int `json:"ipv4,omitempty"`

	// The prefix length for IPv6, such as 64.
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=128
	IPv6 int `json:"ipv6,omitempty"`
}

// Layer2Advertisement says on which links the VIPs are answered for.
//
// +structType=atomic
type Layer2Advertisement struct {
	// The names of the links to answer on, such as eth1. Without it, the links whose subnet holds the VIP.
	// +listType=set
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=64
	// +kubebuilder:validation:items:MinLength=1
	// +kubebuilder:validation:items:MaxLength=15
	Interfaces []string `json:"interfaces,omitempty"`
}

// AdvertisementStatus says what is wrong with an Advertisement. No agent reads it.
type AdvertisementStatus struct {
	// Ready sums up the others: Accepted, Resolved, Conflicted and Aggregated.
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}
