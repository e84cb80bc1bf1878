package api

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// A router that some nodes advertise their VIPs to.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:scope=Cluster,categories=fairlead
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name=Address,type=string,JSONPath=".spec.address"
// +kubebuilder:printcolumn:name=Interface,type=string,JSONPath=".spec.interface"
// +kubebuilder:printcolumn:name=Gateway,type=string,JSONPath=".spec.defaultGateway"
// +kubebuilder:printcolumn:name=ASN,type=integer,JSONPath=".spec.asn"
// +kubebuilder:printcolumn:name=Restart,type=string,JSONPath=".spec.gracefulRestart.time"
// +kubebuilder:printcolumn:name=BFD,type=string,JSONPath=".spec.bfd.interval"
// +kubebuilder:printcolumn:name=Nodes,type=string,JSONPath=".spec.nodeSelector.matchLabels",priority=1
// +kubebuilder:printcolumn:name=Sessions,type=string,JSONPath=".status.sessions"
// +kubebuilder:printcolumn:name=Ready,type=string,JSONPath=".status.conditions[?(@.type=='Ready')].status"
// +kubebuilder:printcolumn:name=Reason,type=string,JSONPath=".status.conditions[?(@.type=='Ready')].reason"
// +kubebuilder:printcolumn:name=Age,type=date,JSONPath=".metadata.creationTimestamp"
//
//nolint:revive // the comment is the schema's description
type BGPPeer struct {
	metav1.TypeMeta `json:",inline"`
	// +optional
	metav1.ObjectMeta `json:"metadata"`
	Spec              BGPPeerSpec `json:"spec"`
	// +optional
	Status BGPPeerStatus `json:"status,omitzero"`
}

// BGPPeerStatus says how the sessions stand. The allocator writes it, and no agent reads it.
type BGPPeerStatus struct {
	// How many sessions are up.
	// +optional
	Established int `json:"established"`

	// How many should be, on the selected nodes whose agents report.
	// +optional
	Wanted int `json:"wanted"`

	// Both numbers, as in 2/3.
	// +optional
	Sessions string `json:"sessions"`

	// Ready is True while every wanted session is up.
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

// BGPPeerSpec says where the router is, and what it is sent.
//
// +kubebuilder:validation:XValidation:rule="(has(self.address) ? 1 : 0) + (has(self.interface) ? 1 : 0) + (has(self.defaultGateway) ? 1 : 0) == 1",message="give exactly one of address, interface and defaultGateway"
// +kubebuilder:validation:XValidation:rule="has(self.asn) != has(self.dynamicASN)",message="give exactly one of asn and dynamicASN"
// +kubebuilder:validation:XValidation:rule="!has(self.bfd) || !has(self.multihop) || self.multihop == 1",message="BFD works over one hop only; remove bfd or multihop, and set ttlSecurity if the router wants a TTL of 255"
type BGPPeerSpec struct {
	// The nodes that peer with the router. Without it, all do.
	NodeSelector *LabelSelector `json:"nodeSelector,omitempty"`

	// The router's address. A link-local one has its link, as in fe80::1%eth0.
	// +kubebuilder:validation:MaxLength=64
	// +kubebuilder:validation:XValidation:rule="isIP(self.trim().split('%')[0])",message="give the router's IP address, without a port or a prefix length"
	Address string `json:"address,omitempty"`

	// A link to one router, for unnumbered BGP (RFC 8950). The agent then needs NET_RAW.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=15
	Interface string `json:"interface,omitempty"`

	// Peer with each next hop of the node's default route in this family.
	// +kubebuilder:validation:Enum=IPv4;IPv6
	DefaultGateway string `json:"defaultGateway,omitempty"`

	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=65535
	// +kubebuilder:default=179
	Port int `json:"port,omitempty"`

	// The router's AS number. The node's own makes the session iBGP.
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=4294967295
	ASN int64 `json:"asn,omitempty"`

	// In place of asn: take a router of any AS but the node's own (External), or of the node's own (Internal).
	// +kubebuilder:validation:Enum=External;Internal
	DynamicASN string `json:"dynamicASN,omitempty"`

	// The VRF device through which the router is reached.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=15
	VRF string `json:"vrf,omitempty"`

	// The nodes' AS number. It wins over --cluster-asn, and a Node's fairlead.io/asn wins over it.
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=4294967295
	LocalASN int64 `json:"localASN,omitempty"`

	// The TCP MD5 password, in a Secret of Fairlead's namespace.
	PasswordSecret *SecretKey `json:"passwordSecret,omitempty"`

	// The silence after which the session ends.
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="self.matches('^([0-9]+[hms])+$') && duration(self) >= duration('3s') && duration(self) <= duration('65535s')",message="give whole seconds from 3s to 65535s"
	// +kubebuilder:default="90s"
	HoldTime string `json:"holdTime,omitempty"`

	// How many hops away an eBGP router may be.
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=255
	Multihop int `json:"multihop,omitempty"`

	// Send with a TTL of 255, and take only packets from a neighbour, or from within multihop (RFC 5082).
	TTLSecurity bool `json:"ttlSecurity,omitempty"`

	// The families to send. By default, those in which the node has a next hop.
	// +listType=set
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:items:Enum=IPv4;IPv6
	Families []string `json:"families,omitempty"`

	// Have the router keep the routes while the agent restarts.
	GracefulRestart *GracefulRestart `json:"gracefulRestart,omitempty"`

	// Run BFD, which notices a failure after multiplier intervals.
	BFD *BFD `json:"bfd,omitempty"`

	// Added to every route, as in 65000:7, 65000:1:2 or no-export.
	// +kubebuilder:validation:MaxItems=64
	// +kubebuilder:validation:items:MaxLength=48
	// +kubebuilder:validation:items:XValidation:rule="self.matches('^(?i) *((large:)?[0-9]+(:[0-9]+){1,2}|no[-_](export([-_]subconfed)?|advertise|peer)|blackhole|graceful[-_]shutdown) *$')",message="give two numbers as in 65000:7, three as in 65000:1:2, or a name such as no-export"
	Communities []string `json:"communities,omitempty"`

	// Give each Local VIP a link bandwidth in proportion to the node's Ready endpoints.
	Weighted bool `json:"weighted,omitempty"`

	// Send only the VIPs inside these CIDRs, and those of an Advertisement that names this peer.
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=256
	// +kubebuilder:validation:items:MaxLength=64
	// +kubebuilder:validation:items:XValidation:rule="isCIDR(self.trim())",message="give a CIDR such as 203.0.113.0/24"
	Prefixes []string `json:"prefixes,omitempty"`
}

// SecretKey names a value of a Secret in Fairlead's namespace.
type SecretKey struct {
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=253
	Name string `json:"name"`

	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:default=password
	Key string `json:"key,omitempty"`
}

// GracefulRestart turns on graceful restart.
type GracefulRestart struct {
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="self.matches('^([0-9]+[hms])+$') && duration(self) >= duration('1s') && duration(self) <= duration('4095s')",message="give whole seconds from 1s to 4095s"
	// +kubebuilder:default="90s"
	Time string `json:"time,omitempty"`
}

// BFD turns on BFD.
type BFD struct {
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="self.matches('^[0-9.]+m?s$') && duration(self) >= duration('10ms') && duration(self) <= duration('60s')",message="give a time from 10ms to 60s"
	// +kubebuilder:default="300ms"
	Interval string `json:"interval,omitempty"`

	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=255
	// +kubebuilder:default=3
	Multiplier int `json:"multiplier,omitempty"`
}
