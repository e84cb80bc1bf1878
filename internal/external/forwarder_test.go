package external

import (
	"context"
	"errors"
	"net/netip"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/zap"

	"github.com/fairlead-lb/fairlead/internal/expect"
	"github.com/fairlead-lb/fairlead/internal/model"
	"github.com/fairlead-lb/fairlead/internal/timetest"
)

const timeout = 10 * time.Second

var (
	errBadAnswer = errors.New("says 503")
	// errHangs has a check take all of its time.
	errHangs = errors.New("hangs")

	checked = model.OtherProxySettings{Healthz: netip.MustParseAddrPort("127.0.0.1:10256"), Timeout: timeout}
)

type marker struct{ atomic.Bool }

func (m *marker) Found() bool { return m.Load() }

func (m *marker) Set(present bool) error {
	m.Store(present)
	return nil
}

// rig is a running Forwarder that has been given a plan of one frontend.
type rig struct {
	*testing.T
	*Forwarder
	answer     atomic.Pointer[error]
	generation model.Generation
}

func newRig(t *testing.T, settings model.OtherProxySettings, wasReady *marker, answer error) *rig {
	r := &rig{T: t}
	r.answer.Store(&answer)
	r.Forwarder = NewForwarder(Options{
		Settings:        settings,
		Ask:             r.ask,
		CheckForwarding: func(model.Family) error { return nil },
		WasReady:        wasReady,
		Log:             zap.NewNop(),
	})
	go func() { _ = r.Forwarder.Run(t.Context()) }()
	r.change()
	synctest.Wait()
	return r
}

func (r *rig) ask(ctx context.Context, _ netip.AddrPort) error {
	answer := *r.answer.Load()
	if errors.Is(answer, errHangs) {
		<-ctx.Done()
		return errNoAnswer
	}
	return answer
}

// answers sets the proxy's answer, and returns once the next check has begun.
func (r *rig) answers(answer error) {
	r.answer.Store(&answer)
	r.pass(askInterval)
}

func (r *rig) pass(length time.Duration) {
	time.Sleep(length)
	synctest.Wait()
}

func (r *rig) change() {
	r.generation++
	r.Submit(model.ForwardingNode{}, []model.FrontendChange{{Frontend: &model.Frontend{}, Generation: r.generation}})
}

// reports asserts whether the last change is now reported, and whether the proxy counts as failed.
func (r *rig) reports(served, failed bool) model.ForwarderStatus {
	r.Helper()
	reports := r.TakeReports()
	var want model.Report
	if served {
		want = model.Report{Generation: r.generation, State: model.Serving}
	}
	expect.Equal(r.T, want, reports.Frontends[model.FrontendKey{}])
	expect.Equal(r.T, failed, reports.Status.OtherProxyFailed)
	return reports.Status
}

func TestBadAnswerCountsAtOnceAndUntilAGoodOne(t *testing.T) {
	timetest.Test(t, func(t *testing.T) {
		r := newRig(t, checked, &marker{}, nil)
		r.reports(true, false)
		r.ExcuseSilence(time.Now().Add(time.Hour))

		r.answers(errBadAnswer)
		expect.Says(t, r.reports(false, true).OtherProxyErr.Error(), "127.0.0.1:10256", "503")
		r.answers(errNoAnswer)
		r.reports(false, true)
		r.answers(nil)
		expect.Equal(t, true, r.reports(false, false).Started)
	})
}

func TestSilenceHoldsChangesBackAndCountsAfterTheTimeout(t *testing.T) {
	timetest.Test(t, func(t *testing.T) {
		r := newRig(t, checked, &marker{}, nil)
		r.reports(true, false)

		r.answers(errNoAnswer)
		r.change()
		r.pass(timeout - 2*askInterval)
		expect.Equal(t, 1, r.reports(false, false).Waiting)
		r.answers(nil)
		r.reports(true, false)

		r.answers(errNoAnswer)
		r.change()
		r.pass(timeout - time.Millisecond)
		r.reports(false, false)
		r.pass(time.Millisecond)
		// The change must not go on waiting, or the kubelet would restart the agent for the other proxy's fault.
		r.reports(true, true)
	})
}

func TestProxyThatHangsCountsAfterTheSameTime(t *testing.T) {
	timetest.Test(t, func(t *testing.T) {
		r := newRig(t, checked, &marker{}, nil)
		r.answers(errHangs)
		r.pass(timeout - time.Millisecond)
		r.reports(true, false)
		r.pass(time.Millisecond)
		r.reports(false, true)
	})
}

func TestExcusedSilenceCountsWhenTheExcuseEnds(t *testing.T) {
	for name, end := range map[string]func(*rig){
		"it runs out":     func(r *rig) { r.pass(time.Minute) },
		"it is withdrawn": func(r *rig) { r.ExcuseSilence(time.Time{}) },
	} {
		t.Run(name, func(t *testing.T) {
			timetest.Test(t, func(t *testing.T) {
				r := newRig(t, checked, &marker{}, nil)
				r.reports(true, false)
				r.ExcuseSilence(time.Now().Add(2 * time.Minute))
				r.answers(errNoAnswer)
				r.pass(time.Minute)
				r.reports(false, false)
				end(r)
				r.reports(false, true)
			})
		})
	}
}

func TestProxyThatHasNeverAnsweredGetsNoTime(t *testing.T) {
	timetest.Test(t, func(t *testing.T) {
		r := newRig(t, checked, &marker{}, errNoAnswer)
		status := r.reports(true, true)
		expect.Equal(t, true, status.Adopted)
		expect.Equal(t, false, status.Started)
	})
}

// Sessions open once the forwarder has adopted, and a router then drops each route that it is not sent.
func TestNothingIsAdoptedBeforeTheFirstCheckEnds(t *testing.T) {
	timetest.Test(t, func(t *testing.T) {
		r := newRig(t, checked, &marker{}, errHangs)
		expect.Equal(t, false, r.reports(false, false).Adopted)
	})
}

func TestProxyWithNoHealthCheckIsNotAsked(t *testing.T) {
	timetest.Test(t, func(t *testing.T) {
		r := newRig(t, model.OtherProxySettings{Timeout: timeout}, &marker{}, errBadAnswer)
		expect.Equal(t, true, r.reports(true, false).Started)
		expect.Says(t, r.Status().String(), "nothing checks")
	})
}

func TestStartIsColdUntilAnAgentHasSeenTheNodeReady(t *testing.T) {
	timetest.Test(t, func(t *testing.T) {
		wasReady := &marker{}
		first := newRig(t, checked, wasReady, nil)
		first.pass(askInterval)
		status := newRig(t, checked, wasReady, nil).reports(true, false)
		expect.Equal(t, true, status.ColdStart)
		expect.Equal(t, model.NoPredecessor, status.Predecessor)

		first.Submit(model.ForwardingNode{HasBeenReady: true}, nil)
		first.pass(askInterval)
		status = newRig(t, checked, wasReady, nil).reports(true, false)
		expect.Equal(t, false, status.ColdStart)
		expect.Equal(t, model.EarlierAgent, status.Predecessor)
	})
}
