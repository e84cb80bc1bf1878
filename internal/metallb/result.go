package metallb

import (
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"
)

// Result is Fairlead's resources, and what the operator must know of them.
type Result struct {
	// Read counts MetalLB's resources.
	Read int
	// Resources has Advertisements first and BGPPeers last, so that no VIP is sent by default while they are applied.
	Resources        []Resource
	NotCarried, ToDo []Note
}

// Resource is one of Fairlead's.
type Resource struct {
	Comment string
	Object  metav1.Object
}

// Note is a remark on one of MetalLB's objects, or on one of its fields.
type Note struct {
	Object, Field, Text string
	// Command is a line for a shell, if there is one.
	Command string
}

func (n Note) String() string {
	parts := slices.DeleteFunc([]string{n.Object, n.Field, n.Text}, func(part string) bool { return part == "" })
	return strings.Join(parts, ": ")
}

// YAML returns the resources as kubectl apply takes them.
func (r Result) YAML() (string, error) {
	var documents []string
	for _, resource := range r.Resources {
		text, err := yaml.Marshal(resource.Object)
		if err != nil {
			return "", err
		}
		documents = append(documents, fmt.Sprintf("# %s\n%s", resource.Comment, text))
	}
	return strings.Join(documents, "---\n"), nil
}

// Report returns the notes as text.
func (r Result) Report() string {
	report := fmt.Sprintf("Read %d of MetalLB's resources, and printed %d of Fairlead's. Nothing was changed.\n",
		r.Read, len(r.Resources))
	if len(r.NotCarried) == 0 {
		report += "Every field was carried over.\n"
	}
	return report + section("Not carried over", r.NotCarried) + section("To do", r.ToDo)
}

func section(title string, notes []Note) string {
	if len(notes) == 0 {
		return ""
	}
	var text strings.Builder
	fmt.Fprintf(&text, "\n%s:\n", title)
	for _, note := range notes {
		fmt.Fprintf(&text, "  %s\n", note)
		if note.Command != "" {
			fmt.Fprintf(&text, "    %s\n", note.Command)
		}
	}
	return text.String()
}
