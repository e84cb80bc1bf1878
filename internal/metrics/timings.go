package metrics

import (
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/fairlead-lb/fairlead/internal/model"
)

// Timings times the writing of the kernel, in kube-proxy's names and buckets.
type Timings struct {
	unchecked
	passes, programming *prometheus.HistogramVec
}

// NewTimings returns a Timings that has seen nothing.
func NewTimings() *Timings {
	return &Timings{
		passes: histogram("kubeproxy_sync_proxy_rules_duration_seconds",
			"The time of a pass, which covers both families.",
			prometheus.ExponentialBuckets(0.001, 2, 15)),
		programming: histogram("kubeproxy_network_programming_duration_seconds",
			"From a change of a pod or a Service until the kernel has it.",
			slices.Concat(
				[]float64{0.25, 0.5},
				prometheus.LinearBuckets(1, 1, 59),
				prometheus.LinearBuckets(60, 5, 12),
				prometheus.LinearBuckets(120, 30, 7),
			)),
	}
}

func histogram(name, help string, buckets []float64) *prometheus.HistogramVec {
	options := prometheus.HistogramOpts{Name: name, Help: help, Buckets: buckets}
	vec := prometheus.NewHistogramVec(options, []string{"ip_family"})
	for _, family := range model.Families {
		vec.WithLabelValues(family.String())
	}
	return vec
}

// ObservePass records the time from when work arrived until none was left.
func (t *Timings) ObservePass(took time.Duration) {
	for _, family := range model.Families {
		t.passes.WithLabelValues(family.String()).Observe(took.Seconds())
	}
}

// ObserveProgrammed records that the kernel has just caught up with a trigger.
func (t *Timings) ObserveProgrammed(trigger model.Trigger) {
	// The time is another machine's.
	t.programming.WithLabelValues(trigger.Family.String()).Observe(max(0, time.Since(trigger.At).Seconds()))
}

// Collect implements [prometheus.Collector].
func (t *Timings) Collect(out chan<- prometheus.Metric) {
	t.passes.Collect(out)
	t.programming.Collect(out)
}
