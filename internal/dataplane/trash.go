package dataplane

import (
	"slices"

	"github.com/fairlead-lb/fairlead/internal/model"
)

// largeFlush is how many real servers it takes for the kernel's search of the deleted ones to outweigh all else.
// From there on, all are back sooner in the order that spares it that than the VIPs alone would be if they went first.
const largeFlush = 10_000

// queueInTrashOrder gives the frontends of a large flushed table their places. See [ipvs.Table.TrashOrder].
func (w *Worker) queueInTrashOrder(missing []*frontendState) {
	var writable []*model.Frontend
	backends := 0
	for _, s := range missing {
		if f := w.toWrite(s); f != nil && s.lost && w.isClaimed(s) {
			writable = append(writable, f)
			backends += len(f.Backends)
		}
	}
	// No virtual server may be made without its rules.
	if backends < largeFlush || !w.rules.Current() {
		return
	}
	order := w.servers.TrashOrder(writable)
	if order == nil {
		return
	}
	slices.SortFunc(writable, func(a, b *model.Frontend) int { return order(a.Key, b.Key) })
	for _, f := range writable {
		if s := w.frontends[f.Key]; s.isClusterDNS() {
			w.queue.pushAlone(resync, s)
		}
	}
	for _, f := range writable {
		w.queue.pushAlone(resync, w.frontends[f.Key])
	}
}

// isClaimed reports whether a frontend was last written as it is wanted, with its route or its record.
func (w *Worker) isClaimed(s *frontendState) bool {
	return !w.awaitsWrite(s) && (s.recorded || w.routes.Has(s.key.Addr()))
}
