package agent_test

import (
	"net/netip"
	"slices"
	"testing"
	"time"

	"github.com/fairlead-lb/fairlead/internal/dataplane"
	"github.com/fairlead-lb/fairlead/internal/dataplane/dataplanetest"
	"github.com/fairlead-lb/fairlead/internal/linux/ipvs"
	"github.com/fairlead-lb/fairlead/internal/model"
)

func plainWorld(services int) *world {
	w := newWorld()
	for i := range services {
		w.addService(i, 5)
	}
	return w
}

func clusterKey(i int) model.FrontendKey {
	return model.KeyOf(netip.AddrPortFrom(numbered(96, i), 80), model.TCP)
}

// sendCounter counts the calls that write IPVS, and can lose the answers to one batch.
type sendCounter struct {
	ipvs.Kernel
	sends      int
	loseAnswer bool
}

func (k *sendCounter) wrap(kernel *dataplane.Kernel) {
	k.Kernel = kernel.Servers
	kernel.Servers = k
}

func (k *sendCounter) WriteServer(op ipvs.Op, s ipvs.VirtualServer) error {
	k.sends++
	return k.Kernel.WriteServer(op, s)
}

func (k *sendCounter) WriteReal(op ipvs.Op, key model.FrontendKey, r ipvs.RealServer) error {
	k.sends++
	return k.Kernel.WriteReal(op, key, r)
}

func (k *sendCounter) AddServers(servers []ipvs.VirtualServer) []error {
	k.sends++
	return k.Kernel.AddServers(servers)
}

func (k *sendCounter) WriteReals(writes []ipvs.RealWrite) []error {
	k.sends++
	if !k.loseAnswer || len(writes) < 20 {
		return k.Kernel.WriteReals(writes)
	}
	k.loseAnswer = false
	k.Kernel.WriteReals(writes[:len(writes)/2])
	return slices.Repeat([]error{ipvs.ErrTimeout}, len(writes))
}

func TestStartRepairAndLargeServiceAreWrittenInFewSends(t *testing.T) {
	const entries, entriesPerSend = 6000, 40
	counter := &sendCounter{}
	r := newRig(t, plainWorld(entries/6))
	r.wrapKernel = counter.wrap
	check := func(work string) {
		t.Helper()
		if counter.sends == 0 || counter.sends > entries/entriesPerSend {
			t.Errorf("%s of %d entries took %d sends", work, entries, counter.sends)
		}
		counter.sends = 0
		r.checkEquals(newRig(t, r.world).start(), 0)
	}
	r.start()
	check("a start")
	clear(r.kernel.Servers)
	r.wait(dataplane.AuditInterval)
	check("a repair")
	r.addService(5000, entries)
	r.sync()
	check("a Service")
}

func TestBadEndpointInABatchFailsAlone(t *testing.T) {
	const bad = 7
	w := plainWorld(20)
	w.slices[w.serviceName(bad)].Endpoints[2].Addr = dataplanetest.Broadcast
	counter := &sendCounter{}
	r := newRig(t, w)
	r.wrapKernel = counter.wrap
	r.start()
	if counter.sends > 10 {
		t.Fatalf("it took %d sends, and so was no batch", counter.sends)
	}
	for i := range 20 {
		state, reals := model.Serving, 5
		if i == bad {
			state, reals = model.Degraded, 4
		}
		key := clusterKey(i)
		if report := r.forwarder.reports[key]; report.State != state || len(r.kernel.Servers[key].Reals) != reals {
			t.Errorf("%s is reported as %+v, and has %v", key, report, r.kernel.Servers[key].Reals)
		}
	}
}

