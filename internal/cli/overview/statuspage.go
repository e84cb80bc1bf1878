package overview

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/fairlead-lb/fairlead/internal/cli/report"
	"github.com/fairlead-lb/fairlead/internal/diagnose"
	"github.com/fairlead-lb/fairlead/internal/model"
)

// maxFaults keeps the page to a screen.
const maxFaults = 10

// Print implements [report.Report].
func (s Status) Print(p *report.Page) {
	switch {
	case s.Healthy && s.editing:
		p.Line("%s: no fault so far, but an edit of a BGPPeer is under way.", s.Title())
	case s.Healthy && s.Namespace != "" && s.Services != nil && s.Services.LoadBalancers == 0:
		p.Line("%s: %s has no LoadBalancer Service.", s.Title(), namespaceText(s.Namespace))
	case s.Healthy && len(s.Notes) > 0:
		p.Line("%s: nothing that could be read is wrong.", s.Title())
	case s.Healthy:
		p.Line("%s: nothing is wrong.", s.Title())
	default:
		p.Line("%s: %s.", s.Title(), model.Count(len(s.Faults), "fault"))
	}
	if s.Node == "" {
		s.printSummary(p)
	}
	if p.Wide || s.Node != "" {
		report.Table(p, "NODE,VERSION,SESSIONS,ADVERTISED,PROBLEMS,STATE", s.Nodes, nodeRow)
	}
	faults := s.Faults
	if !p.Wide && len(faults) > maxFaults {
		faults = model.OneOfEachFirst(faults, func(f Fault) diagnose.Reason { return f.Reason })
	}
	report.Capped(p, maxFaults, "OBJECT,REASON,MESSAGE", faults, func(f Fault) []string {
		return []string{f.Object, string(f.Reason), f.Message}
	})
	p.Notes(s.Notes)
}

func (s Status) printSummary(p *report.Page) {
	const format = "%-11s%s"
	p.Paragraph(format, "Nodes:", s.describeNodes(p))
	p.Line(format, "Versions:", s.describeVersions(p))
	switch {
	case s.Allocator == nil:
		p.Line(format, "Allocator:", "not known")
	case s.Allocator.Leader == "":
		p.Line(format, "Allocator:", "none leads")
	case p.Wide:
		p.Line(format, "Allocator:", s.Allocator.Leader+" leads")
	default:
		p.Line(format, "Allocator:", "running")
	}
	p.Line(format, "Sessions:", fmt.Sprintf("%d of %d up", s.Sessions.Established, s.Sessions.Wanted))
	p.Line(format, "Pools:", s.describePools(p))
	p.Line(format, "Services:", s.describeServices())
}

func (s Status) describeNodes(p *report.Page) string {
	var inSync int
	var drained, silent []string
	for _, node := range s.Nodes {
		if node.InSync {
			inSync++
		}
		if node.Drained {
			drained = append(drained, node.Name)
		}
		if !node.Reports {
			silent = append(silent, node.Name)
		}
	}
	text := fmt.Sprintf("%d of %d reporting, %d in sync", len(s.Nodes)-len(silent), len(s.Nodes), inSync)
	if len(drained) > 0 {
		text += fmt.Sprintf(", %d drained (%s)", len(drained), p.Some(drained))
	}
	if len(silent) > 0 {
		text += fmt.Sprintf(", %d silent (%s)", len(silent), p.Some(silent))
	}
	return text
}

func (s Status) describeVersions(p *report.Page) string {
	counts := map[string]int{}
	for _, node := range s.Nodes {
		if node.Reports {
			counts[node.describeVersion()]++
		}
	}
	var texts []string
	for _, version := range slices.Sorted(maps.Keys(counts)) {
		texts = append(texts, version+" on "+model.Count(counts[version], "node"))
	}
	return cmp.Or(p.Some(texts), "not known")
}

func (n Node) describeVersion() string {
	if n.SpeakerOnly {
		return n.Version + " (speaker-only)"
	}
	return n.Version
}

func (s Status) describePools(p *report.Page) string {
	var texts []string
	for _, pool := range s.Pools {
		usage := "not counted"
		if pool.Family != "" {
			usage = fmt.Sprintf("%s: %d used, %s free", pool.Family, pool.Used, pool.Free)
		}
		texts = append(texts, pool.Name+" ("+usage+")")
	}
	return cmp.Or(p.Some(texts), "none")
}

func (s Status) describeServices() string {
	c := s.Services
	parts := []string{fmt.Sprintf("%d announced", c.Announced)}
	add := func(count int, what string) {
		if count > 0 {
			parts = append(parts, fmt.Sprintf("%d %s", count, what))
		}
	}
	add(c.NotAnnounced, "not announced")
	add(c.NoAddress, "with no address")
	add(c.NotRequested, "not Fairlead's to announce")
	return fmt.Sprintf("%s in %s: %s",
		model.Count(c.LoadBalancers, "LoadBalancer"), namespaceText(s.Namespace), strings.Join(parts, ", "))
}

func nodeRow(n Node) []string {
	if !n.Reports {
		return []string{n.Name, "", "", "", "", "silent"}
	}
	state := "NOT in sync"
	if n.InSync {
		state = "in sync"
	}
	if n.Withholding != "" {
		state += "; it advertises no VIP, as " + n.Withholding
	}
	sessions := fmt.Sprintf("%d/%d", n.Sessions.Established, n.Sessions.Wanted)
	return []string{n.Name, n.describeVersion(), sessions, strconv.Itoa(n.Advertised), strconv.Itoa(n.Problems), state}
}
