package cli

import (
	"github.com/fairlead-lb/fairlead/internal/cli/report"
	"github.com/fairlead-lb/fairlead/internal/status"
)

// Preview is the answer of a dry run.
type Preview status.Preview

// Print implements [report.Report].
func (v Preview) Print(p *report.Page) {
	if v.OtherProxy != nil {
		p.Line("A dry run: nothing was changed. The agent would be speaker-only, and %s.", v.OtherProxy)
	} else {
		p.Line("A dry run: nothing was changed. Virtual servers that would stay as they are: %d.", v.Unchanged)
	}
	report.Table(p, "VIRTUAL SERVER,SERVICE,WHAT,NOW,WITH FAIRLEAD,REASON", v.Changes, func(c status.Change) []string {
		return []string{c.Frontend, c.Service, c.What, c.Kernel, c.Plan, c.Reason}
	})
	report.Table(p, "LEFT TO OTHER PROGRAMS", v.Foreign, func(key string) []string { return []string{key} })
	if v.Leftovers != "" {
		p.Paragraph("Fairlead would remove the present proxy's %s.", v.Leftovers)
	}
	printRoutes(p, v.Routes)
	if len(v.Routes) == 0 {
		p.Paragraph("No Service has an address of a kind that is advertised.")
	}
	printProblems(p, v.Problems)
}
