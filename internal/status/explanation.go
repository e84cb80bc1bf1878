package status

import (
	"net/netip"

	"github.com/fairlead-lb/fairlead/internal/model"
)

// Explanation is what one node does for some Services, and why.
type Explanation struct {
	Node string `json:"node"`
	// Stale says why the agent's view of the cluster may be out of date, if it may.
	Stale    string    `json:"stale,omitempty"`
	Services []Service `json:"services"`
	// OtherProxy is nil unless the agent is speaker-only. Then nothing here was read from the kernel.
	OtherProxy *OtherProxy `json:"otherProxy,omitempty"`
}

// Service is one of them.
type Service struct {
	Name        string       `json:"name"`
	Frontends   []Frontend   `json:"frontends"`
	Unmatched   []Unmatched  `json:"unmatchedEndpoints"`
	Routes      []Route      `json:"routes"`
	HealthPorts []HealthPort `json:"healthPorts"`
	Problems    []Problem    `json:"problems"`
	KernelError string       `json:"kernelError,omitempty"`
	// Pins are the first of PinCount.
	Pins     []Pin `json:"pins,omitempty"`
	PinCount int   `json:"pinCount"`
}

// Frontend is one address, protocol and port of a Service.
type Frontend struct {
	Address         netip.AddrPort  `json:"address"`
	Protocol        string          `json:"protocol"`
	Kind            string          `json:"kind"`
	Policy          string          `json:"policy"`
	Scheduler       model.Scheduler `json:"scheduler"`
	AffinitySeconds int             `json:"affinitySeconds,omitempty"`
	SharedHash      bool            `json:"sharedHash,omitempty"` // nodes agree on a new client's endpoint
	Verdict         string          `json:"verdict"`
	Reason          string          `json:"reason,omitempty"`
	Detour          netip.AddrPort  `json:"detour,omitzero"`
	SourceRanges    []string        `json:"sourceRanges,omitzero"` // nil admits all, and empty nobody
	Endpoints       []Endpoint      `json:"endpoints"`
	Differences     []Difference    `json:"differences"`
}

// Endpoint is a backend as the plan and the kernel have it.
type Endpoint struct {
	Address     netip.AddrPort `json:"address"`
	Node        string         `json:"node,omitempty"`
	Weight      *int           `json:"weight"` // nil if it is no real server
	Connections int            `json:"connections"`
	Code        string         `json:"code"`
	Reason      string         `json:"reason"`
}

// Unmatched is an endpoint that a port cannot use, whatever its conditions.
type Unmatched struct {
	Address netip.Addr `json:"address"`
	Slice   string     `json:"slice"`
	Code    string     `json:"code"`
	Reason  string     `json:"reason"`
}

// Difference is one thing that the kernel does not have as planned.
type Difference struct {
	What   string `json:"what"`
	Kernel string `json:"kernel"`
	Plan   string `json:"plan"`
}

// HealthPort is what the healthCheckNodePort answers in one family.
type HealthPort struct {
	Port           uint16 `json:"port"`
	Family         string `json:"family"`
	Status         int    `json:"status"` // 0 while it is closed
	LocalEndpoints int    `json:"localEndpoints"`
	Reason         string `json:"reason"`
}
