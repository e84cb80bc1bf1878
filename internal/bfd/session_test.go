package bfd

import (
	"context"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/fairlead-lb/fairlead/internal/model"
	"github.com/fairlead-lb/fairlead/internal/timetest"
)

var usual = model.BFDTimers{Interval: 300 * time.Millisecond, Multiplier: 3}

// end is one side of a link. Time is synctest's, so it is exact and costs nothing.
type end struct {
	*Session
	stop context.CancelFunc

	// Sleeping orders nothing between goroutines, so even the tests' reads take the lock.
	mu  sync.Mutex
	cut bool
	log history
}

// history is what an end has done since the link came up.
type history struct {
	sent    []packet
	sentAt  []time.Time
	changes []Change
	changed time.Time
}

func link(t *testing.T, timers ...model.BFDTimers) (a, b *end) {
	ends := []*end{{}, {}}
	for i, e := range ends {
		e.Session = newSession(newMachine(timers[i], uint32(i+1)), func(data []byte) {
			p, err := parse(data)
			if err != nil || p.poll && p.final {
				t.Errorf("sent %+v, %v", p, err)
			}
			e.mu.Lock()
			defer e.mu.Unlock()
			e.log.sent = append(e.log.sent, p)
			e.log.sentAt = append(e.log.sentAt, time.Now())
			if !e.cut {
				ends[1-i].deliver(p)
			}
		}, func() {})
	}
	var running sync.WaitGroup
	t.Cleanup(running.Wait)
	for _, e := range ends {
		var ctx context.Context
		ctx, e.stop = context.WithCancel(t.Context())
		running.Go(func() { e.Run(ctx, e.note) })
	}
	pass(5 * time.Second)
	for _, e := range ends {
		if changes := e.history().changes; last(changes).State != model.BFDUp {
			t.Fatalf("the session went through %v", changes)
		}
		e.with(func() { e.log = history{} })
	}
	return ends[0], ends[1]
}

func (e *end) with(do func()) {
	e.mu.Lock()
	defer e.mu.Unlock()
	do()
}

func (e *end) note(c Change) {
	e.with(func() {
		e.log.changes = append(e.log.changes, c)
		e.log.changed = time.Now()
	})
}

func (e *end) history() (h history) {
	e.with(func() { h = e.log })
	return h
}

func last[T any](list []T) T { return list[len(list)-1] }

func pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

func TestPacketsKeepToTheSlowerSideWithJitter(t *testing.T) {
	timetest.Test(t, func(t *testing.T) {
		a, b := link(t, usual, model.BFDTimers{Interval: time.Second, Multiplier: 1})
		pass(time.Minute)
		for e, limit := range map[*end]time.Duration{a: time.Second, b: 900 * time.Millisecond} {
			var gaps []time.Duration
			times := e.history().sentAt
			for i := 1; i < len(times); i++ {
				gaps = append(gaps, times[i].Sub(times[i-1]))
			}
			minGap, maxGap := slices.Min(gaps), slices.Max(gaps)
			if minGap < 750*time.Millisecond || maxGap > limit || minGap == maxGap {
				t.Errorf("the gaps run from %s to %s", minGap, maxGap)
			}
		}
	})
}

func TestSilenceFailsAfterTheDetectionTimeAndRecovers(t *testing.T) {
	timetest.Test(t, func(t *testing.T) {
		a, b := link(t, usual, usual)
		pass(time.Second)
		a.with(func() { a.cut = true })
		heard := last(a.history().sentAt)
		pass(900 * time.Millisecond)
		silent, deaf := a.history(), b.history()
		if !slices.Equal(deaf.changes, []Change{{State: model.BFDDown, Failed: true}}) || !silent.changes[0].Failed {
			t.Fatalf("the changes are %v and %v", silent.changes, deaf.changes)
		}
		if took := deaf.changed.Sub(heard); took != 900*time.Millisecond {
			t.Errorf("it took %s", took)
		}
		if p := last(deaf.sent); p.diagnostic != timeExpired || p.yours != 0 || p.desiredTx < time.Second {
			t.Errorf("it then sent %+v", p)
		}
		a.with(func() { a.cut = false })
		pass(3 * time.Second)
		if changes := b.history().changes; last(changes).State != model.BFDUp {
			t.Errorf("the changes are %v", changes)
		}
	})
}

func TestStoppingIsNoFailure(t *testing.T) {
	timetest.Test(t, func(t *testing.T) {
		a, b := link(t, usual, usual)
		a.stop()
		pass(10 * time.Second)
		if changes := b.history().changes; !slices.Equal(changes, []Change{{State: model.BFDDown}}) {
			t.Errorf("the changes are %v", changes)
		}
	})
}

func TestNewTimersArePolledForAndDisturbNothing(t *testing.T) {
	timetest.Test(t, func(t *testing.T) {
		fast := model.BFDTimers{Interval: 50 * time.Millisecond, Multiplier: 3}
		a, b := link(t, usual, fast)
		for _, timers := range []model.BFDTimers{{Interval: 5 * time.Second, Multiplier: 3}, fast} {
			a.SetTimers(timers)
			pass(20 * time.Second)
			ours, theirs := a.history(), b.history()
			asked := slices.ContainsFunc(ours.sent, func(p packet) bool {
				return p.poll && p.desiredTx == timers.Interval
			})
			gap := last(ours.sentAt).Sub(ours.sentAt[len(ours.sentAt)-2])
			paced := gap <= timers.Interval && gap >= timers.Interval*3/4
			if !asked || !paced || last(ours.sent).poll || len(ours.changes)+len(theirs.changes) > 0 {
				t.Fatalf("with %v it last sent %+v after %s, and the changes are %v and %v",
					timers, last(ours.sent), gap, ours.changes, theirs.changes)
			}
		}
	})
}

func TestOldIntervalsHoldUntilThePollIsAnswered(t *testing.T) {
	m := newMachine(usual, 1)
	from := packet{
		state: model.BFDInit, multiplier: 3, mine: 2,
		desiredTx: time.Millisecond, requiredRx: time.Millisecond,
	}
	m.receive(from)
	from.state = model.BFDUp
	from.final = true
	m.receive(from)

	m.setTimers(model.BFDTimers{Interval: time.Second, Multiplier: 3})
	if m.interval() != usual.Interval {
		t.Errorf("it slowed to %s unasked", m.interval())
	}
	m.receive(from)
	m.setTimers(usual)
	if m.detectionTime() != 3*time.Second {
		t.Errorf("it expects packets within %s unasked", m.detectionTime())
	}
}
