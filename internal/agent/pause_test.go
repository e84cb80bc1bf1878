package agent_test

import (
	"net/netip"
	"testing"
	"time"

	"github.com/fairlead-lb/fairlead/internal/expect"
	"github.com/fairlead-lb/fairlead/internal/model"
)

func TestPausedWorkerIsNotStuckUntilItsDeadline(t *testing.T) {
	r := newRig(t, webWorld(near)).start()
	r.worker.Pause(r.now.Add(5 * time.Minute))
	r.now = r.now.Add(5 * time.Minute)
	r.decide()
	expect.Equal(t, true, r.routes[vip] && !r.probes.Stuck)
	r.now = r.now.Add(r.config.StuckAfter)
	r.decide()
	expect.Equal(t, true, !r.routes[vip] && r.probes.Stuck)
}

func TestResumedWorkerUndoesWhatAnotherAgentWrote(t *testing.T) {
	r := newRig(t, webWorld(near)).start()
	r.worker.Pause(time.Time{})
	otherWorld := webWorld(near)
	otherWorld.services[web].ExternalIPs = addrs("198.18.0.1")
	other := newRig(t, otherWorld)
	other.kernel = r.kernel
	other.start()
	added := tcpAt("198.18.0.1:80")
	expect.Equal(t, true, r.kernel.Servers[added] != nil)

	r.told = func(vip netip.Addr, advertised bool) {
		if !advertised {
			t.Errorf("%s is withdrawn", vip)
		}
	}
	r.worker.Resume(model.PreviousProxy{})
	for busy := true; busy; {
		busy = r.work()
		r.decide()
		expect.Equal(t, true, r.probes.Ready && r.probes.Serving[model.IPv4])
	}
	expect.Equal(t, true, r.kernel.Servers[added] == nil && r.kernel.Servers[tcpAt("203.0.113.1:80")] != nil)
}
