package report

import (
	"fmt"
	"strings"
)

// Some names the first few, and counts the rest.
func Some(names []string) string {
	const maxNamed = 3
	if len(names) > maxNamed {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:maxNamed], ", "), len(names)-maxNamed)
	}
	return strings.Join(names, ", ")
}

// Some is the function of that name, but names all on a wide page.
func (p *Page) Some(names []string) string {
	if p.Wide {
		return strings.Join(names, ", ")
	}
	return Some(names)
}

// Notes adds a line for each, after a blank one.
func (p *Page) Notes(notes []string) {
	if len(notes) > 0 {
		p.gap()
	}
	for _, note := range notes {
		p.Line("Note: %s.", note)
	}
}

// Scope is how the first line of an answer from the API server starts, which tells it from an agent's.
type Scope struct {
	Cluster string `json:"cluster"`
	Node    string `json:"node,omitempty"`
}

// Title names the cluster, and the node if the answer is about one.
func (s Scope) Title() string {
	if s.Node == "" {
		return "Cluster " + s.Cluster
	}
	return "Cluster " + s.Cluster + ", node " + s.Node
}
