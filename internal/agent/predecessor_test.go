package agent_test

import (
	"net/netip"
	"slices"
	"testing"

	"github.com/fairlead-lb/fairlead/internal/agent"
	"github.com/fairlead-lb/fairlead/internal/dataplane/dataplanetest"
	"github.com/fairlead-lb/fairlead/internal/linux/ipvs"
	"github.com/fairlead-lb/fairlead/internal/model"
)

func tcpAt(text string) model.FrontendKey {
	return model.FrontendKey{AddrPort: netip.MustParseAddrPort(text), Protocol: model.TCP}
}

func TestOnlyThePredecessorsVirtualServersAreInherited(t *testing.T) {
	w := webWorld(near)
	w.services[web].ExternalIPs = addrs("10.0.1.11")
	r := newRig(t, w)
	r.before = agent.Predecessor{Present: true, VIPs: map[netip.Addr]bool{vip: true, netip.MustParseAddr("10.96.0.99"): true}}
	const kept, gone, left = "kept", "gone", "left"
	fates := map[model.FrontendKey]string{
		tcpAt("203.0.113.1:80"): kept, tcpAt("10.0.1.11:80"): kept,
		tcpAt("203.0.113.1:81"): gone, tcpAt("10.96.0.99:80"): gone, tcpAt("10.0.1.11:30001"): gone, tcpAt("127.0.0.1:30001"): gone,
		tcpAt("10.0.1.11:443"): left, tcpAt("198.18.0.1:30001"): left,
	}
	for key := range fates {
		r.kernel.Servers[key] = &dataplanetest.Server{
			VirtualServer: ipvs.VirtualServer{Key: key, Scheduler: model.RoundRobin},
			Reals:         map[netip.AddrPort]ipvs.RealServer{backend(near): {Addr: backend(near), Weight: 1, Connections: 5}},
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
		if w.Part == dataplanetest.Rules {
			story = append(story, map[bool]string{true: "yield", false: "take"}[r.kernel.Table.Settings.Staging])
		} else {
			story = append(story, "fill")
		}
		return err
	}
	for _, want := range [][]string{{"yield", "fill", "take", "BGP"}, {"take", "BGP"}} { // a restart must not hand them back
		story = nil
		if r.start(); !slices.Equal(slices.Compact(story), want) {
			t.Errorf("got %v, want %v", story, want)
		}
	}
}
