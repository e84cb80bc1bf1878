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

	// How many sessions should be up, on the selected nodes whose agents report.
	// +optional
	Wanted int `json:"wanted"`

	// The sessions that are up, out of those wanted, as in 2/3.
	// +optional
	Sessions string `json:"sessions"`

	// Ready is True while every wanted session is up.
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

// Where the router is, and what it is sent. For an edit that ends the sessions, the nodes take turns, 5 seconds apart,
// so that the router keeps a route through the others.
//
// +kubebuilder:validation:XValidation:rule="(has(self.address) ? 1 : 0) + (has(self.interface) ? 1 : 0) + (has(self.defaultGateway) ? 1 : 0) == 1",message="give exactly one of address, interface and defaultGateway"
// +kubebuilder:validation:XValidation:rule="has(self.asn) != has(self.dynamicASN)",message="give exactly one of asn and dynamicASN"
// +kubebuilder:validation:XValidation:rule="!has(self.bfd) || !has(self.multihop) || self.multihop == 1",message="BFD works over one hop only; remove bfd or multihop, and set ttlSecurity if the router wants a TTL of 255"
//
//nolint:revive // the comment is the schema's description
type BGPPeerSpec struct {
	// The nodes that peer with the router. Without it, all do. A node that it no longer selects ends its session at
	// once.
	NodeSelector *LabelSelector `json:"nodeSelector,omitempty"`

	// The router's IP address. A link-local one has its link, as in fe80::1%eth0. Give exactly one of address,
	// interface and defaultGateway. An edit ends the sessions.
	// +kubebuilder:validation:MaxLength=64
	// +kubebuilder:validation:XValidation:rule="isIP(self.trim().split('%')[0])",message="give the router's IP address, without a port or a prefix length"
	Address string `json:"address,omitempty"`

	// In place of address: the name of a link with one router on it, for unnumbered BGP (RFC 8950). The agent then
	// needs NET_RAW. An edit ends the sessions.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=15
	Interface string `json:"interface,omitempty"`

	// In place of address: peer with each next hop of the node's default route in this family. An edit ends the
	// sessions.
	// +kubebuilder:validation:Enum=IPv4;IPv6
	DefaultGateway string `json:"defaultGateway,omitempty"`

	// The router's TCP port. An edit ends the sessions.
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=65535
	// +kubebuilder:default=179
	Port int `json:"port,omitempty"`

	// The router's AS number. If it is the node's own, the session is iBGP. Give exactly one of asn and dynamicASN. An
	// edit ends the sessions.
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=4294967295
	ASN int64 `json:"asn,omitempty"`

	// In place of asn: accept a router of any AS but the node's own (External), or of the node's own (Internal). An
	// edit ends the sessions.
	// +kubebuilder:validation:Enum=External;Internal
	DynamicASN string `json:"dynamicASN,omitempty"`

	// The name of the VRF device through which the router is reached. An edit ends the sessions.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=15
	VRF string `json:"vrf,omitempty"`

	// The nodes' AS number. Without it, they use the agents' --cluster-asn. A Node's annotation fairlead.io/asn wins
	// over both. An edit ends the sessions.
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=4294967295
	LocalASN int64 `json:"localASN,omitempty"`

	// The Secret with the TCP MD5 password, of up to 80 bytes. A new password ends the sessions, also if you edit only
	// the Secret.
	PasswordSecret *SecretKey `json:"passwordSecret,omitempty"`

	// How long either side may be silent before the session ends: whole seconds from 3s to 65535s. An edit ends the
	// sessions.
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="self.matches('^([0-9]+[hms])+$') && duration(self) >= duration('3s') && duration(self) <= duration('65535s')",message="give whole seconds from 3s to 65535s"
	// +kubebuilder:default="90s"
	HoldTime string `json:"holdTime,omitempty"`

	// How many hops away an eBGP router may be. Without it, the router must be a neighbour. BFD works over one hop
	// only. An edit ends the sessions.
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=255
	Multihop int `json:"multihop,omitempty"`

	// Send with a TTL of 255, and accept only packets from a neighbour, or from within multihop (GTSM, RFC 5082). It
	// works with BFD. An edit ends the sessions.
	TTLSecurity bool `json:"ttlSecurity,omitempty"`

	// The address families to advertise. Without it, those in which the node has a next hop. An edit ends the
	// sessions.
	// +listType=set
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:items:Enum=IPv4;IPv6
	Families []string `json:"families,omitempty"`

	// Have the router keep the routes while the agent restarts. Write {} to turn it on with the default time. An edit
	// ends the sessions.
	GracefulRestart *GracefulRestart `json:"gracefulRestart,omitempty"`

	// Run BFD, which notices a failure much sooner than the hold time does. Write {} to turn it on with the defaults.
	// Adding or changing it keeps the sessions. Removing it ends those on which it is up.
	BFD *BFD `json:"bfd,omitempty"`

	// BGP communities for every route: standard as in 65000:7, large as in 65000:1:2, or no-export, no-advertise,
	// no-export-subconfed, no-peer, blackhole or graceful-shutdown. An edit keeps the sessions.
	// +kubebuilder:validation:MaxItems=64
	// +kubebuilder:validation:items:MaxLength=48
	// +kubebuilder:validation:items:XValidation:rule="self.matches('^(?i) *((large:)?[0-9]+(:[0-9]+){1,2}|no[-_](export([-_]subconfed)?|advertise|peer)|blackhole|graceful[-_]shutdown) *$')",message="give two numbers as in 65000:7, three as in 65000:1:2, or a name such as no-export"
	Communities []string `json:"communities,omitempty"`

	// For weighted ECMP: give the route of a Service with externalTrafficPolicy Local a link bandwidth in proportion
	// to the node's Ready endpoints. An edit keeps the sessions.
	Weighted bool `json:"weighted,omitempty"`

	// Advertise only the VIPs inside these CIDRs, and those of an Advertisement that names this peer. Without it, all
	// VIPs. An edit keeps the sessions.
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=256
	// +kubebuilder:validation:items:MaxLength=64
	// +kubebuilder:validation:items:XValidation:rule="isCIDR(self.trim())",message="give a CIDR such as 203.0.113.0/24"
	Prefixes []string `json:"prefixes,omitempty"`
}

// SecretKey names a value of a Secret in Fairlead's namespace.
type SecretKey struct {
	// The Secret's name. It must be in Fairlead's namespace.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=253
	Name string `json:"name"`

	// The key in the Secret whose value is the password.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:default=password
	Key string `json:"key,omitempty"`
}

// GracefulRestart turns on graceful restart.
type GracefulRestart struct {
	// How long the router keeps the routes: whole seconds from 1s to 4095s. It must outlast the agent's start, so
	// raise it in a large cluster.
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="self.matches('^([0-9]+[hms])+$') && duration(self) >= duration('1s') && duration(self) <= duration('4095s')",message="give whole seconds from 1s to 4095s"
	// +kubebuilder:default="90s"
	Time string `json:"time,omitempty"`
}

// BFD turns on BFD.
type BFD struct {
	// The time between BFD packets, from 10ms to 60s.
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="self.matches('^[0-9.]+m?s$') && duration(self) >= duration('10ms') && duration(self) <= duration('60s')",message="give a time from 10ms to 60s"
	// +kubebuilder:default="300ms"
	Interval string `json:"interval,omitempty"`

	// How many intervals of silence count as a failure.
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=255
	// +kubebuilder:default=3
	Multiplier int `json:"multiplier,omitempty"`
}
