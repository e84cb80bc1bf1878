package metrics

import (
	"strconv"
	"sync"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/fairlead-lb/fairlead/internal/model"
)

var (
	leader   = gauge("fairlead_allocator_leader", "Whether this replica assigns the addresses.")
	poolUsed = gauge("fairlead_pool_addresses_used", "Addresses of the pool that Services have.", "pool", "ip_family")
	poolFree = gauge("fairlead_pool_addresses_free", "Addresses of the pool that are left.", "pool", "ip_family")

	allocatorProblems = gauge("fairlead_allocator_problems", "Standing problems, each of which is also an Event.")
	nodesReporting    = gauge("fairlead_nodes_reporting", "Nodes whose NodeReport is current.")
	// Prometheus would rename a label "namespace", since each target has one.
	hasAddress = gauge("fairlead_service_has_address", "Whether the LoadBalancer Service has an address.",
		"service_namespace", "service_name", "reason")
	announcingNodes = gauge("fairlead_service_announcing_nodes",
		"Nodes that advertise the Service's address, or the least advertised of its addresses.",
		"service_namespace", "service_name", "reason")
)

// Allocator holds what an allocator last counted. Only the leader counts.
type Allocator struct {
	unchecked
	mu      sync.Mutex
	leading bool
	usage   []model.PoolUsage
	summary *model.ClusterSummary // nil until there is one
}

// SetPools records the use of every pool, and so that this replica leads.
func (a *Allocator) SetPools(usage []model.PoolUsage) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.leading = true
	a.usage = usage
}

// SetSummary records how the cluster stands.
func (a *Allocator) SetSummary(summary model.ClusterSummary) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.summary = &summary
}

// StandBy records that this replica no longer leads.
func (a *Allocator) StandBy() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.leading = false
	a.summary = nil
}

// Collect implements [prometheus.Collector].
func (a *Allocator) Collect(out chan<- prometheus.Metric) {
	a.mu.Lock()
	leading, usage, summary := a.leading, a.usage, a.summary
	a.mu.Unlock()
	leader.emit(out, bit(leading))
	if !leading {
		return
	}
	emitPools(out, usage)
	if summary != nil {
		emitCluster(out, *summary)
	}
}

func emitCluster(out chan<- prometheus.Metric, summary model.ClusterSummary) {
	allocatorProblems.emit(out, float64(summary.Problems))
	if summary.ReportingNodes.Set {
		nodesReporting.emit(out, float64(summary.ReportingNodes.Value))
	}
	for _, s := range summary.Services {
		// Another controller's Service may have a host name in place of an address, and is not ours to wait for.
		if s.HasAddress || s.AddressReason != "" {
			hasAddress.emit(out, bit(s.HasAddress), s.Name.Namespace, s.Name.Name, s.AddressReason)
		}
		if s.AnnouncingNodes.Set {
			announcingNodes.emit(out, float64(s.AnnouncingNodes.Value), s.Name.Namespace, s.Name.Name, s.AnnounceReason)
		}
	}
}

func emitPools(out chan<- prometheus.Metric, all []model.PoolUsage) {
	for _, usage := range all {
		for _, family := range model.Families {
			if free, err := strconv.ParseFloat(usage.Free[family], 64); err == nil {
				poolUsed.emit(out, float64(usage.Used[family]), usage.Pool.Name.Name, family.String())
				poolFree.emit(out, free, usage.Pool.Name.Name, family.String())
			}
		}
	}
}
