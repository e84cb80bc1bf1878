package dataplane

import (
	"net/netip"
	"slices"

	"github.com/fairlead-lb/fairlead/internal/model"
)

// create sends the routes and servers of a batch's new frontends together, and returns those that need no more writes.
// It only saves requests: each is then written as any other, which finds what is left to do and reports on it.
func (w *Worker) create(batch []*frontendState, budget budget) []*frontendState {
	absent := w.selectAbsent(batch, budget.Room())
	if len(absent) < 2 {
		return nil
	}
	var vips []netip.Addr
	for _, s := range absent {
		if s.wanted.Binding == model.VIP {
			vips = append(vips, s.key.Addr())
		}
	}
	w.routes.EnsureAll(vips)

	claimed := make([]*model.Frontend, 0, len(absent))
	for _, s := range absent {
		if budget.Room() == 0 || w.claim(s, s.wanted) != nil {
			break
		}
		claimed = append(claimed, s.wanted)
	}
	w.servers.Create(claimed)
	return slices.DeleteFunc(absent, func(s *frontendState) bool { return !w.servers.Has(s.key) })
}

// selectAbsent returns the frontends for which the kernel should have no virtual server, as far as there is room.
func (w *Worker) selectAbsent(batch []*frontendState, room int) []*frontendState {
	var selected []*frontendState
	for _, s := range batch {
		absent := !w.servers.MayHave(s.key) || s.lost && !w.servers.Has(s.key)
		if !absent || w.toWrite(s) == nil || w.doubt(s) != nil {
			continue
		}
		room -= w.size(s)
		if room < 0 {
			break
		}
		selected = append(selected, s)
	}
	return selected
}
