package logging

import (
	"bytes"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/fairlead-lb/fairlead/internal/timetest"
)

// stalledPipe takes nothing until it is released.
type stalledPipe struct {
	released chan struct{}
	got      bytes.Buffer
}

func (p *stalledPipe) Write(lines []byte) (int, error) {
	<-p.released
	return p.got.Write(lines)
}

func TestStalledReaderHoldsUpNobodyAndHearsWhatItMissed(t *testing.T) {
	timetest.Test(t, func(t *testing.T) {
		pipe := &stalledPipe{released: make(chan struct{})}
		w := newQueuedWriter(pipe)
		_, _ = w.Write([]byte("first\n"))
		synctest.Wait()
		const lineBytes = 1024
		line := strings.Repeat("x", lineBytes-1) + "\n"
		for range maxQueuedBytes/lineBytes + 3 {
			_, _ = w.Write([]byte(line))
		}
		if w.Sync() == nil {
			t.Error("Sync succeeded with nothing written")
		}

		close(pipe.released)
		if err := w.Sync(); err != nil {
			t.Fatal(err)
		}
		kept := "first\n" + strings.Repeat(line, maxQueuedBytes/lineBytes)
		notice, inOrder := strings.CutPrefix(pipe.got.String(), kept)
		if !inOrder || !strings.HasSuffix(notice, `"count":3}`+"\n") {
			t.Errorf("the log ends with %.200q", notice)
		}
	})
}
