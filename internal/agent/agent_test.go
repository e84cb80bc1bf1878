package agent_test

import (
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/fairlead-lb/fairlead/internal/dataplane/dataplanetest"
	"github.com/fairlead-lb/fairlead/internal/linux/ipvs"
	"github.com/fairlead-lb/fairlead/internal/linux/nft"
	"github.com/fairlead-lb/fairlead/internal/model"
)

var (
	web      = model.NamespacedName{Namespace: "default", Name: "web"}
	vip      = netip.MustParseAddr("203.0.113.1")
	webTCP   = model.KeyOf(netip.MustParseAddrPort("10.96.0.10:80"), model.TCP)
	webUDP   = model.KeyOf(webTCP.AddrPort(), model.UDP)
	near     = readyOn("node1", netip.MustParseAddr("10.244.1.2"))
	far      = readyOn("node2", netip.MustParseAddr("10.244.2.2"))
	farther  = readyOn("node3", netip.MustParseAddr("10.244.3.2"))
	errWrite = errors.New("the write failed")
)

func backend(e model.Endpoint) netip.AddrPort { return netip.AddrPortFrom(e.Addr, 8080) }

// webWorld has one Local Service, with TCP and UDP.
func webWorld(endpoints ...model.Endpoint) *world {
	w := newWorld()
	w.services[web] = &model.Service{
		Name: web, ClusterIPs: []netip.Addr{webTCP.Addr()}, LoadBalancerIPs: []netip.Addr{vip},
		Ports:          []model.Port{{Protocol: model.TCP, Port: 80}, {Protocol: model.UDP, Port: 80}},
		ExternalPolicy: model.PolicyLocal, HealthPort: 30100,
	}
	w.setWeb(endpoints...)
	return w
}

func (w *world) setWeb(endpoints ...model.Endpoint) {
	w.slices[web] = &model.Slice{
		Name: web, Service: web, Endpoints: endpoints,
		Ports: []model.SlicePort{{Protocol: model.TCP, Port: 8080}, {Protocol: model.UDP, Port: 8080}},
	}
}

func (w *world) setWebPorts(ports ...model.Port) {
	changed := *w.services[web]
	changed.Ports = ports
	w.services[web] = &changed
}

func (r *rig) weights(key model.FrontendKey, want map[netip.AddrPort]int) {
	r.t.Helper()
	got := map[netip.AddrPort]int{}
	for addr, server := range r.kernel.Servers[key].Reals {
		got[addr] = server.Weight
	}
	if !maps.Equal(got, want) {
		r.t.Fatalf("%s has the weights %v, want %v", key, got, want)
	}
}

