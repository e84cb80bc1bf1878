package admin

import (
	"cmp"
	"fmt"
	"net/netip"
	"strings"

	"github.com/fairlead-lb/fairlead/internal/cli/report"
	"github.com/fairlead-lb/fairlead/internal/model"
)

// Explanation is what one node does for some Services, and why.
type Explanation struct {
	Node     string    `json:"node"`
	Services []Service `json:"services"`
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
}

// Frontend is one address, protocol and port of a Service.
type Frontend struct {
	Address         netip.AddrPort  `json:"address"`
	Protocol        string          `json:"protocol"`
	Kind            string          `json:"kind"`
	Policy          string          `json:"policy"`
	Scheduler       model.Scheduler `json:"scheduler"`
	AffinitySeconds int             `json:"affinitySeconds,omitempty"`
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

// Print implements [report.Report].
func (e Explanation) Print(p *report.Page) {
	for _, s := range e.Services {
		p.Paragraph("Service %s on node %s", s.Name, e.Node)
		differs := false
		for _, f := range s.Frontends {
			f.print(p)
			differs = differs || len(f.Differences) > 0
		}
		report.Table(p, "UNMATCHED ENDPOINT,SLICE,REASON", s.Unmatched, func(u Unmatched) []string {
			return []string{u.Address.String(), u.Slice, u.Reason}
		})
		printRoutes(p, s.Routes)
		report.Table(p, "HEALTH PORT,FAMILY,ANSWER,LOCAL ENDPOINTS,REASON", s.HealthPorts, func(h HealthPort) []string {
			answer := cmp.Or(strings.TrimLeft(fmt.Sprint(h.Status), "0"), "closed")
			return []string{fmt.Sprint(h.Port), h.Family, answer, fmt.Sprint(h.LocalEndpoints), h.Reason}
		})
		printProblems(p, s.Problems)
		switch {
		case s.KernelError != "":
			p.Paragraph("The kernel could not be read: %s.", s.KernelError)
		case differs:
			p.Paragraph("The kernel DIFFERS from the plan; see above.")
		default:
			p.Paragraph("The kernel matches the plan.")
		}
	}
}

func (f Frontend) print(p *report.Page) {
	const indent = "  "
	settings := fmt.Sprintf("%s, policy %s, scheduler %s", f.Kind, f.Policy, f.Scheduler)
	if f.AffinitySeconds > 0 {
		settings += fmt.Sprintf(", affinity %ds", f.AffinitySeconds)
	}
	p.Paragraph("%s/%s (%s): %s", f.Address, f.Protocol, settings, strings.TrimSuffix(f.Verdict+", as "+f.Reason, ", as "))
	if f.SourceRanges != nil {
		p.Line(indent+"Admits only: %s", cmp.Or(strings.Join(f.SourceRanges, ", "), "nobody"))
	}
	if f.Detour.IsValid() {
		p.Line(indent+"Pods and this node take a detour to %s.", f.Detour)
	}
	report.Rows(p, indent, "ENDPOINT,NODE,WEIGHT,CONNECTIONS,REASON", f.Endpoints, func(e Endpoint) []string {
		if e.Weight == nil {
			return []string{e.Address.String(), e.Node, "", "", e.Reason}
		}
		return []string{e.Address.String(), e.Node, fmt.Sprint(*e.Weight), fmt.Sprint(e.Connections), e.Reason}
	})
	report.Rows(p, indent, "DIFFERENCE,KERNEL,PLAN", f.Differences, func(d Difference) []string { return []string{d.What, d.Kernel, d.Plan} })
}
