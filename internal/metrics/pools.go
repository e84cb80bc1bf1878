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
)

// Pools holds what an allocator last counted. Only the leader counts.
type Pools struct {
	unchecked
	mu      sync.Mutex
	leading bool
	usage   []model.PoolUsage
}

// Set records the use of every pool.
func (p *Pools) Set(leading bool, usage []model.PoolUsage) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.leading, p.usage = leading, usage
}

// Collect implements [prometheus.Collector].
func (p *Pools) Collect(out chan<- prometheus.Metric) {
	p.mu.Lock()
	leading, all := p.leading, p.usage
	p.mu.Unlock()
	leader.emit(out, bit(leading))
	for _, usage := range all {
		for _, family := range model.Families {
			if free, err := strconv.ParseFloat(usage.Free[family], 64); err == nil {
				poolUsed.emit(out, float64(usage.Used[family]), usage.Pool.Name, family.String())
				poolFree.emit(out, free, usage.Pool.Name, family.String())
			}
		}
	}
}
