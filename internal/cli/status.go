// Package cli lays out what an agent says of itself, for people to read.
package cli

import (
	"slices"
	"strconv"
	"strings"

	"github.com/fairlead-lb/fairlead/internal/cli/report"
	"github.com/fairlead-lb/fairlead/internal/status"
)

// Status is the answer of fairlead status.
type Status status.Status

// Print implements [report.Report].
func (s Status) Print(p *report.Page) {
	if s.InSync {
		p.Line("Node %s is in sync (Fairlead %s).", s.Node, s.Version)
	} else {
		p.Line("Node %s is NOT in sync (Fairlead %s): %s.", s.Node, s.Version, s.Reason)
	}
	if s.Withholding != "" {
		p.Line("It advertises no VIP, as %s.", s.Withholding)
	}
	if s.Drain != nil {
		p.Line("It %s.", s.Drain)
	}
	if s.OtherProxy != nil {
		p.Line("Its agent is speaker-only, and %s.", s.OtherProxy)
	}
	if s.NodeSummaryAgeSeconds != nil {
		p.Line("It knows the other Nodes from the allocator's summary, renewed %ds ago.", *s.NodeSummaryAgeSeconds)
	}
	printHandBack(p, s.HandBack)
	printLayer2(p, s.Layer2)
	if s.Leftovers != "" {
		p.Line("Still here from the previous proxy: %s.", s.Leftovers)
	}
	if s.Counts != nil {
		const titles = "SERVICES,FAILING,FRONTENDS,HEALTH PORTS,ADVERTISED,WITHHELD,REPAIRS,WAITING"
		report.Table(p, titles, []status.Counts{*s.Counts}, countsRow)
		switch {
		case len(s.Peers) == 0 && len(s.Layer2) > 0: // it may need none
		case len(s.Peers) == 0:
			p.Paragraph("This node has no BGP peer.")
		case !slices.ContainsFunc(s.Peers, status.Peer.Established):
			p.Paragraph("None of this node's BGP sessions is up, so no router has its routes from this agent.")
		}
	}
	printPeers(p, s.Peers)
	report.Table(p, "FAILING,SERVICE,ERROR", s.Failing, func(f status.Failure) []string {
		return []string{f.Frontend, f.Service, f.Error}
	})
	printProblems(p, s.Problems)
}

func countsRow(c status.Counts) []string {
	var row []string
	for _, count := range []int{
		c.Services, c.FailingServices, c.Frontends, c.HealthPorts,
		c.RoutesAdvertised, c.RoutesWithheld, c.Repairs, c.Waiting,
	} {
		row = append(row, strconv.Itoa(count))
	}
	return row
}

func printProblems(p *report.Page, problems []status.Problem) {
	report.Table(p, "PROBLEM,OBJECT,MESSAGE", problems, func(problem status.Problem) []string {
		return []string{string(problem.Reason), problem.Object, problem.Message}
	})
}

// Routes is the answer of fairlead routes.
type Routes status.Routes

// Print implements [report.Report].
func (r Routes) Print(p *report.Page) {
	p.Line("The routes of this node alone:")
	printRoutes(p, r.Routes)
	if len(r.Routes) == 0 {
		p.Line("No Service has an address.")
	}
}

func printRoutes(p *report.Page, routes []status.Route) {
	selected := slices.ContainsFunc(routes, func(r status.Route) bool { return len(r.Advertisements) > 0 })
	if !selected {
		report.Table(p, "VIP,SERVICE,ROUTE,PEERS,REASON", routes, routeRow)
		return
	}
	report.Table(p, "VIP,SERVICE,ADVERTISEMENTS,ROUTE,PEERS,REASON", routes, func(r status.Route) []string {
		return slices.Insert(routeRow(r), 2, strings.Join(r.Advertisements, ","))
	})
}

func routeRow(r status.Route) []string {
	if !r.Advertised {
		return []string{r.VIP.String(), r.Service, "withheld", "", r.Reason + " (" + r.Code + ")"}
	}
	state := "advertised"
	if len(r.Aggregates) > 0 {
		state += " in " + strings.Join(report.Texts(r.Aggregates), ",")
	}
	return []string{r.VIP.String(), r.Service, state, strings.Join(report.Texts(r.Peers), ","), r.Reason}
}
