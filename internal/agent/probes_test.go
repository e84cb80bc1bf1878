package agent_test

import (
	"slices"
	"testing"
	"time"

	"github.com/fairlead-lb/fairlead/internal/dataplane/dataplanetest"
	"github.com/fairlead-lb/fairlead/internal/linux/ipvs"
	"github.com/fairlead-lb/fairlead/internal/model"
)

func TestNewServiceThatIsSlowToWriteFailsNoProbe(t *testing.T) {
	r := newRig(t, webWorld(near)).start()
	r.beforeEachWrite(func(dataplanetest.Write) { r.now = r.now.Add(50 * time.Millisecond) })
	begun := r.now
	r.addWide(5000, 20, 100)
	r.decide()
	for r.work() {
		r.decide()
		if r.probes.Stuck || !r.probes.Serving[model.IPv4] {
			t.Fatalf("after %s the probes say %+v", r.now.Sub(begun), r.probes)
		}
	}
	if took := r.now.Sub(begun); took <= r.config.StuckAfter {
		t.Errorf("it took only %s", took)
	}
}

func TestUnwritableRulesAreNoReasonToRestart(t *testing.T) {
	r := newRig(t, webWorld(near)).start()
	r.kernel.Table = nil
	r.failRules()
	r.wait(time.Second)
	r.setWeb(nearToo)
	r.sync()
	r.wait(2 * time.Minute)
	if r.probes.Stuck || r.probes.Ready || r.probes.Serving[model.IPv4] {
		t.Errorf("the probes say %+v", r.probes)
	}
}

func TestHealthzFailsForAsLongAsARepairDoes(t *testing.T) {
	for _, err := range []error{errWrite, ipvs.ErrTimeout} {
		r := newRig(t, webWorld(near)).start()
		clear(r.kernel.Servers)
		r.failWrites(dataplanetest.Servers, webTCP.Addr(), err)
		r.wait(2 * time.Minute)
		if r.probes.Serving[model.IPv4] {
			t.Errorf("%v: the probes say %+v", err, r.probes)
		}
		r.kernel.Intercept = nil
		r.wait(9 * time.Second)
		if !r.probes.Serving[model.IPv4] {
			t.Errorf("%v: afterwards the probes say %+v", err, r.probes)
		}
	}
}

func TestReadinessCountsASessionWithoutATick(t *testing.T) {
	r := newRig(t, webWorld(near), withPeer...).start()
	r.sessions = []model.SessionStatus{{Up: true}}
	r.agent.Step()
	if !r.probes.Ready {
		t.Errorf("the probes say %+v", r.probes)
	}
}

func TestAgentWithPeersIsReadyOnceASessionHasBeenUp(t *testing.T) {
	r := newRig(t, webWorld(near), withPeer...).start()
	for _, step := range []struct{ up, ready bool }{{false, false}, {true, true}, {false, true}} {
		r.sessions = []model.SessionStatus{{Up: step.up}}
		r.wait(time.Second)
		if r.probes.Ready != step.ready || !r.probes.Serving[model.IPv4] {
			t.Errorf("at %+v the probes say %+v", step, r.probes)
		}
	}
	regardless := newRig(t, webWorld(near), append(slices.Clone(withPeer), "--ready-without-bgp")...).start()
	if !regardless.probes.Ready {
		t.Errorf("with --ready-without-bgp the probes say %+v", regardless.probes)
	}
}
