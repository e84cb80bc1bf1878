package manual

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// Step is one sh block of a tutorial. A block that opens with more than "sh", such as "sh elsewhere", is none.
type Step struct {
	// Heading is that of its section of the second level, without the hashes.
	Heading  string
	Commands string
	// Sample is the name of the sample that comes before the next step, if any.
	Sample string
}

var stepParts = regexp.MustCompile(`(?m)^## (.*)$|^` + fence + `sh\n((?s:.*?))^` + fence + `$|^<!-- sample: (.*) -->$`)

// Steps returns all the steps of a page, in order.
func (r Root) Steps(t testing.TB, page string) []Step {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(string(r), page))
	if err != nil {
		t.Fatal(err)
	}
	var steps []Step
	var heading string
	for _, match := range stepParts.FindAllStringSubmatch(string(text), -1) {
		switch {
		case strings.HasPrefix(match[0], "##"):
			heading = match[1]
		case strings.HasPrefix(match[0], fence):
			steps = append(steps, Step{Heading: heading, Commands: match[2]})
		case len(steps) == 0 || steps[len(steps)-1].Sample != "":
			t.Fatalf("%s: the sample %q has no sh block of its own before it", page, match[3])
		default:
			steps[len(steps)-1].Sample = match[3]
		}
	}
	if len(steps) == 0 {
		t.Fatalf("%s has no sh block", page)
	}
	return steps
}