func TestRouteComesLastAndGoesFirst(t *testing.T) {
	r := newRig(t, webWorld(near))
	var story []string
	r.told = func(_ netip.Addr, advertised bool) { story = append(story, fmt.Sprint("BGP ", advertised)) }
	r.kernel.Intercept = func(w dataplanetest.Write, do func() error) error {
		if w.Part == dataplanetest.Rules || w.Addr == vip {
			story = append(story, string(w.Part))
		}
		return do()
	}
	r.start()
	delete(r.services, web)
	r.sync()
	want := []string{"rules", "routes", "servers", "BGP true", "BGP false", "servers", "routes", "rules"}
	if got := slices.Compact(story); !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestRemoteEndpointCostsOnlyItsOwnWrites(t *testing.T) {
	r := newRig(t, webWorld(near, far)).start()
	r.setWeb(near, far, farther)
	one := dataplanetest.Write{Part: dataplanetest.Servers, Addr: webTCP.Addr()}
	if got := r.sync(); !slices.Equal(got, []dataplanetest.Write{one, one}) {
		t.Errorf("got %v, want one write for each protocol", got)
	}
}

func TestRestartWritesOnlyTheRules(t *testing.T) {
	r := newRig(t, webWorld(near, far)).start()
	r.kernel.Writes = nil
	if got := r.start().kernel.Writes; !slices.Equal(got, []dataplanetest.Write{{Part: dataplanetest.Rules}}) {
		t.Errorf("got %v", got)
	}
}

func TestBusyBackendDrainsForTheGracefulPeriod(t *testing.T) {
	r := newRig(t, webWorld(near, far, farther), "--ipvs-graceful-period=20s").start()
	r.kernel.Servers[webTCP].Reals[backend(far)] = ipvs.RealServer{Addr: backend(far), Weight: 1, Connections: 1}
	r.setWeb(near)
	r.sync()
	r.weights(webUDP, map[netip.AddrPort]int{backend(near): 1})
	r.weights(webTCP, map[netip.AddrPort]int{backend(near): 1, backend(far): 0, backend(farther): 0})
	r.wait(18 * time.Second)
	r.weights(webTCP, map[netip.AddrPort]int{backend(near): 1, backend(far): 0})
	r.wait(2 * time.Second)
	r.weights(webTCP, map[netip.AddrPort]int{backend(near): 1})
}

func TestUDPFlowsAreSweptOnlyWhenTheyMayBeStuck(t *testing.T) {
	r := newRig(t, webWorld()).start()
	for _, step := range []struct {
		endpoints []model.Endpoint
		kept      []netip.AddrPort // nil for no sweep
	}{
		{[]model.Endpoint{near}, []netip.AddrPort{backend(near)}},
		{[]model.Endpoint{near, far}, nil},
		{[]model.Endpoint{far}, []netip.AddrPort{backend(far)}},
	} {
		r.kernel.Swept = nil
		r.setWeb(step.endpoints...)
		r.sync()
		swept := r.sweepsOf(webUDP)
		if (swept == nil) != (step.kept == nil) || swept != nil && !slices.Equal(keptBy(swept[0]), step.kept) {
			t.Errorf("with %v the sweeps are %v, want one that keeps %v", step.endpoints, swept, step.kept)
		}
	}
}

func TestFailedWriteIsReportedOnceAndRetriedSlowly(t *testing.T) {
	r := newRig(t, webWorld(near))
	r.kernel.Intercept = func(w dataplanetest.Write, do func() error) error {
		if w.Part == dataplanetest.Routes && w.Addr == vip {
			return errWrite
		}
		return do()
	}
	r.start()
	if tries := len(r.wait(time.Minute)); tries < 2*7 || tries > 2*20 {
		t.Errorf("two frontends were tried %d times in a minute", tries)
	}
	if r.routes[vip] || r.passes() || len(r.events) != 2 || r.events[0].Reason != model.ProgrammingFailed {
		t.Errorf("the routes are %v, the check %+v and the Events %v", r.routes, r.checks[30100], r.events)
	}
	r.weights(webTCP, map[netip.AddrPort]int{backend(near): 1})

	r.kernel.Intercept = nil
	r.wait(8 * time.Second)
	if !r.routes[vip] || !r.passes() {
		t.Errorf("it has not recovered: the routes are %v and the check is %+v", r.routes, r.checks[30100])
	}
}

func TestUnloadableSchedulerFallsBack(t *testing.T) {
	r := newRig(t, webWorld(near), "--ipvs-scheduler=lc")
	r.services[web].Scheduler = model.MaglevHash
	r.kernel.Unloadable = map[model.Scheduler]bool{model.MaglevHash: true}
	r.start()
	if got := r.kernel.Servers[webTCP].Scheduler; got != "lc" || !r.routes[vip] {
		t.Errorf("the scheduler is %s and the routes are %v", got, r.routes)
	}
	if len(r.events) != 1 || r.events[0].Reason != model.SchedulerUnavailable {
		t.Errorf("the Events are %v", r.events)
	}
}

func TestForeignVirtualServerIsYieldedToUntilItGoes(t *testing.T) {
	w := webWorld(near)
	service, key := w.services[web], model.KeyOf(netip.AddrPortFrom(vip, 80), model.TCP)
	delete(w.services, web)
	r := newRig(t, w).start()
	r.kernel.Servers[key] = &dataplanetest.Server{VirtualServer: ipvs.VirtualServer{Key: key}}
	r.services[web] = service
	r.sync()
	r.weights(key, nil)
	if len(r.events) != 1 || r.events[0].Reason != model.PortConflict {
		t.Errorf("the Events are %v", r.events)
	}

	delete(r.kernel.Servers, key)
	r.wait(time.Second)
	r.weights(key, map[netip.AddrPort]int{backend(near): 1})
}

func TestRefusedBackendKeepsNoDeadOneInUse(t *testing.T) {
	r := newRig(t, webWorld(near, far)).start()
	r.kernel.Intercept = func(_ dataplanetest.Write, do func() error) error {
		err := do()
		for _, server := range r.kernel.Servers {
			if _, added := server.Reals[backend(farther)]; added {
				delete(server.Reals, backend(farther))
				return errWrite
			}
		}
		return err
	}
	r.kernel.Swept = nil
	r.setWeb(asTerminating(near), farther) // and yet near is all that the kernel has
	r.sync()
	r.weights(webTCP, map[netip.AddrPort]int{backend(near): 1, backend(far): 0})
	r.weights(webUDP, map[netip.AddrPort]int{backend(near): 1})
	if len(r.sweepsOf(webUDP)) != 1 {
		t.Errorf("the sweeps are %v", r.kernel.Swept)
	}
}

func TestAuditRepairsTheSets(t *testing.T) {
	r := newRig(t, webWorld(near)).start()
	for _, e := range []nft.Element{nft.Guard(vip), {Set: nft.Refused, Key: webTCP}} {
		right := r.kernel.Has(e)
		r.kernel.Table.Elements[e] = !right
		r.wait(time.Second)
		if r.kernel.Has(e) != right {
			t.Errorf("%v was not put right", e)
		}
	}
}

func TestLosingItsAddressWithdrawsButCutsNothing(t *testing.T) {
	r := newRig(t, webWorld(near)).start()
	r.links = nil
	r.sync()
	r.weights(webTCP, map[netip.AddrPort]int{backend(near): 1})
	if r.routes[vip] || r.passes() {
		t.Errorf("the routes are %v and the check is %+v", r.routes, r.checks[30100])
	}
}

func TestUnloadableDefaultSchedulerEndsTheAgent(t *testing.T) {
	r := newRig(t, webWorld(near), "--ipvs-scheduler=mh")
	r.kernel.Unloadable = map[model.Scheduler]bool{model.MaglevHash: true}
	if err := r.tryStart(); err == nil || !strings.Contains(err.Error(), "--ipvs-scheduler") {
		t.Errorf("got %v", err)
	}
}

func TestNodeAddressLingersAfterLeavingTheStatus(t *testing.T) {
	w := webWorld(near)
	own := model.KeyOf(netip.AddrPortFrom(w.links[0], 80), model.TCP)
	w.services[web].UsesNodeAddrs, w.services[web].LoadBalancerIPs = true, w.links[:1]
	r := newRig(t, w).start()
	dropped, terminating := *w.services[web], asTerminating(near)
	dropped.LoadBalancerIPs = nil
	w.services[web] = &dropped
	r.setWeb(terminating, far)
	r.sync()
	r.wait(5 * time.Minute)
	r.weights(own, map[netip.AddrPort]int{backend(near): 1})

	r.setWeb(far)
	r.sync()
	r.wait(29 * time.Second)
	if r.kernel.Servers[own] == nil {
		t.Error("it went within the graceful period")
	}
	r.wait(2 * time.Second)
	if r.kernel.Servers[own] != nil {
		t.Error("it outlasts the graceful period")
	}
}

func TestFlushIsSeenAtOnceAfterMostServicesHaveGone(t *testing.T) {
	w := webWorld(near)
	for i := range 2000 {
		w.addService(1000+i, 1)
	}
	r := newRig(t, w).start()
	r.wait(time.Second) // a round of the audit begins
	maps.DeleteFunc(r.services, func(name model.NamespacedName, _ *model.Service) bool { return name != web })
	r.sync()
	clear(r.kernel.Servers)
	r.wait(time.Second)
	if r.kernel.Servers[webTCP] == nil {
		t.Error("the flush is not repaired")
	}
}

func TestFlushOfAFamilysRoutesIsSeenAtOnceAmongNodePorts(t *testing.T) {
	w := webWorld(near)
	w.services[web].Ports[0].NodePort = 30080
	for i := range 20 {
		service := w.services[w.addService(i, 1).Service]
		service.ClusterIPs = addrs(fmt.Sprint("fd00:96::", i+1))
	}
	for i := range 1000 {
		w.links = append(w.links, numbered(210, i)) // each is a frontend that has no route of ours
	}
	r := newRig(t, w).start()
	for flush := range 10 {
		maps.DeleteFunc(r.kernel.Routes, func(vip, _ netip.Addr) bool { return vip.Is4() })
		r.wait(time.Second)
		if _, local := r.kernel.Routes[vip]; !local {
			t.Fatalf("flush %d is not repaired", flush)
		}
	}
}

func TestAddressesTimesEndpointsAreLimited(t *testing.T) {
	w := webWorld(near)
	huge := w.services[w.addService(1000, 1000).Service]
	for i := range 251 {
		huge.ExternalIPs = append(huge.ExternalIPs, numbered(200, i))
	}
	r := newRig(t, w).start()
	if len(r.kernel.Servers) != 5 || len(r.events) != 1 || !strings.Contains(r.events[0].Message, "more than 250000") {
		t.Errorf("got %d virtual servers and the Events %v; want web's four, one ClusterIP, and one Event",
			len(r.kernel.Servers), r.events)
	}
}

func TestJoiningBackendIsSparedBeforeItIsWritten(t *testing.T) {
	r := newRig(t, webWorld(near)).start()
	r.kernel.Spared = nil
	r.beforeEachWrite(func(dataplanetest.Write) {
		for _, key := range []model.FrontendKey{webTCP, webUDP, vipTCP, vipUDP} {
			if !slices.ContainsFunc(r.kernel.Spared, func(s dataplanetest.Spared) bool {
				return s.Key == key && slices.Contains(keptBy(s.Keep), backend(far))
			}) {
				t.Fatalf("a sweep of %s may still delete the new backend's flows", key)
			}
		}
	})
	r.setWeb(near, far)
	if len(r.sync()) == 0 {
		t.Error("nothing was written")
	}
}

func TestReplacedVirtualServerIsYieldedToAndAnEditedOneRestored(t *testing.T) {
	r := newRig(t, webWorld(near)).start()
	r.kernel.Servers[vipTCP].VirtualServer = ipvs.VirtualServer{Key: vipTCP, Scheduler: "wlc"} // as ipvsadm -E does
	r.wait(time.Second)
	if server := r.kernel.Servers[vipTCP]; server.Foreign() || server.Scheduler != model.RoundRobin {
		t.Errorf("the edited one is %+v", server)
	}

	theirs := map[netip.AddrPort]ipvs.RealServer{backend(far): {Addr: backend(far), Weight: 7}}
	r.kernel.Servers[vipTCP] = &dataplanetest.Server{VirtualServer: ipvs.VirtualServer{Key: vipTCP}, Reals: theirs}
	r.wait(5 * time.Second)
	r.weights(vipTCP, map[netip.AddrPort]int{backend(far): 7})
	r.announces(false, "with another program's virtual server")
	if len(r.events) != 1 || r.events[0].Reason != model.PortConflict {
		t.Errorf("the Events are %v", r.events)
	}
}

func TestForeignVirtualServerBehindNATIsReported(t *testing.T) {
	w := webWorld(near)
	w.editNode(func(n *model.Node) { n.Addrs = append(slices.Clone(n.Addrs), vip) })
	service := w.services[web]
	delete(w.services, web)
	r := newRig(t, w).start()
	key := model.KeyOf(netip.AddrPortFrom(w.links[0], 80), model.TCP)
	r.kernel.Servers[key] = &dataplanetest.Server{VirtualServer: ipvs.VirtualServer{Key: key}}
	r.services[web] = service
	r.sync()
	if len(r.events) != 1 || r.events[0].Reason != model.PortConflict {
		t.Errorf("the Events are %v", r.events)
	}
	delete(r.kernel.Servers, key)
	r.wait(time.Second)
	r.weights(key, map[netip.AddrPort]int{backend(near): 1})
}

func TestVIPWhosePortChangesStaysLocalAndGuarded(t *testing.T) {
	for name, begin := range map[string]func(*rig){
		"the new port is written first": func(*rig) {},
		"the old port is removed first": func(r *rig) {
			// A slow kernel leaves the VIP's frontends in the queue, where they keep their place.
			r.beforeEachWrite(func(dataplanetest.Write) { r.now = r.now.Add(time.Second) })
			r.setWeb(near, nearToo)
			r.decide()
			r.work()
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, webWorld(near)).start()
			begin(r)
			r.beforeEachWrite(func(w dataplanetest.Write) {
				if w.Part == dataplanetest.Routes || !r.kernel.Has(nft.Guard(vip)) {
					t.Fatalf("at %v the table has %v", w, r.kernel.Table.Elements)
				}
			})
			r.setWebPorts(model.Port{Protocol: model.TCP, Port: 81})
			r.sync()
			r.announces(true, "at its new port")
		})
	}
}

