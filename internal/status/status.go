// Package status is what a node says of itself, as plain data. The types with
// JSON names are the answers of status, routes, explain and the dry run.
package status

import (
	"net/netip"
	"time"

	"github.com/fairlead-lb/fairlead/internal/model"
)

// Status is how a node stands.
type Status struct {
	Node    string `json:"node"`
	Version string `json:"version"`
	InSync  bool   `json:"inSync"`
	// Reason says why the node is not in sync.
	Reason string `json:"reason,omitempty"`
	// Withholding says why the node advertises no VIP at all, if its Node object is the cause.
	Withholding       string    `json:"withholding,omitempty"`
	Drain             *Drain    `json:"drain,omitempty"` // nil unless the node is drained
	APIViewAgeSeconds int       `json:"apiViewAgeSeconds"`
	Leftovers         string    `json:"leftovers,omitempty"`
	Counts            *Counts   `json:"counts,omitempty"` // nil while the loop does not answer
	Peers             []Peer    `json:"peers"`
	Failing           []Failure `json:"failing"`
	Problems          []Problem `json:"problems"`
	HandBack          *HandBack `json:"handBack,omitempty"`
	// Layer2 has the links that carry VIPs.
	Layer2 []Layer2Link `json:"layer2,omitempty"`
	// NodeSummaryAgeSeconds is nil while the agent watches the other Nodes itself.
	NodeSummaryAgeSeconds *int `json:"nodeSummaryAgeSeconds,omitempty"`
	// OtherProxy is nil unless the agent is speaker-only.
	OtherProxy *OtherProxy `json:"otherProxy,omitempty"`
}

// Counts are the sizes of what a node serves.
type Counts struct {
	Services         int `json:"services"`
	FailingServices  int `json:"failingServices"`
	Frontends        int `json:"frontends"`
	HealthPorts      int `json:"healthPorts"`
	RoutesAdvertised int `json:"routesAdvertised"`
	RoutesWithheld   int `json:"routesWithheld"`
	Repairs          int `json:"repairs"`
	Waiting          int `json:"waiting"` // frontends that are not written yet
}

// Peer is a BGP session.
type Peer struct {
	Address       netip.Addr `json:"address"`
	ASN           uint32     `json:"asn"`
	State         string     `json:"state"`
	UptimeSeconds int        `json:"uptimeSeconds"`
	BFD           string     `json:"bfd,omitempty"`
	LastError     string     `json:"lastError,omitempty"`
	// ChangeWaitsUntil is the node's turn, if an edit that ends the session waits for it.
	ChangeWaitsUntil time.Time `json:"changeWaitsUntil,omitzero"`
}

// PeerEstablished is the State of a session that is up.
const PeerEstablished = "established"

// Established reports whether the session is up.
func (p Peer) Established() bool { return p.State == PeerEstablished }

// Failure is a frontend that the kernel would not take or give up.
type Failure struct {
	Frontend string `json:"frontend"`
	Service  string `json:"service,omitempty"`
	Error    string `json:"error"`
}

// Problem is something that an object's owner should put right. It is also an Event.
type Problem struct {
	Object  string            `json:"object"`
	Reason  model.EventReason `json:"reason"`
	Message string            `json:"message"`
}

// Routes is the decision on every VIP.
type Routes struct {
	Routes []Route `json:"routes"`
}

// Route says whether routers hear of a VIP from this node, and why.
type Route struct {
	VIP        netip.Addr   `json:"vip"`
	Service    string       `json:"service,omitempty"`
	Advertised bool         `json:"advertised"`
	Peers      []netip.Addr `json:"peers"`
	Code       string       `json:"code"`
	Reason     string       `json:"reason"`
	// Rank is the node's place under single-node affinity: 1 if routers prefer it, and more for a standby.
	Rank int `json:"rank,omitempty"`
	// Advertisements are those that apply on this node or, if none does, those that keep the VIP back.
	Advertisements []string `json:"advertisements,omitempty"`
	// Aggregates are those that hold the VIP, and that some of the Peers have.
	Aggregates []netip.Prefix `json:"aggregates,omitempty"`
	// Layer2 has the node's links that carry the VIP.
	Layer2 []Layer2Owner `json:"layer2,omitempty"`
}
