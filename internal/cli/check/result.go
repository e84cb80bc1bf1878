package check

import (
	"fmt"

	"github.com/fairlead-lb/fairlead/internal/cli/report"
)

// Result is every node's answer for one Service.
type Result struct {
	Service string       `json:"service"`
	Agree   bool         `json:"agree"`
	Serving int          `json:"serving"` // the nodes that say 200
	Nodes   []NodeResult `json:"nodes"`
}

// NodeResult is what one node should say, and what it says.
type NodeResult struct {
	Name     string  `json:"name"`
	URL      string  `json:"url"`
	Expected Answer  `json:"expected"`
	Got      *Answer `json:"got"` // nil if it did not answer
	Agrees   bool    `json:"agrees"`
	Reason   string  `json:"reason,omitempty"`
}

// Answer is that of a health port.
type Answer struct {
	Status         int `json:"status"`
	LocalEndpoints int `json:"localEndpoints"`
}

func (a *Answer) String() string {
	switch {
	case a == nil:
		return "nothing"
	case a.LocalEndpoints == 0:
		return fmt.Sprint(a.Status)
	}
	return fmt.Sprintf("%d (%d local)", a.Status, a.LocalEndpoints)
}

// Print implements [report.Report].
func (r Result) Print(p *report.Page) {
	report.Table(p, "NODE,URL,EXPECTED,GOT,RESULT,REASON", r.Nodes, func(n NodeResult) []string {
		verdict := "WRONG"
		if n.Agrees {
			verdict = "ok"
		}
		return []string{n.Name, n.URL, n.Expected.String(), n.Got.String(), verdict, n.Reason}
	})
	if len(r.Nodes) == 0 {
		p.Line("The cluster has no Node.")
	} else if r.Serving == 0 {
		p.Paragraph("No node says 200, so the Service cannot be reached from outside. "+
			"Run \"fairlead explain %s\" on any node.", r.Service)
	}
}
