package e2e

import (
	"fmt"
	"net"
	"syscall"
	"testing"
	"time"

	"github.com/fairlead-lb/fairlead/e2e/lab"
	"github.com/fairlead-lb/fairlead/e2e/lab/mockrouter"
)

// The mock router takes IPv4 alone. The node's firewall lets nothing through loopback, which BGP must not need.
func TestFaultyRouterCostsOnlyItsSession(tt *testing.T) {
	const port = 1792
	f := beginFabric(tt)
	node := dc.Nodes[0]
	agent := running[node]
	lb := f.balance(newLoadBalancer(local), f.VIP(), f.Pod(node).Ready())
	f.settle()
	f.alter(node.Host, `nft 'table inet closed { chain in { type filter hook input priority 0; iif lo drop; }; }'`,
		"nft delete table inet closed")
	listener, err := dc.Router.Listen(lab.TCP, dc.Router.AddrPort(lab.IPv4, port))
	f.Must(err)
	f.Defer(listener.Close)
	peer := f.peer("mock", on(node)+toBIRD+fmt.Sprint(", gracefulRestart: {}, port: ", port))

	hears := func(router *mockrouter.Conn, want string) {
		f.Helper()
		heard, err := router.Heard(1)
		if err != nil || len(heard) != 1 || heard[0] != want {
			f.Fatalf("the router heard %q, %v; want %q", heard, err, want)
		}
	}
	route := fmt.Sprint(lab.Single(lb.vip.V4), " via ", node.V4)
	establish := func() *mockrouter.Conn {
		f.Helper()
		router, err := mockrouter.Accept(listener.(*net.TCPListener))
		f.Must(err)
		f.Cleanup(func() { _ = router.Close() })
		_, err = router.Establish(mockrouter.Open{
			ASN: lab.RouterASN, HoldTime: 90, Families: []mockrouter.AFI{mockrouter.IPv4}, GracefulRestart: true,
		})
		f.Must(err)
		hears(router, route)
		hears(router, mockrouter.EndOfRIB(mockrouter.IPv4))
		return router
	}

	router := establish()
	f.Must(router.Send(mockrouter.New(6)))
	answer, err := router.Expect(mockrouter.TypeNotification)
	if err != nil || answer.ErrorCode() != "1/3" {
		f.Fatalf("a message of type 6 got %x, %v", answer, err)
	}
	f.Must(router.Close())
	closed := time.Now()
	router = establish()
	f.Log("the session was back after", time.Since(closed))

	before, err := agent.Usage()
	f.Must(err)
	f.Must(router.Send(mockrouter.MalformedUpdates()...))
	f.Must(router.SendRoutes(lab.RouterASN, 1_000_000))
	f.Must(router.Send(mockrouter.Refresh(mockrouter.IPv4)))
	hears(router, route) // so the agent has read all of that
	after, err := agent.Usage()
	f.Must(err)
	added := after.AnonymousBytes - before.AnonymousBytes
	f.Logf("a million routes added %d KiB", added>>10)
	if added >= 5<<20 {
		f.Error("that is not under 5 MiB")
	}

	f.event(peer, "SessionFailed", "has not negotiated IPv6")
	f.shows(fairlead(node, "routes"), "advertised 10.0.1.1", "family-not-negotiated")
}

func TestTTLSecurityWorksWithBFD(tt *testing.T) {
	f := beginFabric(tt)
	secured, plain, deceived := dc.Nodes[0], dc.Nodes[1], dc.Nodes[2]
	f.birdSessions("ttl security on; bfd on;", "ttl security on;", "")
	f.peer("secured", on(secured)+toBIRD+", ttlSecurity: true, bfd: {multiplier: 20}")
	deceivedPeer := f.peer("deceived", on(deceived)+toBIRD+", ttlSecurity: true")

	// BIRD checks TTLs only once it has accepted a connection. So it answers an OPEN that has come before, and no more.
	resume := func() error { return dc.Router.Signal(syscall.SIGCONT) }
	f.Must(dc.Router.Signal(syscall.SIGSTOP))
	f.Defer(resume)
	plainPeer := f.peer("plain", on(plain)+toBIRD)
	f.shows(func() (string, error) {
		return dc.Router.Run("ss", "--tcp", "--info", "state", "established", "dst", plain.V4.String())
	}, "bytes_received")
	f.Must(resume())
	lb := f.balance(newLoadBalancer(cluster), f.VIP(), f.Pod(secured).Ready())

	f.routed(lb.vip, secured)
	f.shows(bird("show bfd sessions"), "10.0.1.11 rack Up")
	// The controls: each side discards what the other sends with a TTL of 1.
	f.event(plainPeer, "SessionFailed", "both ends have TTL security")
	f.event(deceivedPeer, "SessionFailed", "both ends have TTL security")
	for _, node := range []*lab.Node{plain, deceived} {
		f.shows(fairlead(node, "status"), "10.0.1.1 65000 down")
	}
	f.routed(lb.vip, secured)
}
