package compat

import (
	"regexp"
	"slices"
)

var (
	// Go's own metrics vary with its version, so one stands for each collector.
	frozenMetric = regexp.MustCompile(`^(fairlead_|kubeproxy_|go_goroutines$|process_resident_memory_bytes$)`)
	typeLine     = regexp.MustCompile(`(?m)^# TYPE (\w+) (\w+)$`)
	sampleLine   = regexp.MustCompile(`(?m)^(\w+)\{(.*)\} `)
	labelPair    = regexp.MustCompile(`(\w+)="((?:[^"\\]|\\.)*)"`)
)

// enumLabels are the labels whose values queries name.
var enumLabels = []string{"direction", "ip_family", "kind", "le", "reason", "traffic_policy"}

// AddMetrics records the names, types and labels in a program's answer to a scrape.
func (f Facts) AddMetrics(program, text string) {
	for _, match := range typeLine.FindAllStringSubmatch(text, -1) {
		if frozenMetric.MatchString(match[1]) {
			f.Set(program+" "+match[1], match[2])
		}
	}
	for _, sample := range sampleLine.FindAllStringSubmatch(text, -1) {
		metric, labels := sample[1], sample[2]
		if !frozenMetric.MatchString(metric) {
			continue
		}
		for _, pair := range labelPair.FindAllStringSubmatch(labels, -1) {
			label, value := pair[1], pair[2]
			f.Add("%s %s label %s", program, metric, label)
			if slices.Contains(enumLabels, label) {
				f.Add("%s %s label %s can be %q", program, metric, label, value)
			}
		}
	}
}
