package dataplane

import "time"

// The bounds of a batch, and so of how long a fresh change waits.
const (
	batchEntries = 256
	// coldBatchEntries is for the first pass over an empty kernel, where every change is as urgent as a fresh one.
	coldBatchEntries = 1024
	// batchTime is for a kernel that is slow. With less, most of its time would go to each batch's transactions.
	batchTime = 500 * time.Millisecond
)

// budget is what is left of a batch.
type budget struct {
	entries      int
	writes       *writeCounts
	writesBefore int
	now          func() time.Time
	begun        time.Time
	earlierPace  time.Duration // that of the pass's last batch, or 0
}

func (w *Worker) entriesPerBatch() int {
	if w.startup.kernelWasEmpty && !w.startup.firstPassDone {
		return coldBatchEntries
	}
	return batchEntries
}

func (w *Worker) newBudget() budget {
	return budget{
		entries:      w.entriesPerBatch(),
		writes:       w.writes,
		writesBefore: w.writes.total(),
		now:          w.options.Now,
		begun:        w.options.Now(),
		earlierPace:  w.pass.pace,
	}
}

// pace is how long a write takes, or 0 if none has shown that.
func (b budget) pace() time.Duration {
	made := b.writes.total() - b.writesBefore
	if made == 0 {
		return b.earlierPace
	}
	return max(b.now().Sub(b.begun)/time.Duration(made), 1)
}

// Room implements [ipvs.Budget]. A send cannot be cut short, so it goes by the pace of the writes so far.
func (b budget) Room() int {
	made := b.writes.total() - b.writesBefore
	spent := b.now().Sub(b.begun)
	pace := b.pace()
	switch {
	case made >= b.entries || spent >= batchTime:
		return 0
	case pace == 0:
		return 1
	}
	return min(b.entries-made, 1+int((batchTime-spent)/pace))
}

// size counts the kernel entries that writing a frontend has to go through.
func (w *Worker) size(s *frontendState) int {
	if s.wanted == nil {
		return 2 + w.servers.Size(s.key) + len(w.rules.Elements(s.key))
	}
	return 2 + len(s.wanted.Backends) + len(s.wanted.Sources.Ranges)
}
