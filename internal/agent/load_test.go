package agent_test

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/fairlead-lb/fairlead/internal/dataplane/dataplanetest"
	"github.com/fairlead-lb/fairlead/internal/linux/ipvs"
	"github.com/fairlead-lb/fairlead/internal/model"
)

// maxBatchWrites is a batch's entries, with room for its nftables transactions and a last frontend's first writes.
const maxBatchWrites = 256 + 8

// addWide adds a Service that has many ports.
func (w *world) addWide(i, ports, endpoints int) *model.Service {
	slice := w.addService(i, endpoints)
	service := w.services[slice.Service]
	service.Ports = nil
	slice.Ports = nil
	for n := range uint16(ports) {
		name := fmt.Sprint("p", n)
		service.Ports = append(service.Ports, model.Port{Name: name, Protocol: model.TCP, Port: 1 + n})
		slice.Ports = append(slice.Ports, model.SlicePort{Name: name, Protocol: model.TCP, Port: 8000 + n})
	}
	return service
}

// writesUntil counts the worker's writes until done holds, and checks that no step makes many.
func (r *rig) writesUntil(done func() bool) (writes int) {
	r.t.Helper()
	for !done() {
		r.kernel.Writes = nil
		busy := r.work()
		r.decide()
		if len(r.kernel.Writes) > maxBatchWrites || !busy && !done() {
			r.t.Fatalf("a step made %d writes, and left work: %t", len(r.kernel.Writes), busy)
		}
		writes += len(r.kernel.Writes)
	}
	return writes
}

func (r *rig) hasBackend(key model.FrontendKey, e model.Endpoint) func() bool {
	return func() bool {
		server := r.kernel.Servers[key]
		return server != nil && server.Reals[backend(e)].Weight > 0
	}
}

func TestFreshChangeGoesAheadOfBulkWork(t *testing.T) {
	for name, begin := range map[string]func(*rig){
		"one frontend with many backends": func(r *rig) { r.addService(5000, 5000) },
		"one Service with many frontends": func(r *rig) { r.addWide(5000, 200, 25) },
		"a repair": func(r *rig) {
			clear(r.kernel.Servers)
			r.now = r.now.Add(time.Second)
		},
		"a change to the node": func(r *rig) { r.links = addrs("10.0.1.11", "10.0.9.11") },
	} {
		t.Run(name, func(t *testing.T) {
			w := webWorld(near)
			for i := range 1000 {
				w.services[w.addService(1000+i, 2).Service].Ports[0].NodePort = uint16(31000 + i)
			}
			r := newRig(t, w).start()
			begin(r)
			r.decide()
			r.work()
			r.setWeb(nearToo)
			r.decide()
			if writes := r.writesUntil(r.hasBackend(vipTCP, nearToo)); writes > 20 || !r.work() {
				t.Errorf("the change took %d writes to show, or there was no other work", writes)
			}
			r.writesUntil(func() bool { return r.forwarder.status.Waiting == 0 })
			r.checkEquals(newRig(t, r.world).start(), 40*time.Second)
		})
	}
}

func TestHugeServiceAndRepairTakeTurns(t *testing.T) {
	w := webWorld(near)
	w.services[web].ClusterIPs = []netip.Addr{numbered(96, 9000)} // by its address alone, it would be repaired last
	for i := range 1000 {
		w.addService(1000+i, 2)
	}
	r := newRig(t, w).start()
	huge := model.KeyOf(netip.AddrPortFrom(numbered(96, 5000), 80), model.TCP)
	r.addService(5000, 20_000)
	r.decide()
	r.work()
	clear(r.kernel.Servers)
	r.now = r.now.Add(time.Second)
	if writes := r.writesUntil(r.hasBackend(vipTCP, near)); writes > 2*maxBatchWrites {
		t.Errorf("an announced VIP was repaired after %d writes", writes)
	}
	r.writesUntil(func() bool { return !r.forwarder.status.Repairing })
	if r.kernel.Servers[huge] == nil {
		t.Fatal("the huge Service had no turn during the repair")
	}
	if written := len(r.kernel.Servers[huge].Reals); written < 1000 || written == 20_000 {
		t.Errorf("by the end of the repair, the huge Service has %d real servers", written)
	}
}

