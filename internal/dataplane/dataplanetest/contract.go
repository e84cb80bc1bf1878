package dataplanetest

import (
	"errors"
	"maps"
	"net/netip"
	"slices"
	"testing"

	"github.com/fairlead-lb/fairlead/internal/dataplane"
	"github.com/fairlead-lb/fairlead/internal/linux/localroute"
	"github.com/fairlead-lb/fairlead/internal/model"
)

// NoSuchScheduler is a scheduler that the kernel under test cannot load.
const NoSuchScheduler model.Scheduler = "absent"

// SourceAddrs are addresses that the kernel under test must have on a link.
var SourceAddrs = []netip.Addr{
	netip.MustParseAddr("10.0.1.11"), netip.MustParseAddr("10.0.1.12"),
	netip.MustParseAddr("fd00:1::11"), netip.MustParseAddr("fd00:1::12"),
}

// unusableSources are addresses that it must not have.
var unusableSources = model.PerFamily[netip.Addr]{netip.MustParseAddr("10.0.1.99"), netip.MustParseAddr("fd00:1::99")}

// sample is addresses of one family.
type sample struct {
	vip          netip.Addr
	backend      netip.AddrPort
	sources      []netip.Addr
	wide, narrow netip.Prefix
}

var samples = model.PerFamily[sample]{
	{
		netip.MustParseAddr("203.0.113.1"), netip.MustParseAddrPort("10.244.1.2:8080"), SourceAddrs[:2],
		netip.MustParsePrefix("198.51.100.0/24"), netip.MustParsePrefix("198.51.100.0/25"),
	},
	{
		netip.MustParseAddr("2001:db8:f::1"), netip.MustParseAddrPort("[fd00:244:1::2]:8080"), SourceAddrs[2:],
		netip.MustParsePrefix("2001:db8:c::/48"), netip.MustParsePrefix("2001:db8:c::/64"),
	},
}

func (s sample) key(protocol model.Protocol) model.FrontendKey {
	return model.KeyOf(netip.AddrPortFrom(s.vip, 80), protocol)
}

// RunContract tests a kernel that holds nothing of Fairlead's yet.
func RunContract(t *testing.T, k dataplane.Kernel) {
	t.Run("no table", func(t *testing.T) { testNoTable(t, k.Rules) })
	t.Run("long batches", func(t *testing.T) { testLongBatches(t, k.Servers, samples[model.IPv4]) })
	for family, s := range samples {
		t.Run(model.Family(family).String(), func(t *testing.T) {
			t.Run("elements", func(t *testing.T) { testElements(t, k.Rules, s) })
			t.Run("collisions", func(t *testing.T) { testCollisions(t, k.Rules, s) })
			t.Run("many elements", func(t *testing.T) { testManyElements(t, k.Rules, s) })
			t.Run("routes", func(t *testing.T) { testRoutes(t, k.Routes, s) })
			t.Run("route batches", func(t *testing.T) { testRouteBatches(t, k.Routes, s) })
			t.Run("ledger", func(t *testing.T) { testOwnedServers(t, k.Owned, s.key(model.SCTP)) })
			for _, protocol := range model.Protocols {
				key := s.key(protocol)
				t.Run(protocol.String()+" virtual servers", func(t *testing.T) { testServers(t, k.Servers, key) })
				t.Run(protocol.String()+" real servers", func(t *testing.T) { testReals(t, k.Servers, key, s.backend) })
				t.Run(protocol.String()+" batches", func(t *testing.T) {
					testServerBatches(t, k.Servers, key)
					testRealBatches(t, k.Servers, key, s.backend)
				})
			}
		})
	}
}

func expect(t *testing.T, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Fatalf("got the error %v, want %v", err, want)
	}
}

func testRoutes(t *testing.T, k localroute.Kernel, s sample) {
	holds := func(want map[netip.Addr]netip.Addr) {
		t.Helper()
		got, err := k.List()
		expect(t, err, nil)
		local, err := k.Local(s.vip)
		expect(t, err, nil)
		if !maps.Equal(got, want) || local != (len(want) > 0) {
			t.Fatalf("the routes are %v and local is %t, want %v", got, local, want)
		}
	}
	holds(nil)
	for _, source := range s.sources {
		expect(t, k.Put(s.vip, source), nil)
		holds(map[netip.Addr]netip.Addr{s.vip: source})
	}
	for range 2 {
		expect(t, k.Delete(s.vip), nil)
		holds(nil)
	}
}

func testOwnedServers(t *testing.T, ledger dataplane.OwnedServers, key model.FrontendKey) {
	for _, step := range []struct {
		write func(model.FrontendKey) error
		want  []model.FrontendKey
	}{
		{ledger.Erase, nil},
		{ledger.Record, []model.FrontendKey{key}},
		{ledger.Record, []model.FrontendKey{key}},
		{ledger.Erase, nil},
	} {
		expect(t, step.write(key), nil)
		if got, err := ledger.List(); err != nil || !slices.Equal(got, step.want) {
			t.Fatalf("the records are %v, %v; want %v", got, err, step.want)
		}
	}
}
