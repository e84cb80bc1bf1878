package metrics

import (
	"context"
	"sync"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/fairlead-lb/fairlead/internal/model"
)

// Prometheus gives every target a label "namespace" of its own.
var (
	connections = counter("fairlead_service_connections_total", "Connections that IPVS scheduled.",
		"service_namespace", "service_name")
	packets = counter("fairlead_service_packets_total", "Packets through IPVS.",
		"service_namespace", "service_name", "direction")
	octets = counter("fairlead_service_bytes_total", "Bytes through IPVS.",
		"service_namespace", "service_name", "direction")
)

// Traffic adds up the kernel's counters for each Service. Its totals only grow,
// though those counters wrap, and go with their virtual servers.
type Traffic struct {
	unchecked
	Owners func(context.Context) (map[model.FrontendKey]model.NamespacedName, error)
	// Read must not share a netlink handle with the dataplane.
	Read func() (map[model.FrontendKey]model.TrafficCounters, error)

	mu     sync.Mutex
	last   map[model.FrontendKey]model.TrafficCounters
	totals map[model.NamespacedName]totals
}

type totals struct{ connections, packetsIn, packetsOut, bytesIn, bytesOut uint64 }

func (t totals) plus(before, now model.TrafficCounters) totals {
	if now.BytesIn < before.BytesIn { // 64 bits do not wrap, so the virtual server is a new one
		before = model.TrafficCounters{}
	}
	return totals{
		connections: t.connections + uint64(now.Connections-before.Connections),
		packetsIn:   t.packetsIn + uint64(now.PacketsIn-before.PacketsIn),
		packetsOut:  t.packetsOut + uint64(now.PacketsOut-before.PacketsOut),
		bytesIn:     t.bytesIn + now.BytesIn - before.BytesIn,
		bytesOut:    t.bytesOut + now.BytesOut - min(before.BytesOut, now.BytesOut),
	}
}

// Collect implements [prometheus.Collector]. If it cannot read, it repeats the last totals.
func (t *Traffic) Collect(out chan<- prometheus.Metric) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.update()
	for name, total := range t.totals {
		connections.emit(out, float64(total.connections), name.Namespace, name.Name)
		packets.emit(out, float64(total.packetsIn), name.Namespace, name.Name, "in")
		packets.emit(out, float64(total.packetsOut), name.Namespace, name.Name, "out")
		octets.emit(out, float64(total.bytesIn), name.Namespace, name.Name, "in")
		octets.emit(out, float64(total.bytesOut), name.Namespace, name.Name, "out")
	}
}

func (t *Traffic) update() {
	ctx, cancel := context.WithTimeout(context.Background(), loopTimeout)
	defer cancel()
	owners, err := t.Owners(ctx)
	if err != nil {
		return
	}
	current, err := t.Read()
	if err != nil {
		return
	}
	next := make(map[model.NamespacedName]totals, len(t.totals))
	for _, name := range owners {
		next[name] = t.totals[name]
	}
	for key, counters := range current {
		if name, owned := owners[key]; owned {
			next[name] = next[name].plus(t.last[key], counters)
		}
	}
	// A listing can miss a virtual server. Forgetting it would count its whole life again next time.
	for key, counters := range t.last {
		if _, listed := current[key]; !listed && owners[key] != (model.NamespacedName{}) {
			current[key] = counters
		}
	}
	t.last = current
	t.totals = next
}
