package metrics

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/fairlead-lb/fairlead/internal/status"
)

var (
	layer2VIPs  = gauge("fairlead_layer2_vips", "Layer 2 VIPs on the link.", "link")
	layer2Owned = gauge("fairlead_layer2_vips_owned", "Those that this node answers ARP or NDP for.", "link")
	layer2Nodes = gauge("fairlead_layer2_other_nodes", "Other nodes whose heartbeats are heard on the link.", "link")
)

// Layer2 reads how the elections stand.
type Layer2 struct {
	unchecked
	Links func() []status.Layer2Link
}

// Collect implements [prometheus.Collector].
func (l *Layer2) Collect(out chan<- prometheus.Metric) {
	for _, link := range l.Links() {
		layer2VIPs.emit(out, float64(link.VIPs), link.Link)
		layer2Owned.emit(out, float64(link.Owned), link.Link)
		layer2Nodes.emit(out, float64(link.OtherNodes), link.Link)
	}
}
