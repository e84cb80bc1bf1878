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

// AdvertisementSpec selects VIPs, and says how they are announced. A VIP must match every selector that is given.
//
// +kubebuilder:validation:XValidation:rule="has(self.bgp) != has(self.layer2)",message="give exactly one of bgp and layer2; {} will do"
type AdvertisementSpec struct {
	// The AddressPools whose addresses it selects, by name.
	// +listType=set
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=256
	// +kubebuilder:validation:items:MaxLength=253
	Pools []string `json:"pools,omitempty"`

	// The AddressPools whose addresses it selects, by label.
	PoolSelector *LabelSelector `json:"poolSelector,omitempty"`

	// The Services whose VIPs it selects.
	ServiceSelector *LabelSelector `json:"serviceSelector,omitempty"`

	// The namespaces whose Services' VIPs it selects.
	NamespaceSelector *LabelSelector `json:"namespaceSelector,omitempty"`

	// The nodes that announce the VIPs in this way. Without it, all do.
	NodeSelector *LabelSelector `json:"nodeSelector,omitempty"`

	// Advertise the VIPs to routers.
	BGP *BGPAdvertisement `json:"bgp,omitempty"`

	// Answer ARP and NDP for the VIPs. The agents then need NET_RAW.
	Layer2 *Layer2Advertisement `json:"layer2,omitempty"`
}

// BGPAdvertisement says which routers get the routes, and what those carry.
//
// +structType=atomic
type BGPAdvertisement struct {
	// The names of BGPPeers. Without it, every peer gets the routes.
	// +listType=set
	// +kubebuilder:validation:MaxItems=256
	// +kubebuilder:validation:items:MaxLength=253
	Peers []string `json:"peers,omitempty"`

	// Added to the routes, as in 65000:7, 65000:1:2 or no-export.
	// +kubebuilder:validation:MaxItems=64
	// +kubebuilder:validation:items:MaxLength=48
	// +kubebuilder:validation:items:XValidation:rule="self.matches('^(?i) *((large:)?[0-9]+(:[0-9]+){1,2}|no[-_](export([-_]subconfed)?|advertise|peer)|blackhole|graceful[-_]shutdown) *$')",message="give two numbers as in 65000:7, three as in 65000:1:2, or a name such as no-export"
	Communities []string `json:"communities,omitempty"`

	// For iBGP peers.
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=4294967295
	LocalPreference *int64 `json:"localPreference,omitempty"`

	// Advertise the prefix of this length that holds a VIP, in place of its host route.
	Aggregate *Aggregate `json:"aggregate,omitempty"`
}

// Aggregate has a prefix length for each family. A family without one keeps its host routes.
type Aggregate struct {
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=32
	IPv4 int `json:"ipv4,omitempty"`

	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=128
	IPv6 int `json:"ipv6,omitempty"`
}

// Layer2Advertisement says on which links the VIPs are answered for.
//
// +structType=atomic
type Layer2Advertisement struct {
	// The links' names. Without it, the links whose subnet holds the VIP.
	// +listType=set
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
