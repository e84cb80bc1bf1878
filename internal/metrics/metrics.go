// Package metrics exports the state of an agent or an allocator to Prometheus.
// Nearly all of it is read at the time of a scrape, so it costs nothing between them.
package metrics

import (
	"io"
	"net/http"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
)

// Handler serves /metrics, with those of the process itself.
func Handler(version string, all ...prometheus.Collector) *http.ServeMux {
	registry := prometheus.NewRegistry()
	registry.MustRegister(all...)
	registry.MustRegister(
		collectors.NewGoCollector(),
		collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}),
		prometheus.CollectorFunc(func(out chan<- prometheus.Metric) { buildInfo.emit(out, 1, version) }),
	)
	mux := http.NewServeMux()
	options := promhttp.HandlerOpts{MaxRequestsInFlight: 4, ErrorHandling: promhttp.ContinueOnError}
	mux.Handle("/metrics", promhttp.HandlerFor(registry, options))
	return mux
}

// ProxyMode answers /proxyMode as kube-proxy's IPVS mode does.
func ProxyMode(w http.ResponseWriter, _ *http.Request) {
	w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	_, _ = io.WriteString(w, "ipvs") // a client that has hung up needs no answer
}

var buildInfo = gauge("fairlead_build_info", "Always 1.", "version")

// metric is one whose values are made anew for each scrape.
type metric struct {
	desc *prometheus.Desc
	kind prometheus.ValueType
}

func gauge(name, help string, labels ...string) metric {
	return metric{prometheus.NewDesc(name, help, labels, nil), prometheus.GaugeValue}
}

func counter(name, help string, labels ...string) metric {
	return metric{prometheus.NewDesc(name, help, labels, nil), prometheus.CounterValue}
}

func (m metric) emit(out chan<- prometheus.Metric, value float64, labels ...string) {
	out <- prometheus.MustNewConstMetric(m.desc, m.kind, value, labels...)
}

// unchecked keeps the registry from scraping a collector to learn its metrics, which come and go.
type unchecked struct{}

// Describe implements [prometheus.Collector].
func (unchecked) Describe(chan<- *prometheus.Desc) {}

func bit(on bool) float64 {
	if on {
		return 1
	}
	return 0
}