func TestKubernetesServiceIsWrittenFirst(t *testing.T) {
	w := webWorld(near)
	slice := w.addService(5000, 1)
	api := w.services[slice.Service]
	delete(w.services, api.Name)
	api.Name = model.APIService
	slice.Service = model.APIService
	w.services[api.Name] = api
	writes := newRig(t, w).start().kernel.Writes
	first := slices.IndexFunc(writes, func(w dataplanetest.Write) bool { return w.Part == dataplanetest.Routes })
	if writes[first].Addr != api.ClusterIPs[0] {
		t.Errorf("the writes are %v", writes)
	}
}

func TestRestartFirstWritesWhatSendsToDeadPods(t *testing.T) {
	w := busyWorld(2000)
	w.setWeb(near, nearToo)
	w.services[web].ClusterIPs = []netip.Addr{numbered(96, 9000)} // by its address alone, it would come last
	r := newRig(t, w, withGracefulPeer...).start()
	r.setWeb(near)
	r.replaceAgent()
	r.decide()
	r.work()
	if deadInUse := r.hasBackend(vipTCP, nearToo); deadInUse() {
		t.Error("after the first batch, an announced VIP still sends to a pod that died meanwhile")
	}
}

func TestServicesOwnChangeIsPlannedAheadOfAChangeToTheNode(t *testing.T) {
	w := webWorld(near)
	for i := range 5000 {
		w.addService(1000+i, 2)
	}
	r := newRig(t, w).start()
	r.editNode(func(n *model.Node) { n.Zone = "b" })
	r.show()
	r.forwarder.submitted = nil
	r.agent.Step()
	r.setWeb(far)
	r.show()
	if more := r.agent.Step(); !more {
		t.Error("everything was planned in two steps")
	}
	r.announces(false, "after one step")
	r.settle()
	if len(r.forwarder.submitted) != 4 {
		t.Errorf("%d frontends reached the worker, want only web's four", len(r.forwarder.submitted))
	}
}

func TestAuditOfALargeServiceIsBoundedAndReachesIt(t *testing.T) {
	w := newWorld()
	service := w.addWide(1000, 10, 1000)
	r := newRig(t, w).start()
	key := model.KeyOf(netip.AddrPortFrom(service.ClusterIPs[0], 7), model.TCP)
	stranger := netip.MustParseAddrPort("10.9.9.9:80")
	r.kernel.Servers[key].Reals[stranger] = ipvs.RealServer{Addr: stranger, Weight: 1}
	r.kernel.RealServersRead = 0
	const seconds = 45
	r.wait(seconds * time.Second)
	if weight := r.kernel.Servers[key].Reals[stranger].Weight; weight != 0 {
		t.Errorf("the stranger has the weight %d", weight)
	}
	// Draining the stranger adds a read every five seconds.
	if read := r.kernel.RealServersRead; read > seconds*(256+201) {
		t.Errorf("it read %d real servers", read)
	}
}

func TestSizeLimitCountsWhatIsWritten(t *testing.T) {
	here := func(r *rig, service *model.Service) {
		service.LoadBalancerIPs = []netip.Addr{vip}
		service.HealthPort = healthPort
		r.slices[service.Name].Endpoints[0] = near
	}
	for name, c := range map[string]struct {
		make            func(*rig)
		servers         int
		refused, passes bool
	}{
		"endpoints that are not Ready count for nothing": {func(r *rig) {
			service := r.addWide(1000, 100, 2600)
			endpoints := r.slices[service.Name].Endpoints
			for i := range endpoints {
				endpoints[i] = asStopped(endpoints[i])
			}
			service.ExternalPolicy = model.PolicyLocal
			here(r, service)
		}, 200, false, true},
		"load balancer IPs go first": {func(r *rig) {
			service := r.addWide(1000, 1, 1000)
			here(r, service)
			for i := range 250 {
				service.LoadBalancerIPs = append(service.LoadBalancerIPs, numbered(200, i))
			}
		}, 1, true, false},
		"NodePorts count": {func(r *rig) {
			service := r.addWide(1000, 10, 100)
			for i := range 250 {
				r.links = append(r.links, numbered(20, i))
			}
			for i := range service.Ports {
				service.Ports[i].NodePort = uint16(31000 + i)
			}
			here(r, service)
		}, 10, true, false},
		"so do ClusterIPs": {func(r *rig) {
			service := r.addWide(1000, 1000, 1000)
			for i := range service.Ports {
				service.Ports[i].NodePort = uint16(31000 + i)
			}
			here(r, service)
		}, 0, true, false},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, newWorld())
			c.make(r)
			r.start()
			r.announces(c.passes, "with a Ready pod here")
			refused := len(r.events) == 1 && strings.Contains(r.events[0].Message, "more than 250000")
			if len(r.kernel.Servers) != c.servers || refused != c.refused {
				t.Errorf("there are %d virtual servers, and the Events %v", len(r.kernel.Servers), r.events)
			}
		})
	}
}

