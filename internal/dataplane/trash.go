package dataplane

import (
	"slices"

	"go.uber.org/zap"

	"github.com/fairlead-lb/fairlead/internal/model"
)

// largeFlush is how many real servers it takes for the kernel's search of the deleted ones to outweigh all else.
// From there on, the whole table is back sooner in the kernel's order than the VIPs alone would be if they went first.
const largeFlush = 10_000

// queueInTrashOrder gives the frontends of a large flushed table their places. See [ipvs.Table.TrashOrder].
func (w *Worker) queueInTrashOrder(missing []*frontendState) {
	var writable []*model.Frontend
	realServers := 0
	for _, s := range missing {
		f := w.toWrite(s)
		if f == nil || !s.lost {
			continue
		}
		realServers += f.CountRealServers()
		if w.lacksOnlyItsServer(s) {
			writable = append(writable, f)
		}
	}
	if realServers < largeFlush {
		return
	}
	order := w.servers.TrashOrder(writable)
	if order == nil {
		w.options.Log.Warn("Repairing a large flush with the VIPs first, and not in the kernel's fastest order; "+
			"it may take minutes", zap.Int("realServers", realServers))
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

// lacksOnlyItsServer reports whether a frontend was last written as it is wanted, and still has
// its rules and its route or record. No virtual server may be made without those.
func (w *Worker) lacksOnlyItsServer(s *frontendState) bool {
	claimed := s.recorded || w.routes.Has(s.key.Addr())
	return claimed && w.rules.Current() && !w.awaitsWrite(s)
}