func TestNewPortIsWrittenBeforeTheOldIsRemoved(t *testing.T) {
	r := newRig(t, webWorld(near)).start()
	moved := model.KeyOf(netip.AddrPortFrom(vip, 81), model.TCP)
	r.beforeEachWrite(func(w dataplanetest.Write) {
		if r.kernel.Servers[vipTCP] == nil && r.kernel.Servers[moved] == nil {
			t.Fatalf("at %v the VIP has neither port", w)
		}
	})
	r.setWebPorts(model.Port{Protocol: model.TCP, Port: 81})
	r.sync()
	if r.kernel.Servers[vipTCP] != nil {
		t.Error("the old port is still there")
	}
}

func TestChangeIsTimedUntilTheKernelHasIt(t *testing.T) {
	r := newRig(t, webWorld(near)).start()
	r.setWeb(near, far)
	r.slices[web].Triggered = time.Now().Add(time.Hour) // later than the view began
	r.decide()
	if len(r.programmed) != 0 {
		t.Error("it was timed before it was written")
	}
	r.settle()
	if len(r.programmed) != 1 {
		t.Errorf("it was timed %d times", len(r.programmed))
	}
}

func TestNothingIsWrittenIntoAReplacementThatTheAuditHasNotSeen(t *testing.T) {
	r := newRig(t, webWorld(near)).start()
	theirs := netip.MustParseAddrPort("192.0.2.9:80")
	r.kernel.Servers[vipTCP] = &dataplanetest.Server{
		VirtualServer: ipvs.VirtualServer{Key: vipTCP, Scheduler: model.RoundRobin},
		Reals:         map[netip.AddrPort]ipvs.RealServer{theirs: {Addr: theirs, Weight: 1}},
	}
	r.setWeb(near, nearToo)
	r.sync()
	r.weights(vipTCP, map[netip.AddrPort]int{theirs: 1})
}