func TestHealthPortFailsForAnyLoadBalancerIPThatIsRefused(t *testing.T) {
	for name, refuse := range map[string]func(*model.Service){
		"too many":   func(s *model.Service) { s.PastLimit = true },
		"a router's": func(s *model.Service) { s.LoadBalancerIPs = []netip.Addr{router} },
	} {
		w := webWorld(near)
		w.services[web].LoadBalancerIPs = nil
		refuse(w.services[web])
		if r := newRig(t, w, withPeer...).start(); r.passes() {
			t.Errorf("%s: the health port says 200", name)
		}
	}
}

func TestSmallChangeToALargeServiceGoesAheadOfBulkWork(t *testing.T) {
	w := webWorld(near)
	for i := range 1000 {
		w.services[w.addService(1000+i, 5).Service].Ports[0].NodePort = uint16(31000 + i)
	}
	large := model.KeyOf(netip.AddrPortFrom(w.addBalanced(5000, 300), 80), model.TCP)
	r := newRig(t, w).start()
	r.links = addrs("10.0.1.11", "fd00:1::11", "10.0.9.11")
	r.decide()
	r.work()
	changed := *r.slices[r.serviceName(5000)]
	inUse := r.hasBackend(large, changed.Endpoints[0])
	changed.Endpoints = changed.Endpoints[1:]
	r.slices[changed.Name] = &changed
	r.decide()
	if writes := r.writesUntil(func() bool { return !inUse() }); writes != 2 {
		t.Errorf("a change of two writes took %d to reach the VIP", writes)
	}
}

func TestConstantChangeDoesNotStarveARepair(t *testing.T) {
	r := newRig(t, busyWorld(100)).start()
	clear(r.kernel.Servers)
	r.now = r.now.Add(time.Second)
	for n := range 40 {
		r.setWeb(near, model.NewEndpoint(numbered(220, n), model.EndpointState{Ready: true}))
		r.decide()
		r.work()
	}
	if len(r.routes) != 101 {
		t.Errorf("%d routes are back", len(r.routes))
	}
}

func TestServiceThatKeepsChangingGivesWayToALargeOne(t *testing.T) {
	r := newRig(t, webWorld(near)).start()
	change := func(n int) {
		r.setWeb(near, model.NewEndpoint(numbered(220, n), model.EndpointState{Ready: true}))
		r.decide()
	}
	change(0)
	r.addService(5000, 300)
	r.decide()
	for n := range 20 {
		r.work()
		change(1 + n)
	}
	large := model.KeyOf(netip.AddrPortFrom(numbered(96, 5000), 80), model.TCP)
	if r.kernel.Servers[large] == nil {
		t.Error("the large Service had no turn")
	}
}

func TestEndpointsThatAreNotInUseAreBoundedToo(t *testing.T) {
	r := newRig(t, newWorld())
	endpoints := r.slices[r.addWide(1000, 1000, 1001).Name].Endpoints
	for i := range endpoints {
		endpoints[i] = asStopped(endpoints[i])
	}
	r.start()
	if len(r.kernel.Servers) > 0 || len(r.events) != 1 || !strings.Contains(r.events[0].Message, "more than 1000000") {
		t.Errorf("there are %d virtual servers, and the Events %v", len(r.kernel.Servers), r.events)
	}
}

// The kernel takes no time at all, and each change costs one write for each frontend.
func TestLargeServiceThatKeepsChangingIsNotStuck(t *testing.T) {
	for _, size := range []int{70, 300} {
		pods := make([]model.Endpoint, size)
		for n := range pods {
			pods[n] = readyOn("node1", numbered(128, n))
		}
		r := newRig(t, webWorld(pods...)).start()
		for step := range 180 {
			r.setWeb(pods[:size-1+step%2]...)
			r.decide()
			r.work()
			r.now = r.now.Add(time.Second)
			if r.probes.Stuck {
				t.Errorf("with %d endpoints it is stuck after %d steps; the route is %t", size, step, r.routes[vip])
				break
			}
		}
	}
}
