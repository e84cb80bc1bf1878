package bgp

import (
	"errors"
	"io"
	"net/netip"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/fairlead-lb/fairlead/e2e/lab/mockrouter"
	"github.com/fairlead-lb/fairlead/internal/expect"
	"github.com/fairlead-lb/fairlead/internal/model"
)

func TestBadMessageCostsOneConnection(t *testing.T) {
	for name, c := range map[string]struct {
		message mockrouter.Message
		code    string
		data    []byte
	}{
		"type 6":             {mockrouter.New(6), "1/3", []byte{6}},
		"type 0":             {mockrouter.New(0, 1, 2, 3), "1/3", []byte{0}},
		"no marker":          {mockrouter.Message("HTTP/1.1 400 Bad Request\r\n"), "1/1", []byte{}},
		"under a header":     {mockrouter.WithLength(18, mockrouter.TypeUpdate), "1/2", []byte{0, 18}},
		"over the limit":     {mockrouter.WithLength(4097, mockrouter.TypeUpdate), "1/2", []byte{16, 1}},
		"a long KEEPALIVE":   {mockrouter.New(mockrouter.TypeKeepalive, 0), "1/2", []byte{0, 20}},
		"an empty UPDATE":    {mockrouter.New(mockrouter.TypeUpdate), "1/2", []byte{0, 19}},
		"a short refresh":    {mockrouter.New(mockrouter.TypeRouteRefresh, 0), "1/2", []byte{0, 20}},
		"half an error code": {mockrouter.New(mockrouter.TypeNotification, 6), "1/2", []byte{0, 20}},
		"a second OPEN":      {fullOpen().Message(), "5/3", []byte{1}},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, "127.0.0.1")
			conn := r.establishFully()
			r.must(conn.Send(c.message))
			expect.Equal(t, c.data, r.isToldOf(conn, c.code).Body()[2:])
			r.establishFully()
			expect.Says(t, r.status().LastError, "the router")
		})
	}
}

func TestBadOpenIsRefusedAndExplained(t *testing.T) {
	changed := func(change func(*mockrouter.Open)) mockrouter.Message {
		open := fullOpen()
		change(&open)
		return open.Message()
	}
	patched := func(at int, values ...byte) mockrouter.Message {
		m := fullOpen().Message()
		copy(m.Body()[at:], values)
		return m
	}
	for name, c := range map[string]struct {
		message    mockrouter.Message
		code, text string
	}{
		"type 6":      {mockrouter.New(6), "1/3", "unknown type 6"},
		"an UPDATE":   {mockrouter.Routes(routerASN, 0, 1), "5/1", "type 2 before the session was up"},
		"version":     {patched(0, 3), "2/1", "BGP version 3"},
		"identifier":  {patched(5, 0, 0, 0, 0), "2/3", "identifier 0.0.0.0"},
		"length":      {patched(9, 200), "2/0", "length is not the message's"},
		"parameter":   {patched(10, 1), "2/4", "unknown type 1"},
		"AS number":   {changed(func(o *mockrouter.Open) { o.ASN = 7 }), "2/2", "expected 65000, received 7"},
		"hold time":   {changed(func(o *mockrouter.Open) { o.HoldTime = 2 }), "2/6", "hold time of 2"},
		"capability":  {changed(func(o *mockrouter.Open) { o.More = []byte{1, 1, 0} }), "2/0", "capability 1"},
		"cut short":   {changed(func(o *mockrouter.Open) { o.More = []byte{73, 9} }), "2/0", "capability 73"},
		"unconfirmed": {slices.Concat(fullOpen().Message(), mockrouter.Refresh(1)), "5/2", "type 5 before"},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, "127.0.0.1")
			conn := r.accept()
			_, err := conn.Expect(mockrouter.TypeOpen)
			r.must(errors.Join(err, conn.Send(c.message)))
			r.isToldOf(conn, c.code)
			expect.Says(t, r.status().LastError, c.text)
		})
	}
}

func TestUnusualOpensAreAccepted(t *testing.T) {
	for name, open := range map[string]mockrouter.Open{
		"no capability for a family": {ASN: routerASN, HoldTime: 90, TwoByteASN: true},
		"no hold time":               {ASN: routerASN},
		"a broken hostname":          {ASN: routerASN, HoldTime: 90, More: []byte{73, 1, 200}},
	} {
		t.Run(name, func(t *testing.T) { newRig(t, "127.0.0.1").establish(open, route4) })
	}
	t.Run("parameters with long lengths", func(t *testing.T) {
		r := newRig(t, "127.0.0.1")
		conn := r.accept()
		_, err := conn.Expect(mockrouter.TypeOpen)
		parameters := []byte{255, 255, 0, 9, 2, 0, 6, mockrouter.CapMultiprotocol, 4, 0, 2, 0, 1}
		open := mockrouter.New(mockrouter.TypeOpen, slices.Concat(fullOpen().Message().Body()[:9], parameters)...)
		r.must(errors.Join(err, conn.Send(open, mockrouter.Keepalive())))
		r.hears(conn, route6)
	})
}

