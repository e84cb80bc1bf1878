package bgp

import (
	"context"
	"math"
	"net"
	"net/netip"
	"slices"
	"testing"
	"time"

	"go.uber.org/zap"

	"github.com/fairlead-lb/fairlead/internal/model"
)

const manyRoutes = 5000

func nthVIP(n int) netip.Prefix {
	return model.HostPrefix(netip.AddrFrom4([4]byte{198, 18, byte(n >> 8), byte(n)}))
}

// newTestSession returns a session whose goroutine is the test's.
func newTestSession(log *zap.Logger) (*Speaker, *session) {
	speaker := NewSpeaker(Options{Node: "node1", Log: log})
	router := netip.MustParseAddrPort("192.0.2.1:179")
	s := newSession(speaker, router.Addr())
	s.peer = model.Peer{
		Origin: model.Object{Kind: model.PeerObject, Name: model.NamespacedName{Name: "tor"}},
		Session: model.Session{
			Address:  router,
			ASN:      65000,
			LocalASN: 64512,
			RouterID: netip.MustParseAddr("192.0.2.11"),
			Families: model.PerFamily[bool]{model.IPv4: true},
			HoldTime: time.Minute,
		},
		Export: model.Export{NextHops: model.PerFamily[netip.Addr]{model.IPv4: netip.IPv4Unspecified()}},
	}
	speaker.sessions[router.Addr()] = s
	return speaker, s
}

func advertiseMany(speaker *Speaker) {
	for n := range manyRoutes {
		speaker.Advertise(nthVIP(n), model.Offer{})
	}
}

type routeChange struct {
	vip       netip.Prefix
	withdrawn bool
}

// fakeSink records what a router would hear.
type fakeSink struct {
	routes  map[netip.Prefix]bool
	changes []routeChange
	// withdrawnEarly only counts those, so that the changes show the order in which GoBGP gets them.
	withdrawnEarly int
	// onAdvertise, if set, runs as if while GoBGP is busy with that route.
	onAdvertise func(netip.Prefix)
}

func newFakeSink() *fakeSink { return &fakeSink{routes: map[netip.Prefix]bool{}} }

func (f *fakeSink) advertise(_ context.Context, vip netip.Prefix, _ announcement) error {
	f.routes[vip] = true
	f.changes = append(f.changes, routeChange{vip: vip})
	if f.onAdvertise != nil {
		f.onAdvertise(vip)
	}
	return nil
}

func (f *fakeSink) withdraw(_ context.Context, vip netip.Prefix) error {
	if f.routes[vip] {
		delete(f.routes, vip)
		f.changes = append(f.changes, routeChange{vip: vip, withdrawn: true})
	}
	return nil
}

func (f *fakeSink) withdrawEarly(netip.Prefix) { f.withdrawnEarly++ }

// exportAll returns the changes that it took.
func (f *fakeSink) exportAll(t *testing.T, s *session) []routeChange {
	t.Helper()
	f.changes = nil
	if done, err := s.export(t.Context(), s.peer, f, math.MaxInt); !done || err != nil {
		t.Fatalf("export gave %v, %v", done, err)
	}
	return f.changes
}

func TestWithdrawalGoesAheadOfAllThatWaits(t *testing.T) {
	for name, queue := range map[string]func(*Speaker, *session){
		"advertisements": func(speaker *Speaker, _ *session) { advertiseMany(speaker) },
		"a new session's first routes": func(speaker *Speaker, s *session) {
			advertiseMany(speaker)
			s.advertisements = prefixQueue{}
			s.queueFullTable(s.peer)
		},
		"routes that were withdrawn and have come back": func(speaker *Speaker, _ *session) {
			advertiseMany(speaker)
			for n := range manyRoutes {
				speaker.Withdraw(nthVIP(n), model.NoEndpoints)
			}
			advertiseMany(speaker)
		},
	} {
		t.Run(name, func(t *testing.T) {
			speaker, s := newTestSession(zap.NewNop())
			queue(speaker, s)
			sink := newFakeSink()
			sink.onAdvertise = func(vip netip.Prefix) {
				sink.onAdvertise = nil
				speaker.Withdraw(vip, model.NotApplied)
			}
			changes := sink.exportAll(t, s)
			if at := slices.Index(changes, routeChange{vip: changes[0].vip, withdrawn: true}); at != 1 {
				t.Errorf("the withdrawal is change %d, want 1", at)
			}
			if len(sink.routes) != manyRoutes-1 {
				t.Errorf("the router has %d routes, want %d", len(sink.routes), manyRoutes-1)
			}
		})
	}
}

