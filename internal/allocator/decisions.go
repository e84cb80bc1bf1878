package allocator

import (
	"maps"
	"sync"

	"github.com/fairlead-lb/fairlead/internal/model"
)

// Decisions is an [Observer] that keeps what it is told, so that the allocator never waits for a [Reviewer].
// The zero value is ready for use.
type Decisions struct {
	// OnPools, if set, is given the usage of every pool each second.
	OnPools func([]model.PoolUsage)

	mu      sync.Mutex
	decided decided
}

type decided struct {
	assignments map[model.NamespacedName]*model.Assignment
	pools       []model.PoolUsage
	problems    int
}

// NoteAssignment implements [Observer].
func (d *Decisions) NoteAssignment(service model.NamespacedName, assignment *model.Assignment) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if assignment == nil {
		delete(d.decided.assignments, service)
		return
	}
	if d.decided.assignments == nil {
		d.decided.assignments = map[model.NamespacedName]*model.Assignment{}
	}
	d.decided.assignments[service] = assignment
}

// NotePools implements [Observer].
func (d *Decisions) NotePools(usage []model.PoolUsage, problems int) {
	if d.OnPools != nil {
		d.OnPools(usage)
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	d.decided.pools = usage
	d.decided.problems = problems
}

func (d *Decisions) take() decided {
	d.mu.Lock()
	defer d.mu.Unlock()
	taken := d.decided
	taken.assignments = maps.Clone(taken.assignments)
	return taken
}