func TestPathDependsOnTheRoutersAS(t *testing.T) {
	const asPath, localPreference = 2, 5
	for name, c := range map[string]struct {
		open            mockrouter.Open
		path, localPref []byte
	}{
		"external":  {mockrouter.Open{ASN: 4200000000}, []byte{2, 1, 0, 0, 0xfc, 0}, nil},
		"two bytes": {mockrouter.Open{ASN: routerASN, TwoByteASN: true}, []byte{2, 1, 0xfc, 0}, nil},
		"internal":  {mockrouter.Open{ASN: 64512}, []byte{}, []byte{0, 0, 0, 100}},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, "127.0.0.1")
			r.peer.ASN = c.open.ASN
			conn := r.accept()
			_, err := conn.Establish(c.open)
			r.must(err)
			update, err := conn.Expect(mockrouter.TypeUpdate)
			r.must(err)
			expect.Equal(t, c.path, update.Attributes()[asPath])
			expect.Equal(t, c.localPref, update.Attributes()[localPreference])
		})
	}
}

func TestRoutersNotificationIsReported(t *testing.T) {
	r := newRig(t, "127.0.0.1")
	conn := r.establishFully()
	r.must(conn.Send(mockrouter.New(mockrouter.TypeNotification, append([]byte{6, 2, 5}, "work\n"...)...)))
	conn = r.accept()
	expect.Says(t, r.status().LastError, "administrative shutdown", `"work\n"`)

	r.must(conn.Send(mockrouter.New(mockrouter.TypeNotification, 2, 2)))
	r.eventually("there is a problem", func() bool { return len(r.speaker.Problems()) > 0 })
	expectProblem(t, r.speaker, model.SessionFailed, "expects another AS number than 64512")
}

func TestMalformedUpdatesChangeNothing(t *testing.T) {
	r := newRig(t, "127.0.0.1")
	conn := r.establishFully()
	r.must(conn.Send(append(mockrouter.MalformedUpdates(), mockrouter.Refresh(mockrouter.IPv6))...))
	r.hears(conn, route6)
}

func liveBytes() int64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc + stats.StackInuse)
}

func TestMillionReceivedRoutesAddNoMemory(t *testing.T) {
	r := newRig(t, "127.0.0.1")
	conn := r.establishFully()
	before := liveBytes()
	r.must(conn.SendRoutes(routerASN, 1_000_000))
	r.must(conn.Send(mockrouter.Refresh(mockrouter.IPv4)))
	r.hears(conn, route4) // so all of them have been read
	added := liveBytes() - before
	t.Logf("a million routes added %d KiB", added>>10)
	if added > 1<<20 {
		t.Error("that is over 1 MiB")
	}
}

func TestUpdatesFeedTheHoldTimerAndSilenceEndsIt(t *testing.T) {
	r := newRig(t, "127.0.0.1")
	conn, _ := r.establish(mockrouter.Open{ASN: routerASN, HoldTime: 3}, route4)
	for n := range 20 {
		r.must(conn.Send(mockrouter.Routes(routerASN, n, 1)))
		time.Sleep(200 * time.Millisecond)
	}
	r.speaker.Withdraw(vip4, model.NoEndpoints)
	r.hears(conn, "203.0.113.1/32 withdrawn")
	r.isToldOf(conn, "4/0")
}

func TestFloodOfRefreshesQueuesNoTables(t *testing.T) {
	r := newRig(t, "127.0.0.1")
	conn := r.establishFully()
	r.must(conn.Send(slices.Repeat(mockrouter.Refresh(mockrouter.IPv4), 10_000)))
	r.must(conn.Send(mockrouter.Refresh(mockrouter.IPv6)))
	started := time.Now()
	var tables int
	for heard := []string(nil); !slices.Contains(heard, route6); tables++ {
		var err error
		heard, err = conn.Heard(1)
		r.must(err)
	}
	if allowed := 3 + int(time.Since(started)/minRefreshGap); tables > allowed {
		t.Errorf("%d tables were sent, want %d at most", tables, allowed)
	}
}

func TestRestartSendsNothingInAFamilyThatWasNotNegotiated(t *testing.T) {
	r := newRig(t, "127.0.0.1")
	r.speaker.SetPredecessor(model.EarlierAgent)
	open := fullOpen()
	open.Families = []mockrouter.AFI{mockrouter.IPv4}
	conn, _ := r.establish(open, route4, endOfRIB4)
	if status := r.status(); !status.Carries(vip4, model.Offer{}) || status.Carries(vip6, model.Offer{}) {
		t.Errorf("the status is %+v", status)
	}
	expectProblem(t, r.speaker, model.SessionFailed, "has not negotiated IPv6")

	r.must(conn.Send(mockrouter.Refresh(mockrouter.IPv6)))
	r.speaker.Withdraw(vip6, model.NoEndpoints)
	r.speaker.Withdraw(vip4, model.NoEndpoints)
	r.hears(conn, "203.0.113.1/32 withdrawn")
	expectNoProblem(t, r.speaker)
}

