package dataplane

import (
	"net/netip"

	"github.com/fairlead-lb/fairlead/internal/model"
)

// create sends the routes and servers of a batch's new frontends together, and returns those that it completes.
// The others are then written singly, which finds what is left to do and why.
func (w *Worker) create(batch []*frontendState, budget budget) []*model.Frontend {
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
	return w.servers.Create(claimed)
}

// selectAbsent returns the absent frontends for which there is room, if all that are ahead of them keep theirs.
func (w *Worker) selectAbsent(batch []*frontendState, room int) []*frontendState {
	var selected []*frontendState
	for _, s := range batch {
		room -= w.size(s)
		if room < 0 {
			break
		}
		if w.isAbsent(s) {
			selected = append(selected, s)
		}
	}
	return selected
}

// isAbsent reports whether a frontend may be opened, and the kernel should have no virtual server for it yet.
func (w *Worker) isAbsent(s *frontendState) bool {
	unwritten := !w.servers.MayHave(s.key) || s.lost && !w.servers.Has(s.key)
	return unwritten && w.toWrite(s) != nil && w.doubt(s) == nil
}
