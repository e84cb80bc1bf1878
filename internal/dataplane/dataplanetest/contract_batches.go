package dataplanetest

import (
	"errors"
	"maps"
	"net/netip"
	"slices"
	"testing"
	"time"

	"github.com/fairlead-lb/fairlead/internal/linux/ipvs"
	"github.com/fairlead-lb/fairlead/internal/linux/localroute"
	"github.com/fairlead-lb/fairlead/internal/model"
)

func expectEach(t *testing.T, results []error, want ...error) {
	t.Helper()
	if !slices.EqualFunc(results, want, errors.Is) {
		t.Fatalf("got the results %v, want %v", results, want)
	}
}

func atPort(key model.FrontendKey, port uint16) model.FrontendKey {
	key = model.KeyOf(netip.AddrPortFrom(key.Addr(), port), key.Protocol)
	return key
}

// testServerBatches reads back by single requests, which holds both ways of writing to the same results.
func testServerBatches(t *testing.T, k ipvs.Kernel, key model.FrontendKey) {
	taken := ipvs.VirtualServer{Key: atPort(key, 1), Scheduler: model.RoundRobin}
	plain := ipvs.VirtualServer{Key: atPort(key, 2), Scheduler: model.RoundRobin, Flags: ipvs.Ours}
	unloadable := ipvs.VirtualServer{Key: atPort(key, 3), Scheduler: NoSuchScheduler}
	sticky := ipvs.VirtualServer{
		Key:       atPort(key, 4),
		Scheduler: model.MaglevHash,
		Flags:     ipvs.Persistent | ipvs.Fallback | ipvs.HashPort | ipvs.Ours,
		Affinity:  time.Hour,
	}
	rival := ipvs.VirtualServer{Key: taken.Key, Scheduler: model.SourceHash, Flags: ipvs.Ours}

	expect(t, k.WriteServer(ipvs.Add, taken), nil)
	expectEach(t, k.AddServers([]ipvs.VirtualServer{rival, plain, unloadable, sticky}),
		ipvs.ErrExists, nil, ipvs.ErrNoScheduler, nil)
	for _, want := range []ipvs.VirtualServer{taken, plain, sticky} {
		got, err := k.ReadServer(want.Key)
		if err != nil || got != want {
			t.Errorf("read %v, %v; want %v", got, err, want)
		}
		expect(t, k.WriteServer(ipvs.Delete, want), nil)
	}
	_, err := k.ReadServer(unloadable.Key)
	expect(t, err, ipvs.ErrNotFound)
	expectEach(t, k.AddServers(nil))
}

func testRealBatches(t *testing.T, k ipvs.Kernel, key model.FrontendKey, backend netip.AddrPort) {
	server := ipvs.VirtualServer{Key: key, Scheduler: model.RoundRobin}
	active := ipvs.RealServer{Addr: backend, Weight: 1}
	drained := ipvs.RealServer{Addr: backend}
	other := ipvs.RealServer{Addr: netip.AddrPortFrom(backend.Addr().Next(), 9), Weight: 1}

	expect(t, k.WriteServer(ipvs.Add, server), nil)
	expectEach(t, k.WriteReals([]ipvs.RealWrite{
		{Op: ipvs.Add, Key: atPort(key, 1), Real: active},
		{Op: ipvs.Add, Key: key, Real: active},
		{Op: ipvs.Add, Key: key, Real: drained},
		{Op: ipvs.Update, Key: key, Real: other},
		{Op: ipvs.Add, Key: key, Real: other},
		{Op: ipvs.Delete, Key: key, Real: other},
		{Op: ipvs.Delete, Key: key, Real: other},
	}), ipvs.ErrNotFound, nil, ipvs.ErrExists, ipvs.ErrNotFound, nil, nil, ipvs.ErrNotFound)
	holdsServer(t, k, server, active)
	expectEach(t, k.WriteReals([]ipvs.RealWrite{{Op: ipvs.Update, Key: key, Real: drained}}), nil)
	holdsServer(t, k, server, drained)
	expect(t, k.WriteServer(ipvs.Delete, server), nil)
}

// testLongBatches takes more than one send, and has a bad entry at each place where that could matter.
func testLongBatches(t *testing.T, k ipvs.Kernel, s sample) {
	const size = 300
	server := ipvs.VirtualServer{Key: s.key(model.TCP), Scheduler: model.RoundRobin}
	for _, isBad := range []func(i int) bool{
		func(i int) bool { return i == 0 },
		func(i int) bool { return i == 127 },
		func(i int) bool { return i == 128 },
		func(i int) bool { return i == size-1 },
		func(i int) bool { return i != size-1 },
	} {
		writes := make([]ipvs.RealWrite, size)
		results := make([]error, size)
		good := map[netip.AddrPort]bool{}
		for i := range size {
			addr := netip.AddrPortFrom(s.backend.Addr(), uint16(1+i))
			if isBad(i) {
				addr = netip.AddrPortFrom(Broadcast, addr.Port())
				results[i] = ipvs.ErrBadAddress
			} else {
				good[addr] = true
			}
			writes[i] = ipvs.RealWrite{Op: ipvs.Add, Key: server.Key, Real: ipvs.RealServer{Addr: addr, Weight: 1}}
		}
		expect(t, k.WriteServer(ipvs.Add, server), nil)
		expectEach(t, k.WriteReals(writes), results...)
		_, reals, err := k.Read(server.Key)
		expect(t, err, nil)
		isStray := func(r ipvs.RealServer) bool { return !good[r.Addr] }
		if len(reals) != len(good) || slices.ContainsFunc(reals, isStray) {
			t.Fatalf("read %d real servers, want the %d good ones", len(reals), len(good))
		}
		expect(t, k.WriteServer(ipvs.Delete, server), nil)
	}
}

func testRouteBatches(t *testing.T, k localroute.Kernel, s sample) {
	replaced := s.vip
	refused := replaced.Next()
	added := refused.Next()
	sourceless := added.Next()
	expect(t, k.Put(replaced, s.sources[0]), nil)
	results := k.PutAll([]localroute.Route{
		{VIP: replaced, Source: s.sources[1]},
		{VIP: refused, Source: unusableSources[model.FamilyOf(refused)]},
		{VIP: added, Source: s.sources[0]},
		{VIP: sourceless},
	})
	if results[1] == nil {
		t.Fatal("the kernel took a route with a source that it does not have")
	}
	expectEach(t, slices.Delete(results, 1, 2), nil, nil, nil)

	want := map[netip.Addr]netip.Addr{replaced: s.sources[1], added: s.sources[0], sourceless: {}}
	got, err := k.List()
	if err != nil || !maps.Equal(got, want) {
		t.Fatalf("the routes are %v, %v; want %v", got, err, want)
	}
	for vip := range want {
		if local, err := k.Local(vip); err != nil || !local {
			t.Errorf("%s is not local: %v", vip, err)
		}
		expect(t, k.Delete(vip), nil)
	}
	if left, err := k.List(); err != nil || len(left) > 0 {
		t.Errorf("%v are left, %v", left, err)
	}
}
