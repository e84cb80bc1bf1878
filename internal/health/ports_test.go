package health

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"strconv"
	"syscall"
	"testing"
	"time"

	"github.com/fairlead-lb/fairlead/internal/httpserve"
	"github.com/fairlead-lb/fairlead/internal/model"
	"github.com/fairlead-lb/fairlead/internal/plan"
)

// The limit only ends a test that would hang.
var prober = &http.Client{Transport: &http.Transport{DisableKeepAlives: true}, Timeout: time.Minute}

func loopback(port uint16) string { return fmt.Sprintf("127.0.0.1:%d", port) }

func portOf(listener net.Listener) uint16 {
	return netip.MustParseAddrPort(listener.Addr().String()).Port()
}

func probe(t *testing.T, port uint16, path string) answer {
	t.Helper()
	response, err := prober.Get("http://" + loopback(port) + path)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = response.Body.Close() }()
	return read(t, response)
}

func ready(ipv4, ipv6 int) *plan.HealthCheck {
	return &plan.HealthCheck{
		Service:    &model.Service{Name: model.NamespacedName{Namespace: "shop", Name: "web"}},
		LocalReady: model.PerFamily[int]{ipv4, ipv6},
		Applied:    model.PerFamily[bool]{true, true},
	}
}

// rig is the Ports of a healthy node, and a port that was free.
type rig struct {
	*Ports
	clock  clock
	number uint16
}

func newRig(t *testing.T) *rig {
	t.Helper()
	r := &rig{}
	r.Ports = NewPorts(NewAgent(r.clock.now, stuckAfter))
	t.Cleanup(r.Close)
	r.node.Set(State{Programmed: true, Eligible: true})
	r.node.Beat()
	_ = r.occupy(t).Close()
	return r
}

// occupy binds the rig's port as another program would. The first call picks it.
func (r *rig) occupy(t *testing.T) net.Listener {
	t.Helper()
	listener, err := httpserve.Listen(fmt.Sprintf(":%d", r.number))
	if err != nil {
		t.Fatalf("the port is not free: %v", err)
	}
	t.Cleanup(func() { _ = listener.Close() })
	r.number = portOf(listener)
	return listener
}

func (r *rig) set(t *testing.T, check *plan.HealthCheck) {
	t.Helper()
	if err := r.Set(r.number, check); err != nil {
		t.Fatal(err)
	}
}

func TestPortAnswersInKubeProxysWords(t *testing.T) {
	r := newRig(t)
	unapplied := ready(1, 0)
	unapplied.Applied[model.IPv4] = false
	for _, c := range []struct {
		name              string
		check             *plan.HealthCheck
		state             State
		status, endpoints int
		healthy           bool
	}{
		{"local endpoints pass", ready(2, 5), State{Programmed: true, Eligible: true}, 200, 2, true},
		{"a node that is leaving still serves its own", ready(1, 0), State{Programmed: true}, 200, 1, true},
		{"no local endpoint fails", ready(0, 5), State{Programmed: true}, 503, 0, true},
		{"a frontend that the kernel lacks fails", unapplied, State{Programmed: true}, 503, 1, false},
		{"a node that is not programmed fails", ready(1, 0), State{}, 503, 1, false},
	} {
		t.Run(c.name, func(t *testing.T) {
			r.node.Set(c.state)
			r.set(t, c.check)
			got := probe(t, r.number, "/any/path")
			same(t, c.status, got.status)
			same(t, map[string]any{
				"service":             map[string]any{"namespace": "shop", "name": "web"},
				"localEndpoints":      float64(c.endpoints),
				"serviceProxyHealthy": c.healthy,
			}, got.body)
			same(t, "application/json", got.header.Get("Content-Type"))
			same(t, "nosniff", got.header.Get("X-Content-Type-Options"))
			same(t, strconv.Itoa(c.endpoints), got.header.Get("X-Load-Balancing-Endpoint-Weight"))
		})
	}
}

// The handler is called directly, since not every machine has an IPv6 loopback.
func TestPortAnswersForTheProbesFamily(t *testing.T) {
	r := newRig(t)
	check := ready(1, 2)
	check.Applied[model.IPv4] = false
	r.set(t, check)
	for local, want := range map[string]string{"[2001:db8::1]:1": "200 2", "192.0.2.1:1": "503 1", "[::ffff:192.0.2.1]:1": "503 1"} {
		ctx := context.WithValue(t.Context(), http.LocalAddrContextKey, net.TCPAddrFromAddrPort(netip.MustParseAddrPort(local)))
		got := ask(ctx, t, r.open[r.number], "/")
		same(t, want, fmt.Sprint(got.status, got.body["localEndpoints"]))
	}
}

func TestPortFailsWhileTheLoopIsStuck(t *testing.T) {
	r := newRig(t)
	r.set(t, ready(1, 1))
	r.clock.advance(stuckAfter)
	same(t, 503, probe(t, r.number, "/").status)
	r.node.Beat()
	same(t, 200, probe(t, r.number, "/").status)
}

func TestClosedPortIsFreeAtOnceAndReopens(t *testing.T) {
	r := newRig(t)
	for _, shut := range []func(){func() { r.set(t, nil) }, r.Close} {
		r.set(t, ready(1, 1))
		shut() // perhaps before its server has started
		shut()
		_ = r.occupy(t).Close()
		r.set(t, ready(1, 1))
		same(t, 200, probe(t, r.number, "/").status)
	}
}

func TestFailedBindCanBeRetried(t *testing.T) {
	r := newRig(t)
	other := r.occupy(t)
	if err := r.Set(r.number, ready(1, 1)); !errors.Is(err, syscall.EADDRINUSE) {
		t.Fatalf("got %v, want EADDRINUSE", err)
	}
	_ = other.Close()
	r.set(t, ready(1, 1))
	same(t, 200, probe(t, r.number, "/").status)
}

func TestLimitedPortAnswersOnlyOnItsAddresses(t *testing.T) {
	r := newRig(t)
	limitTo := func(addr string) {
		check := ready(1, 1)
		check.Limited, check.Addrs = true, []netip.Addr{netip.MustParseAddr(addr)}
		r.set(t, check)
	}
	limitTo("192.0.2.1")
	// Nothing is sent, so that only the server's choice can cause a reset.
	conn, err := net.Dial("tcp", loopback(r.number))
	if err == nil {
		defer func() { _ = conn.Close() }()
		_, err = conn.Read(make([]byte, 1))
	}
	if !errors.Is(err, syscall.ECONNRESET) {
		t.Errorf("got %v, want a reset", err)
	}
	limitTo("127.0.0.1")
	same(t, 200, probe(t, r.number, "/").status)
}
