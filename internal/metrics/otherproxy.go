package metrics

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/fairlead-lb/fairlead/internal/status"
)

var otherProxyHealthy = gauge("fairlead_other_proxy_healthy",
	"Whether the other proxy's last health check passed. Absent unless a speaker-only agent asks one.")

// OtherProxy reads how the proxy stands that forwards for a speaker-only agent.
type OtherProxy struct {
	unchecked
	Status func() status.OtherProxy
}

// Collect implements [prometheus.Collector].
func (o *OtherProxy) Collect(out chan<- prometheus.Metric) {
	proxy := o.Status()
	if proxy.Healthz.IsValid() {
		otherProxyHealthy.emit(out, bit(proxy.Failure == ""))
	}
}
