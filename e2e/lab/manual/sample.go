package manual

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/fairlead-lb/fairlead/e2e/lab/machine"
)

const fence = "```"

// Sample compares a command's real output with the text block that follows the line "<!-- sample: NAME -->" in a
// page. With update, which is the value of the caller's flag -update, it rewrites the block instead, also from
// inside the lab's guest. The caller makes ages, Pod names and the like steady first.
func (r Root) Sample(t testing.TB, page, name, output string, update bool) {
	t.Helper()
	text, current := r.beforeAndAfter(t, page, name, output)
	if current == text {
		return
	}
	if !update {
		t.Errorf("the sample %q in %s is not what was printed; -update rewrites it to:\n%s", name, page, output)
		return
	}
	if err := machine.RewriteFile(filepath.Join(string(r), page), []byte(current)); err != nil {
		t.Fatal(err)
	}
}

// HasSample reports whether [Root.Sample] would accept the output, for a caller that can look again.
func (r Root) HasSample(t testing.TB, page, name, output string) bool {
	t.Helper()
	text, current := r.beforeAndAfter(t, page, name, output)
	return current == text
}

// beforeAndAfter returns the page as it is, and with the output as its sample.
func (r Root) beforeAndAfter(t testing.TB, page, name, output string) (before, after string) {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(string(r), page))
	if err != nil {
		t.Fatal(err)
	}
	after, err = withSample(string(text), name, output)
	if err != nil {
		t.Fatalf("%s: %v", page, err)
	}
	return string(text), after
}

// withSample returns the page with the output as that sample. A sample in a list keeps its indentation.
func withSample(page, name, output string) (string, error) {
	lines := strings.Split(page, "\n")
	isMarker := func(line string) bool { return strings.TrimSpace(line) == "<!-- sample: "+name+" -->" }
	marker := slices.IndexFunc(lines, isMarker)
	if marker < 0 || slices.ContainsFunc(lines[marker+1:], isMarker) {
		return "", fmt.Errorf("want exactly one line <!-- sample: %s -->", name)
	}
	indent, _, _ := strings.Cut(lines[marker], "<")
	first := marker + 2
	if first > len(lines) || lines[marker+1] != indent+fence+"text" {
		return "", fmt.Errorf("the line after the marker of the sample %q must open a text block", name)
	}
	length := slices.Index(lines[first:], indent+fence)
	if length < 0 {
		return "", fmt.Errorf("the block of the sample %q does not end", name)
	}
	var sample []string
	for line := range strings.Lines(strings.TrimRight(output, " \t\n")) {
		// Editors remove the spaces at the end of a line.
		sample = append(sample, strings.TrimRight(indent+line, " \t\n"))
	}
	return strings.Join(slices.Replace(lines, first, first+length, sample...), "\n"), nil
}
