package dataplanetest

import (
	"net/netip"
	"slices"
	"testing"
	"time"

	"github.com/fairlead-lb/fairlead/internal/linux/ipvs"
	"github.com/fairlead-lb/fairlead/internal/model"
)

func holdsServer(t *testing.T, k ipvs.Kernel, want ipvs.VirtualServer, wantReals ...ipvs.RealServer) {
	t.Helper()
	got, reals, err := k.Read(want.Key)
	expect(t, err, nil)
	alone, err := k.ReadServer(want.Key)
	expect(t, err, nil)
	all, err := k.Servers()
	expect(t, err, nil)
	if got != want || alone != want ||
		!slices.Equal(reals, wantReals) || !slices.Equal(all, []ipvs.VirtualServer{want}) {
		t.Fatalf("read %v with %v and listed %v, want %v with %v", got, reals, all, want, wantReals)
	}
}

func testServers(t *testing.T, k ipvs.Kernel, key model.FrontendKey) {
	plain := ipvs.VirtualServer{Key: key, Scheduler: model.RoundRobin, Flags: ipvs.Ours}
	sticky := ipvs.VirtualServer{
		Key:       key,
		Scheduler: model.MaglevHash,
		Flags:     ipvs.Persistent | ipvs.Fallback | ipvs.HashPort,
		Affinity:  time.Hour,
	}
	unloadable := ipvs.VirtualServer{Key: key, Scheduler: NoSuchScheduler}

	expect(t, ipvs.ProbeScheduler(k, NoSuchScheduler), ipvs.ErrNoScheduler)
	expect(t, ipvs.ProbeScheduler(k, model.SourceHash), nil) // and it leaves nothing behind
	expect(t, k.WriteServer(ipvs.Add, unloadable), ipvs.ErrNoScheduler)
	expect(t, k.WriteServer(ipvs.Update, plain), ipvs.ErrNotFound)
	expect(t, k.WriteServer(ipvs.Add, plain), nil)
	expect(t, k.WriteServer(ipvs.Add, sticky), ipvs.ErrExists)
	expect(t, k.WriteServer(ipvs.Update, unloadable), ipvs.ErrNoScheduler)
	holdsServer(t, k, plain)
	for _, next := range []ipvs.VirtualServer{sticky, plain} {
		expect(t, k.WriteServer(ipvs.Update, next), nil)
		holdsServer(t, k, next)
	}
	expect(t, k.WriteServer(ipvs.Delete, ipvs.VirtualServer{Key: key}), nil)
	expect(t, k.WriteServer(ipvs.Delete, ipvs.VirtualServer{Key: key}), ipvs.ErrNotFound)
	_, _, err := k.Read(key)
	expect(t, err, ipvs.ErrNotFound)
	_, err = k.ReadServer(key)
	expect(t, err, ipvs.ErrNotFound)
}

func testReals(t *testing.T, k ipvs.Kernel, key model.FrontendKey, addr netip.AddrPort) {
	server := ipvs.VirtualServer{Key: key, Scheduler: model.RoundRobin}
	active, drained := ipvs.RealServer{Addr: addr, Weight: 1}, ipvs.RealServer{Addr: addr}

	expect(t, k.WriteReal(ipvs.Add, key, active), ipvs.ErrNotFound)
	expect(t, k.WriteServer(ipvs.Add, server), nil)
	expect(t, k.WriteReal(ipvs.Update, key, active), ipvs.ErrNotFound)
	expect(t, k.WriteReal(ipvs.Delete, key, active), ipvs.ErrNotFound)
	expect(t, k.WriteReal(ipvs.Add, key, active), nil)
	expect(t, k.WriteReal(ipvs.Add, key, drained), ipvs.ErrExists)
	if addr.Addr().Is4() {
		refused := ipvs.RealServer{Addr: netip.AddrPortFrom(Broadcast, addr.Port()), Weight: 1}
		expect(t, k.WriteReal(ipvs.Add, key, refused), ipvs.ErrBadAddress)
	}
	holdsServer(t, k, server, active)
	expect(t, k.WriteReal(ipvs.Update, key, drained), nil)
	expect(t, k.WriteServer(ipvs.Update, server), nil) // and its real servers stay
	holdsServer(t, k, server, drained)
	expect(t, k.WriteReal(ipvs.Delete, key, drained), nil)
	holdsServer(t, k, server)

	// They go with their virtual server.
	expect(t, k.WriteReal(ipvs.Add, key, active), nil)
	expect(t, k.WriteServer(ipvs.Delete, server), nil)
	expect(t, k.WriteServer(ipvs.Add, server), nil)
	holdsServer(t, k, server)
	expect(t, k.WriteServer(ipvs.Delete, server), nil)
}
