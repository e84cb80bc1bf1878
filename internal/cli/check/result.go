package check

import (
	"fmt"
	"slices"

	"github.com/fairlead-lb/fairlead/internal/cli/explain"
	"github.com/fairlead-lb/fairlead/internal/cli/report"
)

// Result is the verdict on one Service.
type Result struct {
	report.Scope
	Service string `json:"service"`
	// Pass is what the exit status says.
	Pass bool `json:"pass"`
	explain.Conclusion
	// Probed says that the health ports have a say in Pass.
	Probed bool `json:"probed"`
	Probes
	Notes []string `json:"notes,omitempty"`

	explained explain.Service
	// summary completes the first line.
	summary string
	// probesAlone says that there were no reports to judge by.
	probesAlone bool
	// noRoute says that the probes were dropped, as they reached no node.
	noRoute bool
}

// Probes is every node's answer.
type Probes struct {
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

	reached bool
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
	outcome := "FAILS"
	if r.Pass {
		outcome = "passes"
	}
	p.Line("%s: %s %s: %s.", r.Title(), r.explained.Subject(), outcome, r.summary)
	if r.Probed {
		r.printProbes(p)
	}
	p.Notes(r.Notes)
	if r.Cause != "" && !r.probesAlone {
		r.explained.PrintConclusion(p)
	}
}

func (r Result) printProbes(p *report.Page) {
	const maxRows = 20
	nodes := r.Nodes
	if len(nodes) > maxRows {
		wrong := slices.DeleteFunc(slices.Clone(nodes), func(n NodeResult) bool { return n.Agrees })
		right := slices.DeleteFunc(slices.Clone(nodes), func(n NodeResult) bool { return !n.Agrees })
		nodes = slices.Concat(wrong, right)
	}
	report.Capped(p, maxRows, "NODE,URL,EXPECTED,GOT,RESULT,REASON", nodes, func(n NodeResult) []string {
		verdict := "WRONG"
		switch {
		case n.Agrees && r.Pass:
			verdict = "ok"
		case n.Agrees:
			verdict = "as expected" // which beside a dead VIP is not ok
		}
		return []string{n.Name, n.URL, n.Expected.String(), n.Got.String(), verdict, n.Reason}
	})
}
