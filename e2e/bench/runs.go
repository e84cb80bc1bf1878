package main

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"strconv"
)

// record is what one whole run found: the median of each measure, for each subject.
type record struct {
	InGuest  bool
	Subjects map[string]map[measure]float64
}

func (r *record) add(subject string, measured results) {
	if r.Subjects == nil {
		r.Subjects = map[string]map[measure]float64{}
	}
	if r.Subjects[subject] == nil {
		r.Subjects[subject] = map[measure]float64{}
	}
	for m, s := range measured {
		r.Subjects[subject][m] = s.median()
	}
}

// runWhole makes each run in a process of its own, and so in a new lab with a new control plane.
func runWhole(args ...string) ([]record, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	runs := make([]record, *repeats)
	for i := range runs {
		progress("run %d of %d", i+1, len(runs))
		cmd := exec.Command(self, append(args, "-once", "-services", strconv.Itoa(*compared))...)
		cmd.Stderr = os.Stderr
		output, err := cmd.Output()
		if err == nil {
			err = json.Unmarshal(output, &runs[i])
		}
		if err != nil {
			return nil, fmt.Errorf("run %d: %w", i+1, err)
		}
		progress("run %d found %s", i+1, output)
	}
	return runs, nil
}

// reading takes one figure from a run.
type reading func(record) float64

// of panics at a measure that the run lacks, since a zero would pass for a result.
func of(subject string, m measure) reading {
	return func(r record) float64 {
		value, found := r.Subjects[subject][m]
		if !found {
			panic(fmt.Sprintf("no %q was measured of %s", m, subject))
		}
		return value
	}
}

// over gives a ratio within each run, since the machine's speed drifts between them.
func (a reading) over(b reading) reading { return func(r record) float64 { return a(r) / b(r) } }

func least(a, b reading) reading { return func(r record) float64 { return min(a(r), b(r)) } }

func (a reading) in(runs []record) (s sample) {
	for _, r := range runs {
		s.add(a(r))
	}
	return s
}
