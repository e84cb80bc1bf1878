package bgp

import (
	"net/netip"
	"testing"
	"time"

	"github.com/fairlead-lb/fairlead/internal/expect"
	"github.com/fairlead-lb/fairlead/internal/model"
	"github.com/fairlead-lb/fairlead/internal/timetest"
)

func newIPv4Backlog() *backlog {
	b := &backlog{}
	b.begin(model.PerFamily[bool]{model.IPv4: true})
	return b
}

func timeToAdd(b *backlog, family model.Family, routes int) time.Duration {
	begun := time.Now()
	for range routes {
		b.add(family)
		b.awaitRoom()
	}
	return time.Since(begun)
}

func TestRoutesAreHandedOverAsFastAsTheyLeaveGoBGP(t *testing.T) {
	timetest.Test(t, func(t *testing.T) {
		const updates, gap = 100, time.Millisecond
		b := newIPv4Backlog()
		b.noteUpdate() // as of the first table
		go func() {
			for range updates {
				time.Sleep(gap)
				b.noteUpdate()
			}
		}()
		expect.Equal(t, 0, timeToAdd(b, model.IPv4, maxBacklog-1))
		expect.Equal(t, updates*gap, timeToAdd(b, model.IPv4, updates))
	})
}

func TestRouteThatTakesTwoUpdatesWaitsForBoth(t *testing.T) {
	timetest.Test(t, func(t *testing.T) {
		const gap = time.Millisecond
		b := newIPv4Backlog()
		timeToAdd(b, model.IPv4, maxBacklog-1)
		time.AfterFunc(gap, b.noteUpdate)
		time.AfterFunc(2*gap, b.noteUpdate)
		b.add(model.IPv4)
		expect.Equal(t, 2*gap, timeToAdd(b, model.IPv4, 1))
	})
}

func TestRouterThatReadsNothingIsWaitedForOnce(t *testing.T) {
	timetest.Test(t, func(t *testing.T) {
		b := newIPv4Backlog()
		for range 2 {
			expect.Equal(t, 0, timeToAdd(b, model.IPv4, maxBacklog-1))
			expect.Equal(t, backlogPatience, timeToAdd(b, model.IPv4, manyRoutes))
			b.noteUpdate()
		}
	})
}

func TestEndOfTheSessionEndsTheWait(t *testing.T) {
	timetest.Test(t, func(t *testing.T) {
		b := newIPv4Backlog()
		time.AfterFunc(time.Millisecond, b.end)
		expect.Equal(t, time.Millisecond, timeToAdd(b, model.IPv4, manyRoutes))
	})
}

func TestRoutesThatGoBGPWillNotSendNeverWait(t *testing.T) {
	timetest.Test(t, func(t *testing.T) {
		expect.Equal(t, 0, timeToAdd(&backlog{}, model.IPv4, manyRoutes))
		expect.Equal(t, 0, timeToAdd(newIPv4Backlog(), model.IPv6, manyRoutes))
	})
}

func TestEachChangeOfALiveSessionIsCountedInAndOut(t *testing.T) {
	r := newRig(t, "127.0.0.1")
	conn := r.establishFully()
	var b *backlog
	session := r.speaker.sortedSessions()[0]
	found := make(chan struct{})
	session.work <- func() {
		b = &session.server.backlog
		close(found)
	}
	<-found
	count := func() int {
		b.mu.Lock()
		defer b.mu.Unlock()
		return b.count
	}
	// Routes that never come out stand for a backlog, so that too many UPDATEs would show as well as too few.
	const earlier = 3
	timeToAdd(b, model.IPv4, earlier)

	for vip, route := range map[netip.Prefix]string{vip4: route4, vip6: route6} {
		r.speaker.Withdraw(vip, model.NoEndpoints)
		r.hears(conn, withdrawn(vip))
		expect.Equal(t, earlier, count())
		r.speaker.Advertise(vip, model.Offer{})
		r.hears(conn, route)
		expect.Equal(t, earlier, count())
	}
	r.must(conn.Close())
	r.eventually("the backlog ends with the session", func() bool { return count() == 0 })
}
