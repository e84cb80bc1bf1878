package admin

import (
	"slices"

	"github.com/fairlead-lb/fairlead/internal/agent"
	"github.com/fairlead-lb/fairlead/internal/cli/report"
	"github.com/fairlead-lb/fairlead/internal/model"
)

// Preview is the report of a dry run.
type Preview struct {
	Changes   []Change  `json:"changes"`
	Unchanged int       `json:"unchanged"`
	Foreign   []string  `json:"foreign"`
	Leftovers string    `json:"leftovers,omitempty"`
	Routes    []Route   `json:"routes"`
	Problems  []Problem `json:"problems"`
}

// Change is one way in which a virtual server would change.
type Change struct {
	Frontend string `json:"frontend"`
	Service  string `json:"service,omitempty"`
	Difference
	Reason string `json:"reason,omitempty"`
}

// NewPreview words what a dry run found. It takes every session to come up.
func NewPreview(found agent.Preview, leftovers string) Preview {
	p := Preview{
		Changes: []Change{}, Unchanged: found.Unchanged, Foreign: report.Texts(found.Foreign), Leftovers: leftovers,
		Routes:   routesOf(found.Routes, convert(found.Peers, func(peer model.Peer) model.SessionStatus { return model.SessionStatus{Peer: peer, Up: true} })),
		Problems: problemsOf(found.Problems),
	}
	// Every ClusterIP would bury the few that matter.
	p.Routes = slices.DeleteFunc(p.Routes, func(r Route) bool { return !found.Routes[r.VIP].Reason.Routable() })
	for _, c := range found.Changes {
		change := Change{Frontend: c.Key.String()}
		if c.Frontend != nil {
			change.Service = c.Frontend.Service.Name.String()
		}
		for _, d := range c.Differences {
			change.Difference, change.Reason = Difference{d.What, d.Kernel, d.Plan}, d.Why
			p.Changes = append(p.Changes, change)
		}
	}
	return p
}

// Print implements [report.Report].
func (v Preview) Print(p *report.Page) {
	p.Line("A dry run: nothing was changed. Virtual servers that would stay as they are: %d.", v.Unchanged)
	report.Table(p, "VIRTUAL SERVER,SERVICE,WHAT,NOW,WITH FAIRLEAD,REASON", v.Changes, func(c Change) []string {
		return []string{c.Frontend, c.Service, c.What, c.Kernel, c.Plan, c.Reason}
	})
	report.Table(p, "LEFT TO OTHER PROGRAMS", v.Foreign, func(key string) []string { return []string{key} })
	if v.Leftovers != "" {
		p.Paragraph("Fairlead would remove the present proxy's %s.", v.Leftovers)
	}
	if printRoutes(p, v.Routes); len(v.Routes) == 0 {
		p.Paragraph("No Service has an address of a kind that is advertised.")
	}
	printProblems(p, v.Problems)
}
