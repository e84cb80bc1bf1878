package agent_test

import (
	"slices"
	"testing"
	"time"

	"github.com/fairlead-lb/fairlead/internal/dataplane"
	"github.com/fairlead-lb/fairlead/internal/dataplane/dataplanetest"
	"github.com/fairlead-lb/fairlead/internal/linux/ipvs"
	"github.com/fairlead-lb/fairlead/internal/linux/localroute"
)

// hang is a kernel that stops answering in the middle of a batch for one of its parts.
type hang struct {
	part     dataplanetest.Part // none until it is to hang
	now      *time.Time
	timeouts int
}

func newHang(r *rig) *hang {
	h := &hang{now: &r.now}
	r.wrapKernel = func(k *dataplane.Kernel) {
		k.Routes = hungRoutes{k.Routes, h}
		k.Servers = hungServers{k.Servers, h}
	}
	r.kernel.Intercept = func(_ dataplanetest.Write, do func() error) error {
		if h.timeouts > 0 {
			return h.wait()
		}
		return do()
	}
	return h
}

func (h *hang) wait() error {
	h.timeouts++
	*h.now = h.now.Add(20 * time.Second)
	return ipvs.ErrTimeout
}

func hangHalfway[T any](h *hang, part dataplanetest.Part, requests []T, send func([]T) []error) []error {
	if h.part != part {
		return send(requests)
	}
	results := send(requests[:len(requests)/2])
	return append(results, slices.Repeat([]error{h.wait()}, len(requests)-len(results))...)
}

type hungRoutes struct {
	localroute.Kernel
	*hang
}

func (k hungRoutes) PutAll(routes []localroute.Route) []error {
	return hangHalfway(k.hang, dataplanetest.Routes, routes, k.Kernel.PutAll)
}

type hungServers struct {
	ipvs.Kernel
	*hang
}

func (k hungServers) AddServers(servers []ipvs.VirtualServer) []error {
	return hangHalfway(k.hang, dataplanetest.Servers, servers, k.Kernel.AddServers)
}

func TestBatchEndsAtItsFirstTimeout(t *testing.T) {
	for _, part := range []dataplanetest.Part{dataplanetest.Routes, dataplanetest.Servers} {
		for batchesBefore := range 2 {
			r := newRig(t, plainWorld(400))
			h := newHang(r)
			r.replaceAgent()
			r.decide()
			for range batchesBefore {
				r.work()
			}
			h.part = part
			r.work()
			if h.timeouts != 1 {
				t.Errorf("when the %s hang after %d batches, one step waits for %d timeouts",
					part, batchesBefore, h.timeouts)
			}
		}
	}
}

func TestOnlyAColdStartHasLargeBatches(t *testing.T) {
	const usual = 260 // with the nftables transactions
	r := newRig(t, plainWorld(400))
	expectBatch := func(work string, large bool) {
		t.Helper()
		r.decide()
		r.kernel.Writes = nil
		r.work()
		if writes := len(r.kernel.Writes); writes > usual != large || writes < usual/2 {
			t.Errorf("a batch of %s has %d writes", work, writes)
		}
		r.settle()
	}
	r.replaceAgent()
	expectBatch("a cold start", true)

	for i := range 400 {
		r.addService(400+i, 5)
	}
	expectBatch("new Services", false)

	clear(r.kernel.Servers)
	r.replaceAgent()
	expectBatch("a restart", false)
}

func TestLaterBatchesOfAPassSendNothingSingly(t *testing.T) {
	counter := &sendCounter{}
	r := newRig(t, plainWorld(400))
	r.wrapKernel = counter.wrap
	r.replaceAgent()
	r.decide()
	r.work()
	counter.sends = 0
	r.work()
	if counter.sends != 2 {
		t.Errorf("the second batch took %d sends, want one for the virtual servers and one for the real", counter.sends)
	}
}

func TestNewServicesLeaveAChangeAheadOfThemItsShareOfASlowKernel(t *testing.T) {
	const changed = 40 // behind some new ones, and ahead of others
	w := newWorld()
	w.addService(changed, 20)
	r := newRig(t, w).start()
	r.kernel.Intercept = func(_ dataplanetest.Write, do func() error) error {
		r.now = r.now.Add(5 * time.Millisecond)
		return do()
	}
	slice := r.addService(changed, 20)
	for i, endpoint := range slice.Endpoints[1:] {
		slice.Endpoints[1+i] = asStopped(endpoint)
	}
	for i := changed - 3; i < changed+30; i++ {
		if i != changed {
			r.addService(i, 5)
		}
	}
	r.decide()
	r.work()
	for addr, server := range r.kernel.Servers[clusterKey(changed)].Reals {
		if server.Weight > 0 && addr.Addr() != slice.Endpoints[0].Addr {
			t.Fatalf("%s still takes connections after a batch", addr)
		}
	}
}
