package logging

import (
	"errors"
	"fmt"
	"io"
	"sync"
	"time"
)

const (
	maxQueuedBytes = 8 << 20
	syncTimeout    = 2 * time.Second
)

// queuedWriter never makes its caller wait for the reader, as a pipe does once a container
// runtime has stalled. Past a bound it drops lines, and says how many when it can.
type queuedWriter struct {
	out io.Writer

	mu      sync.Mutex
	queued  []byte
	dropped int
	idle    chan struct{} // closed when all is written; nil while that is so
}

func newQueuedWriter(out io.Writer) *queuedWriter { return &queuedWriter{out: out} }

func (w *queuedWriter) Write(line []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if len(w.queued)+len(line) > maxQueuedBytes {
		w.dropped++
	} else {
		w.queued = append(w.queued, line...)
	}
	if w.idle == nil {
		w.idle = make(chan struct{})
		go w.drain()
	}
	return len(line), nil
}

// drain ends once nothing is left.
func (w *queuedWriter) drain() {
	for lines := w.take(); len(lines) > 0; lines = w.take() {
		_, _ = w.out.Write(lines) // there is nowhere to report it
	}
}

func (w *queuedWriter) take() []byte {
	w.mu.Lock()
	defer w.mu.Unlock()
	lines := w.queued
	if w.dropped > 0 {
		const notice = `{"level":"warn","msg":"Dropped lines, as the log was not being read","count":%d}` + "\n"
		lines = fmt.Appendf(lines, notice, w.dropped)
	}
	w.queued = nil
	w.dropped = 0
	if len(lines) == 0 {
		close(w.idle)
		w.idle = nil
	}
	return lines
}

// Sync waits a short while for what is queued to be written.
func (w *queuedWriter) Sync() error {
	w.mu.Lock()
	idle := w.idle
	w.mu.Unlock()
	if idle == nil {
		return nil
	}
	select {
	case <-idle:
		return nil
	case <-time.After(syncTimeout):
		return errors.New("the log is not being read")
	}
}
