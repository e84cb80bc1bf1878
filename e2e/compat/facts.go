// Package compat describes what users and other builds of Fairlead rely on as
// facts, and compares a build's facts with those of the release.
//
// It looks at a build only from outside, and imports none of its packages. docs/compatibility.md has the rules.
package compat

import (
	"embed"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// GoldenDir holds one file for each topic, relative to this package.
const GoldenDir = "testdata/v1"

//go:embed testdata/v1/*.txt
var goldenFiles embed.FS

// separator stands between a fact's subject and its value.
const separator = " = "

// Facts maps a subject to its value. The value is empty if all that matters is that the subject exists.
type Facts map[string]string

// Add records that a subject exists.
func (f Facts) Add(format string, args ...any) { f[fmt.Sprintf(format, args...)] = "" }

// Set records a subject's value.
func (f Facts) Set(subject string, value any) { f[subject] = fmt.Sprint(value) }

// String returns the text of a golden file: one fact to a line, sorted.
func (f Facts) String() string {
	var text strings.Builder
	for _, subject := range slices.Sorted(maps.Keys(f)) {
		text.WriteString(subject)
		if f[subject] != "" {
			text.WriteString(separator + f[subject])
		}
		text.WriteString("\n")
	}
	return text.String()
}

func parseFacts(text string) Facts {
	facts := Facts{}
	for line := range strings.Lines(text) {
		subject, value, _ := strings.Cut(strings.TrimSuffix(line, "\n"), separator)
		facts[subject] = value
	}
	return facts
}

// Check fails if a released fact of the topic is missing from current, or has another value there.
func Check(topic string, current Facts) error {
	path := GoldenDir + "/" + topic + ".txt"
	text, err := goldenFiles.ReadFile(path)
	if err != nil || len(text) == 0 {
		return fmt.Errorf("e2e/compat/%s is missing or empty; run make golden", path)
	}
	broken := breaks(parseFacts(string(text)), current)
	if len(broken) > 0 {
		return fmt.Errorf("this build breaks e2e/compat/%s; see docs/compatibility.md:\n%s",
			path, strings.Join(broken, "\n"))
	}
	return nil
}

func breaks(released, current Facts) []string {
	var broken []string
	for _, subject := range slices.Sorted(maps.Keys(released)) {
		value, present := current[subject]
		switch {
		case !present:
			broken = append(broken, "removed: "+subject)
		case asReleasedObjectsSee(released, subject, value) != released[subject]:
			broken = append(broken, fmt.Sprintf("changed: %s was %s, and is %s", subject, released[subject], value))
		}
	}
	return broken
}

// joined gives a set as one value, so that a new member is a change.
func joined(members []string) string {
	if len(members) == 0 {
		return "(none)"
	}
	return strings.Join(slices.Compact(slices.Sorted(slices.Values(members))), ", ")
}
