package agent_test

import (
	"cmp"
	"net/netip"
	"testing"
	"time"

	"github.com/fairlead-lb/fairlead/internal/dataplane"
	"github.com/fairlead-lb/fairlead/internal/dataplane/dataplanetest"
	"github.com/fairlead-lb/fairlead/internal/linux/ipvs"
	"github.com/fairlead-lb/fairlead/internal/linux/localroute"
	"github.com/fairlead-lb/fairlead/internal/model"
)

// slowLookups takes so long to look up a route that an audit outlasts its interval.
type slowLookups struct {
	localroute.Kernel
	now    *time.Time
	each   time.Duration // if set, a lookup takes this long instead
	during func()        // if set, it is called in each lookup
}

func (k *slowLookups) wrap(kernel *dataplane.Kernel) {
	k.Kernel = kernel.Routes
	kernel.Routes = k
}

func (k *slowLookups) Local(vip netip.Addr) (bool, error) {
	if k.during != nil {
		k.during()
	}
	*k.now = k.now.Add(cmp.Or(k.each, dataplane.AuditInterval/16))
	return k.Kernel.Local(vip)
}

func TestSlowAuditDoesNotStarveARepair(t *testing.T) {
	r := newRig(t, busyWorld(1000))
	r.wrapKernel = (&slowLookups{now: &r.now}).wrap
	r.start()
	clear(r.kernel.Servers)
	r.now = r.now.Add(dataplane.AuditInterval)
	r.work()
	found := r.now
	r.decide()
	if !r.forwarder.status.Repairing {
		t.Fatal("the audit found nothing")
	}
	r.settle()
	// Writes take no time here, so no audit falls due among them.
	if audited := r.now.Sub(found); audited > 0 || len(r.routes) != 1001 {
		t.Errorf("the repair waited %s for audits, and %d routes are back", audited, len(r.routes))
	}
}

func TestSlowAuditTakesASmallShareOfABusyWorkersTime(t *testing.T) {
	const writeTime = 50 * time.Millisecond
	r := newRig(t, busyWorld(1000))
	r.wrapKernel = (&slowLookups{now: &r.now}).wrap
	r.start()
	clear(r.kernel.Servers)
	r.now = r.now.Add(dataplane.AuditInterval)
	r.work()
	var writing time.Duration
	r.beforeEachWrite(func(dataplanetest.Write) {
		r.now = r.now.Add(writeTime)
		writing += writeTime
	})
	begun := r.now
	for range 500 {
		r.work()
	}
	if auditing := r.now.Sub(begun) - writing; auditing == 0 || auditing > writing/2 {
		t.Errorf("it audited for %s, and wrote for %s", auditing, writing)
	}
}

func TestBusyWorkerWithASlowAuditSoonFindsAFlush(t *testing.T) {
	r := newRig(t, busyWorld(1000))
	r.wrapKernel = (&slowLookups{now: &r.now}).wrap
	r.start()
	r.beforeEachWrite(func(dataplanetest.Write) { r.now = r.now.Add(50 * time.Millisecond) })
	for i := range 1000 {
		r.addService(5000+i, 2)
	}
	r.decide()
	for range 30 {
		r.work()
	}
	read := r.kernel.RealServersRead
	r.writesUntil(func() bool { return r.kernel.RealServersRead > read }) // an audit has just ended
	clear(r.kernel.Servers)
	flushed := r.now
	r.writesUntil(func() bool { return r.forwarder.status.Repairing })
	// The step that finds it also writes a batch.
	if took := r.now.Sub(flushed); took > 3*dataplane.AuditInterval {
		t.Errorf("the flush went unseen for %s", took)
	}
}

func TestAuditReadsLessOnlyWhileItKeepsChangesWaiting(t *testing.T) {
	w := webWorld(near)
	for i := range 100 {
		w.addService(1000+i, 100)
	}
	r := newRig(t, w)
	lookups := &slowLookups{now: &r.now}
	r.wrapKernel = lookups.wrap
	r.start()
	realServersRead := func() int {
		r.wait(5 * dataplane.AuditInterval) // for the audit to adjust
		before := r.kernel.RealServersRead
		r.wait(10 * dataplane.AuditInterval)
		return r.kernel.RealServersRead - before
	}
	full := realServersRead()

	// Each change arrives while an audit is under way, and so finds the queue empty.
	lookups.during = func() {
		addr := numbered(220, int(r.now.UnixMilli()%1000))
		r.setWeb(near, model.NewEndpoint(addr, model.EndpointState{Ready: true}))
		r.decide()
	}
	busy := realServersRead()
	lookups.during = nil
	if idle := realServersRead(); busy > full/3 || idle < full*9/10 {
		t.Errorf("the audits read %d real servers at first, %d among changes, and %d after them", full, busy, idle)
	}
}

func TestSlowKernelSpendsMostOfABatchOnIPVS(t *testing.T) {
	r := newRig(t, busyWorld(2)).start()
	var onRules time.Duration
	r.beforeEachWrite(func(w dataplanetest.Write) {
		const transactionTime, writeTime = 100 * time.Millisecond, 5 * time.Millisecond
		if w.Part == dataplanetest.Rules {
			onRules += transactionTime
			r.now = r.now.Add(transactionTime)
		} else {
			r.now = r.now.Add(writeTime)
		}
	})
	begun := r.now
	for i := range 500 {
		r.addBalanced(2000+i, 2)
	}
	r.sync()
	if took := r.now.Sub(begun); onRules == 0 || onRules > took/4 {
		t.Errorf("the transactions took %s of %s", onRules, took)
	}
}

func TestDrainThatGoesOnQueuesNothing(t *testing.T) {
	r := newRig(t, webWorld(near, nearToo)).start()
	setConnections := func(n int) {
		for _, key := range []model.FrontendKey{webTCP, vipTCP} {
			r.kernel.Servers[key].Reals[backend(nearToo)] = ipvs.RealServer{Addr: backend(nearToo), Connections: n}
		}
	}
	r.setWeb(near)
	r.sync()
	setConnections(1)
	passes := r.passesDone
	r.kernel.RealServersRead = 0
	r.wait(20 * time.Second)
	// Each audit reads six real servers for its sample, and a poll, every five seconds, reads four.
	if read := r.kernel.RealServersRead; read != 20*6+4*4 {
		t.Errorf("it read %d real servers", read)
	}
	if r.passesDone != passes {
		t.Errorf("counting connections took %d passes", r.passesDone-passes)
	}
	setConnections(0)
	r.wait(5 * time.Second)
	if _, kept := r.kernel.Servers[vipTCP].Reals[backend(nearToo)]; kept {
		t.Error("the real server outlived its last connection")
	}
}

func TestConstantChangeHoldsUpNeitherAStartNorATakeover(t *testing.T) {
	const maxAdded = 500
	for name, before := range map[string]model.PreviousProxy{
		"no proxy": {},
		"DNAT":     {Present: true},
		"IPVS":     {Present: true, VIPs: map[netip.Addr]bool{vip: true}},
	} {
		r := newRig(t, busyWorld(2))
		r.before = before
		added := 0
		r.beforeEachWrite(func(dataplanetest.Write) {
			r.now = r.now.Add(250 * time.Millisecond)
			_, complete := r.worker.Programmed()
			if complete || added == maxAdded {
				return
			}
			r.addBalanced(2000+added, 2)
			added++
			r.decide()
		})
		r.start()
		if added == maxAdded {
			t.Errorf("%s: the start ended only when the changes did", name)
		}
	}
}
