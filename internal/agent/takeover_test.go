package agent_test

import (
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/fairlead-lb/fairlead/internal/dataplane/dataplanetest"
	"github.com/fairlead-lb/fairlead/internal/linux/ipvs"
	"github.com/fairlead-lb/fairlead/internal/model"
)

func tcpAt(text string) model.FrontendKey {
	return model.KeyOf(netip.MustParseAddrPort(text), model.TCP)
}

func TestOnlyThePredecessorsVirtualServersAreInherited(t *testing.T) {
	w := webWorld(near)
	w.services[web].ExternalIPs = addrs("10.0.1.11")
	r := newRig(t, w)
	r.before = model.PreviousProxy{
		Present: true,
		VIPs:    map[netip.Addr]bool{vip: true, netip.MustParseAddr("10.96.0.99"): true},
	}
	const kept, gone, left = "kept", "gone", "left"
	fates := map[model.FrontendKey]string{
		tcpAt("203.0.113.1:80"):   kept,
		tcpAt("10.0.1.11:80"):     kept,
		tcpAt("203.0.113.1:81"):   gone,
		tcpAt("10.96.0.99:80"):    gone,
		tcpAt("10.0.1.11:30001"):  gone,
		tcpAt("127.0.0.1:30001"):  gone,
		tcpAt("10.0.1.11:443"):    left,
		tcpAt("198.18.0.1:30001"): left,
	}
	for key := range fates {
		r.kernel.Servers[key] = &dataplanetest.Server{
			VirtualServer: ipvs.VirtualServer{Key: key, Scheduler: model.RoundRobin},
			Reals: map[netip.AddrPort]ipvs.RealServer{
				backend(near): {Addr: backend(near), Weight: 1, Connections: 5},
			},
		}
	}
	r.start()
	for key, want := range fates {
		got := gone
		if s := r.kernel.Servers[key]; s != nil && s.Foreign() {
			got = left
		} else if s != nil && s.Reals[backend(near)].Connections == 5 {
			got = kept
		}
		if got != want {
			t.Errorf("%s is %s, want %s", key, got, want)
		}
	}
	if !r.routes[vip] || len(r.events) > 0 || len(r.kernel.Records) != 2 {
		t.Errorf("got the routes %v, the Events %v and the records %v", r.routes, r.events, r.kernel.Records)
	}
}

func TestDNATProxyKeepsItsConnectionsUntilIPVSIsFilled(t *testing.T) {
	r := newRig(t, webWorld(near))
	r.before.Present = true
	var story []string
	r.told = func(netip.Addr, bool) { story = append(story, "BGP") }
	r.kernel.Intercept = func(w dataplanetest.Write, do func() error) error {
		err := do()
		switch {
		case w.Addr == ipvs.ProbeKey.Addr():
			story = append(story, "check")
		case w.Part != dataplanetest.Rules:
			story = append(story, "fill")
		case r.kernel.Table.Settings.Staging:
			story = append(story, "stage")
		default:
			story = append(story, "switch")
		}
		return err
	}
	// A restart must not hand them back.
	for _, want := range [][]string{{"check", "stage", "fill", "switch", "BGP"}, {"switch", "BGP"}} {
		story = nil
		r.start()
		if !slices.Equal(slices.Compact(story), want) {
			t.Errorf("got %v, want %v", story, want)
		}
	}
}

func TestTakeoverWithAnUnloadableSchedulerWritesNothing(t *testing.T) {
	r := newRig(t, webWorld(near), "--ipvs-scheduler=mh")
	r.before.Present = true
	r.kernel.Unloadable = map[model.Scheduler]bool{model.MaglevHash: true}
	if err := r.tryStart(); err == nil || !strings.Contains(err.Error(), "--ipvs-scheduler") {
		t.Errorf("got %v", err)
	}
	if k := r.kernel; k.Table != nil || len(k.Routes)+len(k.Servers)+len(k.Records) > 0 {
		t.Errorf("the kernel has %+v", k.State)
	}
}

func TestStageThatFailsNeverSwitches(t *testing.T) {
	r := newRig(t, webWorld(near))
	r.before.Present = true
	r.failWrites(dataplanetest.Servers, vip, errWrite)
	for range 2 { // nor does a restart
		r.start()
		r.wait(time.Minute)
		removable, _ := r.worker.Programmed()
		if !r.kernel.Table.Settings.Staging || removable || r.probes.Ready || r.firstRoutes != nil {
			t.Fatalf("it has switched: the rules are %+v and the probes say %+v", r.kernel.Table.Settings, r.probes)
		}
	}
	r.kernel.Intercept = nil
	r.wait(8 * time.Second)
	if _, all := r.worker.Programmed(); r.kernel.Table.Settings.Staging || !all || !r.firstRoutes[vip] {
		t.Errorf("it has not switched: the sessions began with %v", r.firstRoutes)
	}
}

func TestOneServicesBadEndpointHoldsUpNoTakeover(t *testing.T) {
	r := newRig(t, webWorld(broadcast))
	r.before.Present = true
	r.start()
	if r.kernel.Table.Settings.Staging || r.routes[vip] {
		t.Errorf("the rules are %+v and the routes %v", r.kernel.Table.Settings, r.routes)
	}
}

func TestFlushDuringATakeoverPutsOffTheSwitchAndTheRemoval(t *testing.T) {
	for name, vips := range map[string]map[netip.Addr]bool{"DNAT": nil, "IPVS": {vip: true}} {
		r := newRig(t, busyWorld(1000))
		r.before = model.PreviousProxy{Present: true, VIPs: vips}
		r.replaceAgent()
		r.decide()
		for range 10 {
			r.work()
		}
		clear(r.kernel.Servers)
		r.now = r.now.Add(time.Second)
		r.writesUntil(func() bool {
			_, removable := r.worker.Programmed()
			switched := vips == nil && !r.kernel.Table.Settings.Staging
			return removable || switched
		})
		if got, want := len(r.kernel.Servers), len(r.forwarder.wanted); got != want {
			t.Errorf("%s: it took over with %d virtual servers of %d", name, got, want)
		}
	}
}

func TestLostFrontendThatIsNoLongerWantedHoldsUpNoTakeover(t *testing.T) {
	r := newRig(t, busyWorld(1000))
	r.before.Present = true
	r.replaceAgent()
	r.decide()
	for range 10 {
		r.work()
	}
	clear(r.kernel.Servers)
	r.now = r.now.Add(time.Second)
	r.work()
	r.decide()
	lost := numbered(200, 1000)
	key := model.KeyOf(netip.AddrPortFrom(lost, 80), model.TCP)
	if state := r.forwarder.reports[key].State; state != model.Unserved {
		t.Fatalf("after the flush the VIP is %v", state)
	}
	delete(r.services, r.serviceName(1000))
	r.failWrites(dataplanetest.Routes, lost, errWrite)
	r.sync()
	if r.kernel.Table.Settings.Staging || r.forwarder.status.Repairing {
		t.Errorf("the rules are %+v, and the status is %+v", r.kernel.Table.Settings, r.forwarder.status)
	}
}