func TestServicesOwnWithdrawalGoesAheadOfTheNodes(t *testing.T) {
	for _, reason := range []model.RouteReason{model.NotApplied, model.Stuck, model.NodeDrained, model.ForwardingOff} {
		speaker, s := newTestSession(zap.NewNop())
		advertiseMany(speaker)
		sink := newFakeSink()
		sink.exportAll(t, s)

		for n := 1; n < manyRoutes; n++ {
			speaker.Withdraw(nthVIP(n), reason)
		}
		speaker.Withdraw(nthVIP(0), model.NoLocalEndpoints)
		changes := sink.exportAll(t, s)
		at := slices.Index(changes, routeChange{vip: nthVIP(0), withdrawn: true})
		if at != 0 || len(sink.routes) > 0 {
			t.Errorf("%s: it is change %d, and %d routes are left", reason.Code(), at, len(sink.routes))
		}
	}
}

func TestWithdrawalThatWaitsAmongTheNodesMovesAheadForItsServicesOwnReason(t *testing.T) {
	speaker, s := newTestSession(zap.NewNop())
	advertiseMany(speaker)
	sink := newFakeSink()
	sink.exportAll(t, s)

	var want []routeChange
	for n := range manyRoutes {
		speaker.Withdraw(nthVIP(n), model.NodeDrained)
		want = append(want, routeChange{vip: nthVIP(n), withdrawn: true})
	}
	const last = manyRoutes - 1
	speaker.Withdraw(nthVIP(last-1), model.NotApplied)
	speaker.Withdraw(nthVIP(last), model.NoLocalEndpoints)
	want = slices.Concat(want[last:], want[:last])
	if got := sink.exportAll(t, s); !slices.Equal(got, want) {
		t.Errorf("there are %d changes, and the first is for %s", len(got), got[0].vip)
	}
}

func TestRouteWithdrawnWhileItWaitsIsNeverSent(t *testing.T) {
	speaker, s := newTestSession(zap.NewNop())
	advertiseMany(speaker)
	s.queueFullTable(s.peer)
	sink := newFakeSink()
	sink.onAdvertise = func(netip.Prefix) { speaker.Withdraw(nthVIP(1), model.NoEndpoints) }
	if slices.Contains(sink.exportAll(t, s), routeChange{vip: nthVIP(1)}) {
		t.Error("it was advertised")
	}
}

func TestNarrowedPrefixesAreWithdrawnFirst(t *testing.T) {
	speaker, s := newTestSession(zap.NewNop())
	advertiseMany(speaker)
	sink := newFakeSink()
	sink.exportAll(t, s)

	const kept = 4096
	s.peer.Prefixes = model.Prefixes{netip.MustParsePrefix("198.18.0.0/20")}
	s.queueFullTable(s.peer)
	changes := sink.exportAll(t, s)
	firstAdvertised := slices.IndexFunc(changes, func(c routeChange) bool { return !c.withdrawn })
	if firstAdvertised != manyRoutes-kept || len(sink.routes) != kept {
		t.Errorf("%d withdrawals came first, and %d routes are left", firstAdvertised, len(sink.routes))
	}
}

// End-of-RIB has a router drop what an earlier agent sent and this one has not.
func TestRouterIsDialledOnlyOnceAllRoutesAreLoaded(t *testing.T) {
	router, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = router.Close() })
	speaker, s := newTestSession(zap.NewNop())
	s.peer.Address = netip.MustParseAddrPort(router.Addr().String())
	advertiseMany(speaker)
	s.advertisements = prefixQueue{} // they were set before the session began
	t.Cleanup(func() { s.stopServer(errGracefulRestart) })

	for s.connector == nil {
		select {
		case <-s.wake:
		default:
			t.Fatal("the session would sleep before it dials")
		}
		if err := s.syncServer(t.Context(), s.peer); err != nil {
			t.Fatal(err)
		}
	}
	if loaded := len(s.server.sent); loaded != manyRoutes {
		t.Errorf("it dials with %d of %d routes", loaded, manyRoutes)
	}
}
