package explain

import (
	"strconv"
	"strings"

	"github.com/fairlead-lb/fairlead/internal/cli/report"
	"github.com/fairlead-lb/fairlead/internal/diagnose"
)

// maxListed is how many problems and other addresses a page shows, unless it is wide.
const maxListed = 5

// Word is the state for people. A fault stands out.
func (s State) Word() string {
	if s.severity() > 0 {
		return strings.ToUpper(string(s))
	}
	return strings.ReplaceAll(string(s), "-", " ")
}

// Print implements [report.Report].
func (e Explanation) Print(p *report.Page) {
	for _, s := range e.Services {
		p.Paragraph("%s: %s", e.Title(), s.Subject())
		s.print(p)
	}
}

// Subject names the Service, and the address that its chain leads to.
func (s Service) Subject() string {
	if s.Address == "" {
		return "Service " + s.Name
	}
	return "Service " + s.Name + " at " + s.Address
}

func (s Service) print(p *report.Page) {
	report.Table(p, "STEP,STATE,DETAIL", s.Links, func(step Step) []string {
		if step.Link == s.Link {
			return []string{step.Link, step.State.Word(), string(step.Reason)} // the last lines have the rest
		}
		return []string{step.Link, step.State.Word(), step.Detail}
	})
	report.Capped(p, maxListed, "OTHER ADDRESS,KIND,VERDICT,REASON", s.Others, func(c Chain) []string {
		return []string{c.Address, c.Kind, c.Verdict.Word(), string(c.faultReason())}
	})
	if p.Wide {
		report.Table(p, "NODE,ENDPOINTS,ANNOUNCED TO,REASON", s.Nodes, nodeRow)
	}
	report.Capped(p, maxListed, "PROBLEM,MESSAGE", s.Problems, func(problem Problem) []string {
		return []string{string(problem.Reason), problem.Message}
	})
	p.Notes(s.Notes)
	if s.KernelCommand != "" {
		p.Paragraph("For the kernel's details, run:")
		p.Line("  %s", s.KernelCommand)
	}
	s.PrintConclusion(p)
}

// faultReason is that of the worst link, which for a degraded chain is not the conclusion's.
func (c Chain) faultReason() diagnose.Reason {
	for _, step := range c.Links {
		if step.Link == c.Link {
			return step.Reason
		}
	}
	return c.Reason
}

func nodeRow(n Node) []string {
	heard := report.Texts(n.Routers)
	if n.Layer2 {
		heard = append(heard, "layer 2")
	}
	reason := ""
	switch {
	case !n.Reports:
		reason = "no agent reports"
	case n.Code != "":
		reason = n.Code.Meaning() + " (" + string(n.Code) + ")"
	}
	return []string{n.Name, strconv.Itoa(n.Endpoints), strings.Join(heard, ", "), reason}
}

// PrintConclusion ends a page on the cause and the remedy.
func (c Chain) PrintConclusion(p *report.Page) {
	switch {
	case c.Verdict == Broken:
		p.Paragraph("Broken at %s: %s.", c.Link, c.Cause)
	case c.Verdict == Unknown:
		p.Paragraph("Unknown at %s: %s.", c.Link, c.Cause)
	case c.Verdict == Degraded:
		p.Paragraph("It works, but is degraded at %s: %s.", c.Link, c.Cause)
	case c.Links[diagnose.AnnouncementLink].State == NotChecked:
		p.Paragraph("No step is broken, but Fairlead does not announce it: something else must bring it to the nodes.")
	case c.Links[diagnose.SessionLink].State == OK:
		p.Paragraph("No step is broken. If clients get no answer, see the router's import filter, " +
			"the pod's port and any NetworkPolicy.")
	default:
		p.Paragraph("No step is broken. If clients get no answer, see the pod's port and any NetworkPolicy.")
	}
	if c.Remedy != "" {
		p.Line("Remedy: %s.", c.Remedy)
	}
	if c.admitted != "" {
		p.Line("Only clients in %s may connect; see the Service's loadBalancerSourceRanges.", c.admitted)
	}
}
