package cli

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	"github.com/fairlead-lb/fairlead/internal/cli/report"
	"github.com/fairlead-lb/fairlead/internal/status"
)

// Explanation is the answer of fairlead explain.
type Explanation status.Explanation

// Print implements [report.Report].
func (e Explanation) Print(p *report.Page) {
	if e.Stale != "" {
		p.Line("The view of node %s may be out of date: %s.", e.Node, e.Stale)
	}
	for _, s := range e.Services {
		p.Paragraph("Service %s on node %s", s.Name, e.Node)
		differs := false
		for _, f := range s.Frontends {
			printFrontend(p, f)
			differs = differs || len(f.Differences) > 0
		}
		report.Table(p, "UNMATCHED ENDPOINT,SLICE,REASON", s.Unmatched, func(u status.Unmatched) []string {
			return []string{u.Address.String(), u.Slice, u.Reason}
		})
		printRoutes(p, s.Routes)
		printPins(p, s)
		report.Table(p, "HEALTH PORT,FAMILY,ANSWER,LOCAL ENDPOINTS,REASON", s.HealthPorts, healthPortRow)
		printProblems(p, s.Problems)
		switch {
		case e.OtherProxy != nil:
			p.Paragraph("This is what the other proxy should do; its rules were not read, and %s.", e.OtherProxy)
		case s.KernelError != "":
			p.Paragraph("The kernel could not be read: %s.", s.KernelError)
		case differs:
			p.Paragraph("The kernel DIFFERS from the plan; see above.")
		default:
			p.Paragraph("The kernel matches the plan.")
		}
	}
}

func healthPortRow(h status.HealthPort) []string {
	answer := "closed"
	if h.Status != 0 {
		answer = strconv.Itoa(h.Status)
	}
	return []string{strconv.Itoa(int(h.Port)), h.Family, answer, strconv.Itoa(h.LocalEndpoints), h.Reason}
}

func printFrontend(p *report.Page, f status.Frontend) {
	const indent = "  "
	settings := fmt.Sprintf("%s, policy %s", f.Kind, f.Policy)
	if f.Scheduler != "" {
		settings += fmt.Sprintf(", scheduler %s", f.Scheduler)
	}
	if f.AffinitySeconds > 0 {
		settings += fmt.Sprintf(", affinity %ds", f.AffinitySeconds)
	}
	verdict := f.Verdict
	if f.Reason != "" {
		verdict += ", as " + f.Reason
	}
	p.Paragraph("%s/%s (%s): %s", f.Address, f.Protocol, settings, verdict)
	if f.SourceRanges != nil {
		p.Line(indent+"Admits only: %s", cmp.Or(strings.Join(f.SourceRanges, ", "), "nobody"))
	}
	if f.SharedHash {
		p.Line(indent + "For affinity, every node hashes a new client's address, and ignores topology hints.")
	}
	if f.Detour.IsValid() {
		p.Line(indent+"Pods and this node take a detour to %s.", f.Detour)
	}
	report.Rows(p, indent, "ENDPOINT,NODE,WEIGHT,CONNECTIONS,REASON", f.Endpoints, func(e status.Endpoint) []string {
		if e.Weight == nil {
			return []string{e.Address.String(), e.Node, "", "", e.Reason}
		}
		return []string{e.Address.String(), e.Node, strconv.Itoa(*e.Weight), strconv.Itoa(e.Connections), e.Reason}
	})
	report.Rows(p, indent, "DIFFERENCE,KERNEL,PLAN", f.Differences, func(d status.Difference) []string {
		return []string{d.What, d.Kernel, d.Plan}
	})
}
