package write

import (
	"io/fs"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// reasonConstant matches a constant of the type EventReason, and those of the drain.
var reasonConstant = regexp.MustCompile(`(?:EventReason|\breasonDrain\w*) += "(\w+)"`)

func reasonsInTheCode(t *testing.T) []string {
	t.Helper()
	var reasons []string
	source := os.DirFS("../..")
	err := fs.WalkDir(source, ".", func(path string, _ fs.DirEntry, err error) error {
		if err != nil || !strings.HasSuffix(path, ".go") || strings.HasSuffix(path, "_test.go") {
			return err
		}
		text, err := fs.ReadFile(source, path)
		for _, match := range reasonConstant.FindAllStringSubmatch(string(text), -1) {
			reasons = append(reasons, match[1])
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return reasons
}

func TestEveryReasonHasARowInTheReference(t *testing.T) {
	page, err := os.ReadFile("../../../docs/reference/events.md")
	if err != nil {
		t.Fatal(err)
	}
	reasons := reasonsInTheCode(t)
	for _, known := range []string{"InvalidService", "ProblemCleared", "Drained"} {
		if !slices.Contains(reasons, known) {
			t.Errorf("%s is not among the reasons that were found: %q", known, reasons)
		}
	}
	for _, reason := range reasons {
		if !strings.Contains(string(page), "\n| `"+reason+"` |") {
			t.Errorf("docs/reference/events.md has no row for %s", reason)
		}
	}
}
