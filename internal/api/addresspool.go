package api

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// Addresses for LoadBalancer Services.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:scope=Cluster,categories=fairlead
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name=Addresses,type=string,JSONPath=".spec.addresses"
// +kubebuilder:printcolumn:name="IPv4-Used",type=integer,JSONPath=".status.ipv4.used"
// +kubebuilder:printcolumn:name="IPv4-Free",type=string,JSONPath=".status.ipv4.free"
// +kubebuilder:printcolumn:name="IPv6-Used",type=integer,JSONPath=".status.ipv6.used"
// +kubebuilder:printcolumn:name="IPv6-Free",type=string,JSONPath=".status.ipv6.free"
// +kubebuilder:printcolumn:name=Ready,type=string,JSONPath=".status.conditions[?(@.type=='Ready')].status"
// +kubebuilder:printcolumn:name=Reason,type=string,JSONPath=".status.conditions[?(@.type=='Ready')].reason"
// +kubebuilder:printcolumn:name=Problem,type=string,JSONPath=".status.problem"
//
//nolint:revive // the comment is the schema's description
type AddressPool struct {
	metav1.TypeMeta `json:",inline"`
	// +optional
	metav1.ObjectMeta `json:"metadata"`
	Spec              AddressPoolSpec `json:"spec"`
	// +optional
	Status AddressPoolStatus `json:"status,omitzero"`
}

// The addresses, and who may have them. No edit takes an address from a Service that has it.
//
//nolint:revive // the comment is the schema's description
type AddressPoolSpec struct {
	// The addresses to give out, IPv4 or IPv6: CIDRs as in 203.0.113.0/24, ranges as in 203.0.113.10-203.0.113.99, or
	// single addresses. A CIDR means its whole network, with the first and the last address.
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=1024
	// +kubebuilder:validation:items:MaxLength=128
	Addresses []string `json:"addresses"`

	// If false, a Service gets an address only if it names the pool, in the annotation fairlead.io/address-pool, or
	// one of its addresses.
	// +kubebuilder:default=true
	AutoAssign *bool `json:"autoAssign,omitempty"`

	// Leave out the IPv4 addresses that end in .0 or .255, which some devices take for network or broadcast addresses.
	AvoidBuggyIPs bool `json:"avoidBuggyIPs,omitempty"`

	// Of the pools that a Service may use, the one with the lowest number is tried first.
	// Pools without a priority come last, and of equals the oldest is first.
	// +kubebuilder:validation:Minimum=1
	Priority int64 `json:"priority,omitempty"`

	// The namespaces whose Services may use the pool, by label. Without it, all may.
	NamespaceSelector *SelectorUnion `json:"namespaceSelector,omitempty"`

	// The Services that may use the pool, by label. Without it, all may. A Service must match both selectors.
	ServiceSelector *SelectorUnion `json:"serviceSelector,omitempty"`
}

// SelectorUnion is a label selector that may have alternatives. A release that knows none selects less, never more.
//
// +structType=atomic
// +kubebuilder:validation:XValidation:rule="!has(self.or) || has(self.matchLabels) || has(self.matchExpressions)",message="put the first selector beside or; without one, everything is selected"
type SelectorUnion struct {
	LabelSelector `json:",inline"`

	// More selectors. What any of them matches is selected too. None of them, nor the first, may be empty.
	// +kubebuilder:validation:MaxItems=64
	Or []LabelSelector `json:"or,omitempty"`
}

// AddressPoolStatus says how full a pool is. No decision rests on it.
type AddressPoolStatus struct {
	// Its IPv4 addresses, if it has any.
	IPv4 *AddressCount `json:"ipv4,omitempty"`

	// Its IPv6 addresses, if it has any.
	IPv6 *AddressCount `json:"ipv6,omitempty"`

	// The first thing that is wrong with the spec.
	Problem string `json:"problem,omitempty"`

	// Ready is True while nothing is wrong with the spec, even if no address is free.
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

// AddressCount counts a pool's addresses of one family.
type AddressCount struct {
	// How many Services have.
	// +optional
	Used int `json:"used"`

	// How many are left, in decimal. An IPv6 pool can have more than an integer holds.
	// +optional
	Free string `json:"free"`
}