func TestBatchAddsNothingToAnotherProgramsVirtualServer(t *testing.T) {
	r := newRig(t, newWorld()).start()
	for i := range 20 {
		r.services[r.addService(i, 5).Service].ExternalIPs = []netip.Addr{numbered(200, i)}
	}
	key := model.KeyOf(netip.AddrPortFrom(numbered(200, 7), 80), model.TCP)
	theirs := ipvs.VirtualServer{Key: key, Scheduler: model.SourceHash}
	if err := r.kernel.Parts().Servers.WriteServer(ipvs.Add, theirs); err != nil {
		t.Fatal(err)
	}
	r.sync()
	if got := r.kernel.Servers[key]; got.VirtualServer != theirs || len(got.Reals) > 0 || len(r.kernel.Servers) != 40 {
		t.Errorf("theirs is %+v, among %d virtual servers", got, len(r.kernel.Servers))
	}
}

func TestBatchWhoseAnswersAreLostIsReadBack(t *testing.T) {
	counter := &sendCounter{loseAnswer: true}
	r := newRig(t, plainWorld(100))
	r.wrapKernel = counter.wrap
	r.replaceAgent()
	r.decide()
	r.work()
	r.decide()
	for key, report := range r.forwarder.reports {
		if report.State.Served() && len(r.kernel.Servers[key].Reals) != 5 {
			t.Errorf("%s is reported served, and has %v", key, r.kernel.Servers[key].Reals)
		}
	}
	r.settle()
	if counter.loseAnswer || len(r.events) > 0 {
		t.Errorf("no answer was lost, or there are the Events %v", r.events)
	}
	r.checkEquals(newRig(t, r.world).start(), 0)
}

func TestDNSAndLoadBalancerIPsAreWrittenFirst(t *testing.T) {
	for name, flags := range map[string][]string{
		"by default":                   nil,
		"when every VIP is advertised": {"--advertise-cluster-ip"},
		"when no VIP is advertised":    {"--advertise-loadbalancer-ip=false"},
	} {
		t.Run(name, func(t *testing.T) {
			const dns, balancer = 999, 998 // by their addresses alone, they would come last
			w := plainWorld(1000)
			w.services[w.serviceName(dns)].Ports[0].Port = 53
			w.services[w.serviceName(balancer)].LoadBalancerIPs = addrs("203.0.113.9")
			want := []netip.Addr{numbered(96, dns), numbered(96, balancer), netip.MustParseAddr("203.0.113.9")}
			check := func(work string, writes []dataplanetest.Write) {
				t.Helper()
				var order []netip.Addr
				for _, write := range writes {
					isNew := write.Addr != ipvs.ProbeKey.Addr() && !slices.Contains(order, write.Addr)
					if write.Part == dataplanetest.Servers && isNew && len(order) < len(want) {
						order = append(order, write.Addr)
					}
				}
				if !slices.Equal(order, want) {
					t.Errorf("%s begins with %v, want %v", work, order, want)
				}
			}
			r := newRig(t, w, flags...).start()
			check("a start", r.kernel.Writes)
			clear(r.kernel.Servers)
			check("a repair", r.wait(dataplane.AuditInterval))
		})
	}
}

func TestColdStartServesTheFirstBeforeItWritesTheElementsOfTheLast(t *testing.T) {
	r := newRig(t, plainWorld(1000))
	r.replaceAgent()
	r.decide()
	r.work()
	if served, elements := len(r.kernel.Servers), len(r.kernel.Table.Elements); served == 0 || elements > 2*served {
		t.Errorf("after one batch there are %d virtual servers and %d elements", served, elements)
	}
}

func TestIdleAuditKeepsToItsShareOfASlowCPU(t *testing.T) {
	for lookup, want := range map[time.Duration]int{
		50 * time.Microsecond:  32,
		500 * time.Microsecond: 9,
		10 * time.Millisecond:  4,
	} {
		r := newRig(t, plainWorld(1000))
		r.wrapKernel = (&slowLookups{now: &r.now, each: lookup}).wrap
		r.start()
		r.wait(5 * dataplane.AuditInterval)
		before := r.kernel.RealServersRead
		r.wait(dataplane.AuditInterval)
		if got := (r.kernel.RealServersRead - before) / 5; got != want {
			t.Errorf("at %s for each, an audit reads %d frontends, want %d", lookup, got, want)
		}
	}
}
