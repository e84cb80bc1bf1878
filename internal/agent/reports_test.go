package agent_test

import (
	"maps"
	"net/netip"
	"testing"

	"github.com/fairlead-lb/fairlead/internal/dataplane"
	"github.com/fairlead-lb/fairlead/internal/dataplane/dataplanetest"
	"github.com/fairlead-lb/fairlead/internal/model"
)

// manyBalanced Services give a few steps' worth of reports.
const manyBalanced = 3000

func TestServicesOwnChangeIsNotKeptWaitingByAFlushsReports(t *testing.T) {
	r := newRig(t, busyWorld(manyBalanced)).start()
	clear(r.kernel.Servers)
	r.now = r.now.Add(dataplane.AuditInterval)
	r.work()
	r.setWeb(far)
	r.show()

	more := r.agent.Step()
	r.announces(false, "after one step")
	if read := manyBalanced - len(r.routes); read == 0 || read > manyBalanced/2 || !more {
		t.Errorf("one step withdrew %d routes, and has more to do: %t", read, more)
	}
	if r.probes.Serving[model.IPv4] {
		t.Error("the node's own probe waits for the rest of the reports")
	}
	r.decide()
	for vip := range r.routes {
		if !r.serves(vip) {
			t.Fatalf("%s is advertised and not served", vip)
		}
	}
}

func TestLossesThatRoutesRestOnAreReadAheadOfTheOthers(t *testing.T) {
	const balanced = 500
	w := plainWorld(10 * balanced)
	for i := range balanced {
		w.addBalanced(10*balanced+i, 2)
	}
	r := newRig(t, w).start()
	if len(r.routes) != balanced {
		t.Fatalf("%d routes are advertised", len(r.routes))
	}
	clear(r.kernel.Servers)
	r.now = r.now.Add(dataplane.AuditInterval)
	r.work()

	if !r.agent.Step() {
		t.Fatal("one step read every report")
	}
	for vip := range r.routes { // the worker has repaired one batch
		if !r.serves(vip) {
			t.Fatalf("%s is advertised and not served", vip)
		}
	}
}

func TestGoodNewsOfTheNodeDoesNotOvertakeItsFrontendsLosses(t *testing.T) {
	r := newRig(t, busyWorld(manyBalanced)).start()
	r.now = r.now.Add(r.config.StuckAfter)
	r.decide()
	if len(r.routes) > 0 {
		t.Fatalf("%d routes outlasted the worker's silence", len(r.routes))
	}

	clear(r.kernel.Servers)
	r.forbidUnservedRoutes()
	r.work() // its sign of life comes with the losses
	r.settle()
	if len(r.routes) != manyBalanced+1 {
		t.Errorf("%d routes are back", len(r.routes))
	}
}

func TestReportsThatCameWhileOthersWereReadAreReadToo(t *testing.T) {
	r := newRig(t, busyWorld(manyBalanced)).start()
	clear(r.kernel.Servers)
	r.now = r.now.Add(dataplane.AuditInterval)
	r.work()
	r.agent.Step()
	for r.work() {
	}
	r.decide() // with no new signal from the worker
	if len(r.routes) != manyBalanced+1 || !r.probes.Serving[model.IPv4] {
		t.Errorf("%d routes are back, and the probes say %+v", len(r.routes), r.probes)
	}
}

func TestDrainThatEndsAmongUnreadReportsWaitsForThem(t *testing.T) {
	w := busyWorld(manyBalanced)
	w.editNode(func(node *model.Node) { node.Drained = true })
	r := newRig(t, w).start()
	maps.DeleteFunc(r.kernel.Servers, func(key model.FrontendKey, _ *dataplanetest.Server) bool {
		return key.Addr() != vip && key.Addr() != webTCP.Addr()
	})
	r.now = r.now.Add(dataplane.AuditInterval)
	r.work()
	r.agent.Step()

	r.editNode(func(node *model.Node) { node.Drained = false })
	r.forbidUnservedRoutes()
	r.decide()
	r.announces(true, "for the Service that was not lost, once all is read,")
}

func TestRestartKeepsRoutesWhoseReportsTakeSeveralSteps(t *testing.T) {
	r := newRig(t, busyWorld(manyBalanced), append(withPeer, "--bgp-graceful-restart")...).start().start()
	if len(r.firstRoutes) != manyBalanced+1 {
		t.Errorf("the sessions began with %d routes", len(r.firstRoutes))
	}
}

func (r *rig) forbidUnservedRoutes() {
	r.told = func(vip netip.Addr, advertised bool) {
		if advertised && !r.serves(vip) {
			r.t.Fatalf("%s is advertised and not served", vip)
		}
	}
}
