// Package alerts has promtool say which of the shipped alerts fire for real scrapes.
// It needs promtool on the PATH, as it is inside the lab.
package alerts

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
)

// Job is the label by which the PodMonitor tells agents from allocators.
type Job string

// The jobs.
const (
	Agent     Job = "fairlead"
	Allocator Job = "fairlead-allocator"
)

// Scrape is what one target answered.
type Scrape struct {
	Job  Job
	Node string
	// Text is the body of /metrics.
	Text string
	// Down marks a target that gave no answer. Leave out one whose Pod is gone.
	Down bool
}

// Alert is one that fires.
type Alert struct {
	Name   string
	Labels map[string]string
}

// step is the time between samples, and between evaluations. It is long, to save work, and yet under
// the five minutes for which Prometheus remembers a sample.
const step = 4 * time.Minute

// Firing returns, for each snapshot, the alerts that fire if its values last, sorted by name.
// Counters stand still, so no alert on a rate does. One run of promtool evaluates all the snapshots, each by itself.
func (r Rules) Firing(snapshots map[string][]Scrape) (map[string][]Alert, error) {
	steps := int(r.longestWait()/step) + 1
	names := slices.Sorted(maps.Keys(snapshots))
	var inputs [][]series
	for _, name := range names {
		input, err := r.hold(snapshots[name], steps)
		if err != nil {
			return nil, fmt.Errorf("snapshot %q: %w", name, err)
		}
		inputs = append(inputs, input)
	}
	results, err := r.evaluate(inputs, time.Duration(steps)*step)
	if err != nil {
		return nil, err
	}
	firing := map[string][]Alert{}
	for i, name := range names {
		slices.SortStableFunc(results[i], func(a, b Alert) int { return strings.Compare(a.Name, b.Name) })
		firing[name] = results[i]
	}
	return firing, nil
}

func (r Rules) longestWait() time.Duration {
	var longest model.Duration
	for _, rule := range r.All() {
		longest = max(longest, rule.For)
	}
	return time.Duration(longest)
}

// hold repeats the samples that a rule may read. The others would only cost time.
func (r Rules) hold(scrapes []Scrape, steps int) ([]series, error) {
	var held []series
	for i, scrape := range scrapes {
		samples, err := scrape.samples()
		if err != nil {
			return nil, fmt.Errorf("%s on %s: %w", scrape.Job, scrape.Node, err)
		}
		target := model.Metric{
			model.JobLabel:      model.LabelValue(scrape.Job),
			model.InstanceLabel: model.LabelValue(fmt.Sprint("target-", i)),
			"node":              model.LabelValue(scrape.Node),
		}
		for _, sample := range samples {
			if r.mention(string(sample.Metric[model.MetricNameLabel])) {
				maps.Copy(sample.Metric, target)
				held = append(held, series{sample.Metric.String(), fmt.Sprintf("%s+0x%d", sample.Value, steps)})
			}
		}
	}
	return held, nil
}

func (r Rules) mention(metric string) bool {
	return slices.ContainsFunc(r.All(), func(rule Rule) bool { return strings.Contains(rule.Expr, metric) })
}

// samples returns what Prometheus stores for the scrape.
func (s Scrape) samples() (model.Vector, error) {
	up := &model.Sample{Metric: model.Metric{model.MetricNameLabel: "up"}}
	if s.Down {
		return model.Vector{up}, nil
	}
	up.Value = 1
	decoder := expfmt.SampleDecoder{
		Dec:  expfmt.NewDecoder(strings.NewReader(s.Text), expfmt.NewFormat(expfmt.TypeTextPlain)),
		Opts: &expfmt.DecodeOptions{},
	}
	all := model.Vector{up}
	for {
		var family model.Vector
		err := decoder.Decode(&family)
		if errors.Is(err, io.EOF) {
			return all, nil
		}
		if err != nil {
			return nil, err
		}
		all = append(all, family...)
	}
}
