// Package api has the types of the group fairlead.io. The schemas are in manifests/base.
package api

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// GroupVersion is that of all the types.
var GroupVersion = schema.GroupVersion{Group: "fairlead.io", Version: "v1alpha1"}

// BGPPeer is a router that some nodes peer with.
type BGPPeer struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`
	Spec              BGPPeerSpec `json:"spec"`
}

// BGPPeerSpec is described in the schema.
type BGPPeerSpec struct {
	NodeSelector *metav1.LabelSelector `json:"nodeSelector,omitempty"`

	Address        string `json:"address,omitempty"`
	Interface      string `json:"interface,omitempty"`
	DefaultGateway string `json:"defaultGateway,omitempty"`
	Port           int32  `json:"port,omitempty"`
	ASN            int64  `json:"asn"`
	LocalASN       int64  `json:"localASN,omitempty"`

	PasswordSecret  *SecretKey       `json:"passwordSecret,omitempty"`
	HoldTime        string           `json:"holdTime,omitempty"`
	Multihop        int32            `json:"multihop,omitempty"`
	Families        []string         `json:"families,omitempty"`
	GracefulRestart *GracefulRestart `json:"gracefulRestart,omitempty"`
	BFD             *BFD             `json:"bfd,omitempty"`

	Communities []string `json:"communities,omitempty"`
	Weighted    bool     `json:"weighted,omitempty"`
	Prefixes    []string `json:"prefixes,omitempty"`
}

// SecretKey names a value of a Secret in Fairlead's namespace.
type SecretKey struct {
	Name string `json:"name"`
	Key  string `json:"key,omitempty"`
}

// GracefulRestart turns on graceful restart.
type GracefulRestart struct {
	Time string `json:"time,omitempty"`
}

// BFD turns on BFD.
type BFD struct {
	Interval   string `json:"interval,omitempty"`
	Multiplier int32  `json:"multiplier,omitempty"`
}

// AddressPool is addresses for LoadBalancer Services.
type AddressPool struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`
	Spec              AddressPoolSpec   `json:"spec"`
	Status            AddressPoolStatus `json:"status,omitzero"`
}

// AddressPoolSpec is described in the schema.
type AddressPoolSpec struct {
	Addresses         []string              `json:"addresses"`
	AutoAssign        *bool                 `json:"autoAssign,omitempty"`
	AvoidBuggyIPs     bool                  `json:"avoidBuggyIPs,omitempty"`
	NamespaceSelector *metav1.LabelSelector `json:"namespaceSelector,omitempty"`
	ServiceSelector   *metav1.LabelSelector `json:"serviceSelector,omitempty"`
}

// AddressPoolStatus says how full a pool is. The allocator never reads it.
type AddressPoolStatus struct {
	IPv4    *AddressCount `json:"ipv4,omitempty"`
	IPv6    *AddressCount `json:"ipv6,omitempty"`
	Problem string        `json:"problem,omitempty"`
}

// AddressCount counts a pool's addresses of one family.
type AddressCount struct {
	Used int    `json:"used"`
	Free string `json:"free"`
}

// The conditions that the allocator puts on Services.
const (
	// ConditionNodeAddresses says that the load balancer IPs are the nodes' own addresses.
	ConditionNodeAddresses = "fairlead.io/NodeAddresses"
	// ConditionReviewed gives a Service a new version, so that no write of an earlier leader can land.
	ConditionReviewed = "fairlead.io/Reviewed"
)
