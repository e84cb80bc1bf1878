package bgp

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"go.uber.org/zap"

	"github.com/fairlead-lb/fairlead/e2e/lab/mockrouter"
	"github.com/fairlead-lb/fairlead/internal/expect"
	"github.com/fairlead-lb/fairlead/internal/model"
)

// lastVIP is advertised behind all else, so a router that hears of it has heard the rest.
var lastVIP = netip.MustParsePrefix("203.0.113.255/32")

const lastRoute = "203.0.113.255/32 via 127.0.0.1"

func nthVIP6(n int) netip.Prefix {
	return netip.MustParsePrefix(fmt.Sprintf("2001:db8:e::%x/128", n))
}

func withdrawn(prefix netip.Prefix) string { return prefix.String() + " withdrawn" }

func (r *rig) hearsNothingMore(conn *mockrouter.Conn) {
	r.Helper()
	r.speaker.Advertise(lastVIP, model.Offer{})
	r.hears(conn, lastRoute)
}

func TestNodesWithdrawalsArePackedAndSentOnce(t *testing.T) {
	const maxUpdates = 100
	for _, nth := range []func(int) netip.Prefix{nthVIP, nthVIP6} {
		r := newRig(t, "127.0.0.1")
		conn := r.establishFully()
		var vips []netip.Prefix
		for n := range maxUpdates * earlyWithdrawalsPerRoute {
			vips = append(vips, nth(n))
			r.speaker.Advertise(nth(n), model.Offer{})
		}
		_, err := conn.Heard(len(vips))
		r.must(err)

		var want, heard []string
		r.speaker.inEachSession(func(*session) { // so that the session finds them all at once
			for _, vip := range vips {
				r.speaker.Withdraw(vip, model.NotApplied)
				want = append(want, withdrawn(vip))
			}
		})
		for updates := 0; updates < maxUpdates && len(heard) < len(want); updates++ {
			changes, err := conn.Heard(1)
			r.must(err)
			heard = append(heard, changes...)
		}
		expect.Equal(t, want, heard)
		r.hearsNothingMore(conn)
	}
}

func TestServicesOwnWithdrawalIsBehindFewEarlyOnes(t *testing.T) {
	speaker, s := newTestSession(zap.NewNop())
	advertiseMany(speaker)
	sink := newFakeSink()
	sink.exportAll(t, s)

	for n := 1; n < manyRoutes; n++ {
		speaker.Withdraw(nthVIP(n), model.NotApplied)
	}
	speaker.Withdraw(nthVIP(0), model.NoLocalEndpoints)
	if _, err := s.export(t.Context(), s.peer, sink, 1); err != nil {
		t.Fatal(err)
	}
	expect.Equal(t, false, sink.routes[nthVIP(0)])
	expect.Equal(t, earlyWithdrawalsPerRoute, sink.withdrawnEarly)
}

func TestRouteThatReturnsBeforeGoBGPHearsOfItsWithdrawalIsSentAgain(t *testing.T) {
	r := newRig(t, "127.0.0.1")
	conn := r.establishFully()
	for vip, route := range map[netip.Prefix]string{vip4: route4, vip6: route6} {
		r.speaker.inEachSession(func(s *session) {
			r.speaker.Withdraw(vip, model.NotApplied)
			s.exportEarlyWithdrawals(s.server)
			r.speaker.Advertise(vip, model.Offer{})
		})
		r.hears(conn, withdrawn(vip))
		r.hears(conn, route)
	}
	r.hearsNothingMore(conn)
}

func TestRouteThatReturnsBeforeTheSessionLooksDoesNotFlap(t *testing.T) {
	r := newRig(t, "127.0.0.1")
	conn := r.establishFully()
	r.speaker.inEachSession(func(*session) {
		r.speaker.Withdraw(vip4, model.NotApplied)
		r.speaker.Advertise(vip4, model.Offer{})
	})
	r.hearsNothingMore(conn)
}

func TestNoWithdrawalIsSentInAFamilyThatTheRouterDeclined(t *testing.T) {
	r := newRig(t, "127.0.0.1")
	open := fullOpen()
	open.Families = []mockrouter.AFI{mockrouter.IPv4}
	conn, _ := r.establish(open, route4, endOfRIB4)
	r.speaker.Withdraw(vip6, model.NotApplied)
	r.hearsNothingMore(conn)
}

func TestRouteThatARefreshBringsBackIsWithdrawnAgain(t *testing.T) {
	r := newRig(t, "127.0.0.1")
	conn := r.establishFully()
	r.speaker.inEachSession(func(s *session) { s.server.withdrawEarly(vip4) })
	r.must(conn.Send(mockrouter.Refresh(mockrouter.IPv4)))
	r.hears(conn, withdrawn(vip4))
	r.hears(conn, route4)

	r.speaker.Withdraw(vip4, model.NotApplied)
	r.hears(conn, withdrawn(vip4))
	r.hearsNothingMore(conn)
}

func TestWithdrawalIsRepeatedBehindAnAdvertisementThatItOvertook(t *testing.T) {
	advertisement := message(mockrouter.Routes(routerASN, 0, 1))
	vip := advertisedBy(advertisement)[0]
	withdrawal := packWithdrawals(model.IPv4, []netip.Prefix{vip})[0]
	for _, overtook := range []bool{false, true} {
		var early earlyWithdrawals
		early.add(vip)
		expect.Equal(t, []message{withdrawal}, early.take(model.PerFamily[bool]{true, true}))
		if overtook {
			expect.Equal(t, false, early.reconcile(advertisement))
		}
		expect.Equal(t, !overtook, early.reconcile(withdrawal))
	}
}

func TestRouterEndsWithTheWantedRoutesAfterAnyChanges(t *testing.T) {
	const rounds, changes, vipsPerFamily = 20, 300, 20
	reasons := []model.RouteReason{model.NotApplied, model.NoEndpoints}
	random := rand.New(rand.NewPCG(1, 2))
	r := newRig(t, "127.0.0.1")
	conn := r.establishFully()
	wanted, atRouter := map[string]bool{}, map[string]bool{}
	for range rounds {
		for range changes {
			n := random.IntN(vipsPerFamily)
			vip := []netip.Prefix{nthVIP(n), nthVIP6(n)}[random.IntN(2)]
			if random.IntN(2) == 0 {
				r.speaker.Advertise(vip, model.Offer{})
				wanted[vip.String()] = true
			} else {
				r.speaker.Withdraw(vip, reasons[random.IntN(len(reasons))])
				delete(wanted, vip.String())
			}
			if random.IntN(10) == 0 {
				time.Sleep(time.Microsecond) // lets the session get part of the way
			}
		}
		r.followUntilLastRoute(conn, atRouter)
		expect.Equal(t, slices.Sorted(maps.Keys(wanted)), slices.Sorted(maps.Keys(atRouter)))
		r.speaker.Withdraw(lastVIP, model.NoEndpoints)
		r.hears(conn, withdrawn(lastVIP))
	}
}

// followUntilLastRoute advertises lastVIP, and applies all that comes before it to a router's table.
func (r *rig) followUntilLastRoute(conn *mockrouter.Conn, table map[string]bool) {
	r.Helper()
	r.speaker.Advertise(lastVIP, model.Offer{})
	for {
		heard, err := conn.Heard(1)
		r.must(err)
		for _, change := range heard {
			prefix, what, _ := strings.Cut(change, " ")
			switch {
			case change == lastRoute:
				return
			case what == "withdrawn":
				delete(table, prefix)
			default:
				table[prefix] = true
			}
		}
	}
}
