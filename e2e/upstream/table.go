package main

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// row is one spec with its results.
type row struct {
	spec              spec
	fairlead, control result
}

// beyondTheControl matches the specs whose failure kube-proxy's does not excuse. The first must pass anywhere, and
// kube-proxy fails the others for want of a BGP speaker.
var beyondTheControl = regexp.MustCompile(`\[Conformance\]|LoadBalancers .*(Local|affinity)`)

func (r row) isFault() bool {
	return r.fairlead.Outcome == failed && (r.control.Outcome != failed || beyondTheControl.MatchString(r.spec.name))
}

// table returns the results as one Markdown table, and the builds that they come from.
func table(rows []row) string {
	var text strings.Builder
	text.WriteString("| Group | Selected | Passed | Failed | Skipped | Which, and why |\n")
	text.WriteString("|---|--:|--:|--:|--:|---|\n")
	for _, group := range groups {
		members := where(rows, func(r row) bool { return r.spec.group == group })
		text.WriteString(line(strings.Replace(group, dualStackGroup, "Dual stack", 1), members, reasons(members)))
	}
	text.WriteString(line("**All**", rows, notRunYet(rows)))
	conformance := where(rows, func(r row) bool { return r.spec.has("Conformance") })
	text.WriteString(line("Of those, Conformance", conformance, notRunYet(conformance)))

	var builds []string
	for _, r := range where(rows, func(r row) bool { return r.fairlead.Build != "" }) {
		builds = append(builds, r.fairlead.Build)
	}
	slices.Sort(builds)
	fmt.Fprintf(&text, "\nBuilds: %s\n", strings.Join(slices.Compact(builds), ", "))
	return text.String()
}

func where(rows []row, wanted func(row) bool) []row {
	return slices.DeleteFunc(slices.Clone(rows), func(r row) bool { return !wanted(r) })
}

func line(title string, rows []row, remark string) string {
	counts := map[outcome]int{}
	for _, r := range rows {
		counts[r.fairlead.Outcome]++
	}
	return fmt.Sprintf("| %s | %d | %d | %d | %d | %s |\n",
		title, len(rows), counts[passed], counts[failed], counts[skipped], remark)
}

func notRunYet(rows []row) string {
	count := len(where(rows, func(r row) bool { return r.fairlead.Outcome == noResult }))
	if count == 0 {
		return ""
	}
	return fmt.Sprintf("**%d not run yet**", count)
}

func reasons(rows []row) string {
	var remarks []string
	missing := notRunYet(rows)
	if missing != "" {
		remarks = append(remarks, missing)
	}
	for _, r := range rows {
		switch r.fairlead.Outcome {
		case failed:
			remarks = append(remarks, fmt.Sprintf("**Failed** %q: %s (kube-proxy: %s)",
				r.spec.title(), firstLine(r.fairlead.Reason), r.control.Outcome))
		case skipped:
			remarks = append(remarks, fmt.Sprintf("Skipped %q: %s", r.spec.title(), firstLine(r.fairlead.Reason)))
		case passed:
			if r.fairlead.EarlierFailures > 0 {
				remarks = append(remarks, fmt.Sprintf("Passed only at try %d: %q",
					r.fairlead.EarlierFailures+1, r.spec.title()))
			}
		case noResult:
		}
	}
	return strings.ReplaceAll(strings.Join(remarks, "<br>"), "|", `\|`)
}

var labels = regexp.MustCompile(`\[[^]]*\]`)

// title is the name without its labels. It keeps IPv6, since two specs differ only in that.
func (s spec) title() string {
	name := strings.Replace(s.name, "[Feature:Networking-IPv6]", "(IPv6)", 1)
	return strings.Join(strings.Fields(labels.ReplaceAllString(name, "")), " ")
}

func firstLine(text string) string {
	first, _, _ := strings.Cut(text, "\n")
	return first
}
