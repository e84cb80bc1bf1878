package bgp

import (
	"context"
	"net"
	"net/netip"
	"slices"
	"sync"
	"testing"
	"time"

	"go.uber.org/zap"
	"golang.org/x/sys/unix"

	"github.com/fairlead-lb/fairlead/e2e/lab/mockrouter"
	"github.com/fairlead-lb/fairlead/internal/expect"
	"github.com/fairlead-lb/fairlead/internal/model"
)

const (
	routerASN = 65000
	patience  = 30 * time.Second

	route4 = "203.0.113.1/32 via 127.0.0.1"
	route6 = "2001:db8:f::1/128 via 2001:db8::11"
)

var (
	vip4 = netip.MustParsePrefix("203.0.113.1/32")
	vip6 = netip.MustParsePrefix("2001:db8:f::1/128")

	endOfRIB4 = mockrouter.EndOfRIB(mockrouter.IPv4)
	endOfRIB6 = mockrouter.EndOfRIB(mockrouter.IPv6)
)

// fullOpen offers all that we can use but IPv6 next hops.
func fullOpen() mockrouter.Open {
	return mockrouter.Open{
		ASN:             routerASN,
		HoldTime:        90,
		Families:        []mockrouter.AFI{mockrouter.IPv4, mockrouter.IPv6},
		GracefulRestart: true,
	}
}

func dualStackPeer(router netip.AddrPort) model.Peer {
	return model.Peer{
		Origin: model.Object{Kind: model.PeerObject, Name: model.NamespacedName{Name: "tor"}},
		Session: model.Session{
			Address:     router,
			ASN:         routerASN,
			LocalASN:    64512,
			RouterID:    netip.MustParseAddr("192.0.2.11"),
			Families:    model.PerFamily[bool]{true, true},
			HoldTime:    90 * time.Second,
			RestartTime: time.Minute,
		},
		Export: model.Export{
			NextHops: model.PerFamily[netip.Addr]{netip.IPv4Unspecified(), netip.MustParseAddr("2001:db8::11")},
		},
	}
}

// rig is a whole Speaker with a VIP of each family, and a mock router on loopback.
type rig struct {
	*testing.T
	speaker  *Speaker
	peer     model.Peer
	listener *net.TCPListener
	leaving  bool
	stop     func() // ends the speaker, and waits
}

func newRig(t *testing.T, loopback string) *rig {
	r := &rig{T: t}
	var err error
	r.listener, err = net.ListenTCP("tcp", &net.TCPAddr{IP: net.ParseIP(loopback)})
	r.must(err)
	t.Cleanup(func() { _ = r.listener.Close() })
	r.peer = dualStackPeer(netip.MustParseAddrPort(r.listener.Addr().String()))
	r.speaker = NewSpeaker(Options{Node: "node1", Log: zap.NewNop(), Leaving: func() bool { return r.leaving }})
	r.speaker.Advertise(vip4, model.Offer{})
	r.speaker.Advertise(vip6, model.Offer{})
	return r
}

func (r *rig) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *rig) start() {
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { _ = r.speaker.Run(ctx) })
	r.stop = func() {
		cancel()
		running.Wait()
	}
	r.Cleanup(r.stop)
	r.speaker.SetPeers([]model.Peer{r.peer})
}

func (r *rig) accept() *mockrouter.Conn {
	r.Helper()
	if r.stop == nil {
		r.start()
	}
	conn, err := mockrouter.Accept(r.listener)
	r.must(err)
	r.Cleanup(func() { _ = conn.Close() })
	return conn
}

// requireTTL has the router's kernel discard the IPv4 packets that come with less.
func (r *rig) requireTTL(conn *mockrouter.Conn, least int) {
	r.Helper()
	socket, err := conn.Conn.(*net.TCPConn).SyscallConn()
	r.must(err)
	r.must(socket.Control(func(fd uintptr) {
		err = unix.SetsockoptInt(int(fd), unix.IPPROTO_IP, unix.IP_MINTTL, least)
	}))
	r.must(err)
}

// establish returns a session that has been sent exactly these changes, and the speaker's OPEN.
func (r *rig) establish(open mockrouter.Open, changes ...string) (*mockrouter.Conn, mockrouter.Message) {
	r.Helper()
	conn := r.accept()
	theirs, err := conn.Establish(open)
	r.must(err)
	r.hears(conn, changes...)
	r.eventually("the session is up", func() bool { return r.status().Up })
	return conn, theirs
}

func (r *rig) establishFully() *mockrouter.Conn {
	r.Helper()
	conn, _ := r.establish(fullOpen(), route4, route6, endOfRIB4, endOfRIB6)
	return conn
}

// hears expects these to be the next changes, in any order.
func (r *rig) hears(conn *mockrouter.Conn, want ...string) {
	r.Helper()
	got, err := conn.Heard(len(want))
	r.must(err)
	expect.Equal(r.T, slices.Sorted(slices.Values(want)), slices.Sorted(slices.Values(got)))
}

// isToldOf expects a NOTIFICATION to be next, and closes the connection as a router would.
func (r *rig) isToldOf(conn *mockrouter.Conn, code string) mockrouter.Message {
	r.Helper()
	m, err := conn.Expect(mockrouter.TypeNotification)
	r.must(err)
	expect.Equal(r.T, code, m.ErrorCode())
	r.must(conn.Close())
	return m
}

func (r *rig) status() model.SessionStatus {
	if all := r.speaker.Status(); len(all) > 0 {
		return all[0]
	}
	return model.SessionStatus{}
}

func (r *rig) eventually(what string, holds func() bool) {
	r.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			r.Fatalf("it is not so that %s: %+v", what, r.status())
		}
	}
}
