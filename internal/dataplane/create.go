package dataplane

import (
	"net/netip"

	"github.com/fairlead-lb/fairlead/internal/model"
)

// create sends the routes and servers of the new frontends at the front of a batch together, and counts those.
// It only saves requests: each is then written as any other, which finds what is left to do and reports on it.
func (w *Worker) create(batch []*frontendState, room int) int {
	run := w.newAtFront(batch, room)
	if len(run) < 2 {
		return 0
	}
	var vips []netip.Addr
	for _, s := range run {
		if s.wanted.Binding == model.VIP {
			vips = append(vips, s.key.Addr())
		}
	}
	w.routes.EnsureAll(vips)

	claimed := make([]*model.Frontend, 0, len(run))
	for _, s := range run {
		if w.claim(s, s.wanted) != nil {
			break
		}
		claimed = append(claimed, s.wanted)
	}
	w.servers.Create(claimed)
	return len(run)
}

// newAtFront returns the first frontends, as long as the kernel should have no virtual server for them.
func (w *Worker) newAtFront(batch []*frontendState, room int) []*frontendState {
	entries := 0
	for i, s := range batch {
		entries += w.size(s)
		absent := !w.servers.MayHave(s.key) || s.lost && !w.servers.Has(s.key)
		if !absent || entries > room || w.toWrite(s) == nil || w.doubt(s) != nil {
			return batch[:i]
		}
	}
	return batch
}
