package agent

import (
	"context"
	"net/netip"
	"slices"

	"github.com/fairlead-lb/fairlead/internal/linux/ipvs"
	"github.com/fairlead-lb/fairlead/internal/model"
)

// Preview is what an agent would do if it started now.
type Preview struct {
	Changes   []Change
	Unchanged int
	Foreign   []model.FrontendKey // the virtual servers that it would leave to other programs
	Routes    map[netip.Addr]Decision
	Peers     []model.Peer
	Problems  []model.Problem
}

// Change is how one virtual server would change.
type Change struct {
	Key         model.FrontendKey
	Frontend    *model.Frontend // nil if it would go
	Differences []ipvs.Difference
}

// Preview stands in for Run. It reads the cluster and the kernel, and writes to neither.
func (a *Agent) Preview(ctx context.Context) (Preview, error) {
	if !a.awaitCluster(ctx) {
		return Preview{}, *a.unready.Load()
	}
	adopted, err := a.Dataplane.Adopt()
	if err != nil {
		return Preview{}, err
	}
	a.resolvePeers()
	inherited, others := a.inheritance(adopted.Foreign)
	for _, key := range others {
		a.planner.SetForeign(key, true)
	}
	delta := a.planner.Replan()
	a.reportObjects(delta)
	for addr := range delta.Addrs {
		a.routes.set(addr, a.planner.Route(addr, a.applied))
	}

	p := Preview{Routes: a.routes.decisions, Peers: a.sessions.wanted, Problems: a.problems()}
	p.Foreign = slices.DeleteFunc(others, func(key model.FrontendKey) bool { return a.planner.Frontend(key) != nil })
	slices.SortFunc(p.Foreign, model.FrontendKey.Compare)
	keys := slices.AppendSeq(slices.Concat(adopted.Ours, inherited), a.planner.Keys())
	slices.SortFunc(keys, model.FrontendKey.Compare)
	for _, key := range slices.Compact(keys) {
		f := a.planner.Frontend(key)
		if f == nil && key.Port() == 0 {
			continue // it stands for a route
		}
		found, err := a.Dataplane.InspectServer(key, f)
		switch {
		case err != nil:
			return Preview{}, err
		case len(found.Differences) > 0:
			p.Changes = append(p.Changes, Change{key, f, found.Differences})
		case f != nil:
			p.Unchanged++
		}
	}
	return p, nil
}
