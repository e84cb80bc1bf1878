package api

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// ReportManager is the field manager as which an agent writes its NodeReport.
const ReportManager = "fairlead-agent"

// What one node's agent says of itself. It has the Node's name. The allocator and "kubectl fairlead" read it,
// and no agent does.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:scope=Cluster
// +kubebuilder:printcolumn:name=Version,type=string,JSONPath=".report.version"
// +kubebuilder:printcolumn:name=Reported,type=date,JSONPath=".report.renewTime"
//
//nolint:revive // the comment is the schema's description
type NodeReport struct {
	metav1.TypeMeta `json:",inline"`
	// +optional
	metav1.ObjectMeta `json:"metadata"`
	Report            Report `json:"report"`
}

// Report is how the node stood when its agent last wrote.
//
// +structType=atomic
type Report struct {
	// When the agent wrote, by the node's clock. Readers go by the API server's, in metadata.managedFields.
	RenewTime metav1.Time `json:"renewTime"`

	// How long the report counts. The agent writes again in a third of that time.
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=3600
	ValidSeconds int `json:"validSeconds"`

	// The agent's version.
	Version string `json:"version,omitempty"`

	// Another proxy forwards the node's packets.
	SpeakerOnly bool `json:"speakerOnly,omitempty"`

	// Why the node is not in sync, if it is not.
	// +kubebuilder:validation:MaxLength=1024
	OutOfSync string `json:"outOfSync,omitempty"`

	// Why the node advertises no VIP at all, if its own state is the cause.
	Withholding string `json:"withholding,omitempty"`

	// The node is drained, or shutting down.
	Drained bool `json:"drained,omitempty"`

	// The node's BGP sessions.
	// +kubebuilder:validation:MaxItems=1024
	Sessions []Session `json:"sessions,omitempty"`

	// The VIPs, grouped by what the node does with them.
	// +kubebuilder:validation:MaxItems=2048
	VIPs []VIPGroup `json:"vips,omitempty"`

	// How many VIPs did not fit.
	OmittedVIPs int `json:"omittedVIPs,omitempty"`

	// How the Services' healthCheckNodePorts answer.
	HealthPorts HealthPorts `json:"healthPorts,omitzero"`

	// Some of the standing problems.
	// +kubebuilder:validation:MaxItems=64
	Problems []Problem `json:"problems,omitempty"`

	// How many standing problems there are.
	ProblemCount int `json:"problemCount,omitempty"`
}

// Session is a BGP session.
type Session struct {
	// The BGPPeer's name. A router from the agent's flags has none.
	Peer string `json:"peer,omitempty"`

	// The BGPPeer's generation that the agent has taken up.
	Generation int64 `json:"generation,omitempty"`

	// An edit will end the session at the node's turn.
	ChangeWaits bool `json:"changeWaits,omitempty"`

	// The router's address.
	Router string `json:"router"`

	// The router's AS number.
	ASN int64 `json:"asn,omitempty"`

	// When the session was established. It is absent while the session is down.
	Established *metav1.Time `json:"established,omitempty"`

	// The state of BFD, if it is on.
	BFD string `json:"bfd,omitempty"`

	// Why the session is down.
	// +kubebuilder:validation:MaxLength=1024
	Error string `json:"error,omitempty"`

	// The families that the node would send.
	Offered []string `json:"offered,omitempty"`

	// Those of them that the router has not negotiated.
	Declined []string `json:"declined,omitempty"`
}

// VIPGroup is the VIPs that the node treats alike.
type VIPGroup struct {
	// Why they are advertised or withheld, as in "fairlead routes".
	// +kubebuilder:validation:MaxLength=64
	Code string `json:"code"`

	// The routers that are sent them.
	Routers []string `json:"routers,omitempty"`

	// The node answers ARP or NDP for them.
	Layer2 bool `json:"layer2,omitempty"`

	// One item for each block of 256 addresses: a list of addresses and ranges, or the prefix and a bitmap in base64.
	// +kubebuilder:validation:MaxItems=2048
	// +kubebuilder:validation:items:MaxLength=100
	Addresses []string `json:"addresses"`
}

// HealthPorts lists healthCheckNodePorts. Any other that a Service has says 503.
type HealthPorts struct {
	// Those that say 200 over IPv4.
	IPv4 []int `json:"ipv4,omitempty"`

	// Those that say 200 over IPv6.
	IPv6 []int `json:"ipv6,omitempty"`

	// Those that cannot be opened.
	Closed []int `json:"closed,omitempty"`
}

// Problem is something to correct in an object. It is also an Event.
type Problem struct {
	// The object's kind.
	Kind string `json:"kind"`

	// The object's namespace.
	Namespace string `json:"namespace,omitempty"`

	// The object's name.
	Name string `json:"name"`

	// The Event's reason.
	Reason string `json:"reason"`

	// What is wrong, and the remedy.
	// +kubebuilder:validation:MaxLength=1024
	Message string `json:"message"`
}
