package main

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"time"
)

// sample is repeated measurements of one thing.
type sample []float64

func (s *sample) add(value float64)     { *s = append(*s, value) }
func (s *sample) since(begun time.Time) { s.add(time.Since(begun).Seconds()) }

func (s sample) quantile(q float64) float64 {
	return slices.Sorted(slices.Values(s))[max(0, int(math.Ceil(q*float64(len(s))))-1)]
}

func (s sample) median() float64 {
	sorted := slices.Sorted(slices.Values(s))
	return (sorted[(len(s)-1)/2] + sorted[len(s)/2]) / 2
}

// format gives the median, and the 10th to the 90th percentile.
func (s sample) format(unit func(float64) string) string {
	return fmt.Sprintf("%s (%s to %s)", unit(s.median()), unit(s.quantile(0.1)), unit(s.quantile(0.9)))
}

// overRuns gives the median of one figure for each run, and their range.
func (s sample) overRuns(unit func(float64) string) string {
	switch len(s) {
	case 0:
		return "none"
	case 1:
		return unit(s[0])
	}
	return fmt.Sprintf("%s (%s to %s)", unit(s.median()), unit(slices.Min(s)), unit(slices.Max(s)))
}

func seconds(value float64) string {
	if value < 1 {
		return fmt.Sprintf("%.3g ms", value*1000)
	}
	return fmt.Sprintf("%.1f s", value)
}

func mebibytes(value float64) string { return fmt.Sprintf("%.1f MiB", value) }
func perSecond(value float64) string { return fmt.Sprintf("%.0f/s", value) }
func multiple(value float64) string  { return fmt.Sprintf("%.2f", value) }
func percent(value float64) string   { return fmt.Sprintf("%.1f%%", value) }

func share(value float64) string { return fmt.Sprintf("%.0f%%", 100*value) }

func times(ratio float64) string {
	if ratio >= 10 {
		return fmt.Sprintf("%.0f", ratio)
	}
	return multiple(ratio)
}

func row(cells ...string) { fmt.Println("|", strings.Join(cells, " | "), "|") }

func table(titles ...string) {
	fmt.Println()
	row(titles...)
	fmt.Println("|---|" + strings.Repeat("--:|", len(titles)-1))
}
