package dataplane

import "time"

// The bounds of a batch, and so of how long a fresh change waits.
const (
	batchEntries = 256
	// batchTime is for a kernel that is slow. With less, most of its time would go to each batch's transactions.
	batchTime = 500 * time.Millisecond
)

// budget is what is left of a batch.
type budget struct {
	writes       *writeCounts
	writesBefore int
	now          func() time.Time
	begun        time.Time
}

func (w *Worker) newBudget() budget {
	return budget{writes: w.writes, writesBefore: w.writes.total(), now: w.options.Now, begun: w.options.Now()}
}

// Room implements [ipvs.Budget]. A send cannot be cut short, so it goes by the pace of the batch's writes so far.
func (b budget) Room() int {
	made := b.writes.total() - b.writesBefore
	spent := b.now().Sub(b.begun)
	switch {
	case made >= batchEntries || spent >= batchTime:
		return 0
	case made == 0:
		return 1
	}
	eachWrite := max(spent/time.Duration(made), 1)
	return min(batchEntries-made, 1+int((batchTime-spent)/eachWrite))
}

// size counts the kernel entries that writing a frontend has to go through.
func (w *Worker) size(s *frontendState) int {
	if s.wanted == nil {
		return 2 + w.servers.Size(s.key) + len(w.rules.Elements(s.key))
	}
	return 2 + len(s.wanted.Backends) + len(s.wanted.Sources.Ranges)
}
