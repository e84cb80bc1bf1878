package agent_test

import (
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/fairlead-lb/fairlead/internal/linux/ipvs"
	"github.com/fairlead-lb/fairlead/internal/model"
)

var stickyVIP = model.KeyOf(netip.AddrPortFrom(vip, 80), model.TCP)

func stickyWorld(endpoints ...model.Endpoint) *world {
	w := webWorld(endpoints...)
	w.services[web].ExternalPolicy = model.PolicyCluster
	w.services[web].HealthPort = 0
	w.services[web].Affinity = time.Hour
	return w
}

func TestSharedHashLeavesOutThePort(t *testing.T) {
	r := newRig(t, stickyWorld(near, far)).start()
	want := ipvs.VirtualServer{
		Key:       stickyVIP,
		Scheduler: model.MaglevHash,
		Flags:     ipvs.Ours | ipvs.Persistent | ipvs.Fallback,
		Affinity:  time.Hour,
	}
	if got := r.kernel.Servers[stickyVIP].VirtualServer; got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

// The ClusterIP is the control: it lets an idle real server go at once.
func TestSharedHashDeletesRealServersByTheClock(t *testing.T) {
	r := newRig(t, stickyWorld(near, far, farther)).start()
	r.setWeb(near, asStopped(far))
	r.sync()

	r.wait(28 * time.Second)
	r.weights(webTCP, map[netip.AddrPort]int{backend(near): 1})
	r.weights(stickyVIP, map[netip.AddrPort]int{backend(near): 1, backend(far): 0, backend(farther): 0})
	r.wait(2 * time.Minute)
	r.weights(stickyVIP, map[netip.AddrPort]int{backend(near): 1, backend(far): 0})
	r.wait(8 * time.Second)
	r.weights(stickyVIP, map[netip.AddrPort]int{backend(near): 1})
}

func TestUpgradeWithoutMaglevKeepsTheRouteAndSaysSo(t *testing.T) {
	r := newRig(t, stickyWorld(near, far), append(withPeer, "--bgp-graceful-restart")...)
	r.kernel.Unloadable = map[model.Scheduler]bool{model.MaglevHash: true}
	unhashed := *r.services[web]
	unhashed.Scheduler = model.RoundRobin // as an agent that shares no hash writes it
	sticky := r.services[web]
	r.services[web] = &unhashed
	r.start()
	before := r.kernel.Servers[stickyVIP].VirtualServer

	r.services[web] = sticky
	r.told = func(_ netip.Addr, advertised bool) {
		if !advertised {
			t.Error("the route was withdrawn")
		}
	}
	r.start()
	got := r.kernel.Servers[stickyVIP].VirtualServer
	if got != before || !r.firstRoutes[vip] || !r.probes.Serving[model.IPv4] {
		t.Errorf("the kernel has %+v, the first routes were %v, and the probes say %+v", got, r.firstRoutes, r.probes)
	}
	if len(r.events) != 1 || strings.Count(r.events[0].Message, "ip_vs_mh") != 1 {
		t.Errorf("the Events are %v", r.events)
	}
}

func TestTooManyEndpointsAreNotHashed(t *testing.T) {
	var endpoints []model.Endpoint
	for n := range 1001 {
		e := far
		e.Addr = netip.AddrFrom4([4]byte{10, 244, byte(n >> 8), byte(n)})
		endpoints = append(endpoints, e)
	}
	r := newRig(t, stickyWorld(endpoints[1:]...)).start()
	if got := r.kernel.Servers[stickyVIP].Scheduler; got != model.MaglevHash || len(r.events) > 0 {
		t.Errorf("at the limit, the scheduler is %s and the Events are %v", got, r.events)
	}
	r.setWeb(endpoints...)
	r.sync()
	if got := r.kernel.Servers[stickyVIP].Scheduler; got != model.RoundRobin || len(r.events) != 1 {
		t.Errorf("past the limit, the scheduler is %s and the Events are %v", got, r.events)
	}
}