func TestFamilyThatAnotherRouterMayTakeIsNoProblem(t *testing.T) {
	r := newRig(t, "127.0.0.1")
	r.establish(mockrouter.Open{ASN: routerASN}, route4)
	other := dualStackPeer(netip.MustParseAddrPort("127.0.0.2:179"))
	other.Withheld = "it is not to be dialled"
	r.speaker.SetPeers([]model.Peer{r.peer, other})
	r.eventually("only the other has a problem", func() bool {
		problems := r.speaker.Problems()
		return len(problems) == 1 && strings.Contains(problems[0].Message, other.Withheld)
	})
}

func TestIPv4RoutesHaveIPv6NextHopsOnlyIfNegotiated(t *testing.T) {
	r := newRig(t, "::1")
	conn, _ := r.establish(fullOpen(), route6, endOfRIB4, endOfRIB6)
	if r.status().Carries(vip4, model.Offer{}) {
		t.Error("the IPv4 VIP counts as sent")
	}
	expectProblem(t, r.speaker, model.SessionFailed, "RFC 8950")
	r.must(conn.Close())

	open := fullOpen()
	open.ExtendedNextHop = true
	r.establish(open, "203.0.113.1/32 via ::1", route6, endOfRIB4, endOfRIB6)
	expectNoProblem(t, r.speaker)
}

func TestRestartFlagsSayWhatTheKernelKept(t *testing.T) {
	const restarted, forwarding = 0x80, 0x80
	capability := func(restartFlag, forwardingFlag byte) []byte {
		return []byte{restartFlag, 60, 0, 1, 1, forwardingFlag, 0, 2, 1, forwardingFlag}
	}
	for afterRestart, first := range map[bool][]byte{false: capability(0, 0), true: capability(restarted, forwarding)} {
		r := newRig(t, "127.0.0.1")
		if afterRestart {
			r.speaker.SetPredecessor(model.EarlierAgent)
		}
		for _, want := range [][]byte{first, capability(0, forwarding)} {
			conn, open := r.establish(fullOpen(), route4, route6, endOfRIB4, endOfRIB6)
			expect.Equal(t, want, open.Capability(mockrouter.CapGracefulRestart))
			r.must(conn.Close())
		}
		r.must(r.listener.Close())
		r.stop()
	}
}

func TestWithoutGracefulRestartNoneIsOffered(t *testing.T) {
	r := newRig(t, "127.0.0.1")
	r.peer.RestartTime = 0
	conn, open := r.establish(fullOpen(), route4, route6)
	expect.Equal(t, nil, open.Capability(mockrouter.CapGracefulRestart))
	go r.stop()
	expect.Says(t, string(r.isToldOf(conn, "6/4")), "the agent is restarting")
}

func TestEachEndHasItsOwnCease(t *testing.T) {
	for code, end := range map[string]func(*rig){
		"6/3": func(r *rig) { r.speaker.SetPeers(nil) },
		"6/6": func(r *rig) {
			r.peer.RestartTime = 0
			r.speaker.SetPeers([]model.Peer{r.peer})
		},
		"6/10": func(r *rig) { signal(r.speaker.sortedSessions()[0].bfd.failed) },
	} {
		t.Run(code, func(t *testing.T) {
			r := newRig(t, "127.0.0.1")
			conn := r.establishFully()
			end(r)
			r.isToldOf(conn, code)
			r.must(r.listener.Close())
		})
	}
}

func TestLeavingWithdrawsFirst(t *testing.T) {
	r := newRig(t, "127.0.0.1")
	r.leaving = true
	conn := r.establishFully()
	go r.stop()
	r.hears(conn, "203.0.113.1/32 withdrawn", "2001:db8:f::1/128 withdrawn")
	expect.Says(t, string(r.isToldOf(conn, "6/2")), leavingCommunication)
}

func TestGracefulRestartSendsTheLastChangeAndNoNotification(t *testing.T) {
	r := newRig(t, "127.0.0.1")
	conn := r.establishFully()
	r.speaker.Withdraw(vip4, model.NoEndpoints)
	go r.stop()
	r.hears(conn, "203.0.113.1/32 withdrawn")
	if m, err := conn.Expect(mockrouter.TypeNotification); !errors.Is(err, io.EOF) {
		t.Errorf("got %x, %v; want the end of the connection", m, err)
	}
}

func TestRedialIsWithinASecondAndThenBacksOff(t *testing.T) {
	var delays backoff
	expectDelay := func(uptime, want time.Duration) {
		t.Helper()
		if got := delays.next(uptime); got > want || got < want*3/4 {
			t.Fatalf("after %s up it waits %s, want nearly %s", uptime, got, want)
		}
	}
	const quick = 500 * time.Millisecond
	for _, want := range []time.Duration{quick, time.Second, 2 * time.Second, 4 * time.Second, 4 * time.Second} {
		expectDelay(0, want)
	}
	for range maxQuickFlaps {
		expectDelay(time.Second, quick)
	}
	expectDelay(time.Second, time.Second)
	expectDelay(time.Second, 2*time.Second)
	expectDelay(time.Hour, quick)
}
