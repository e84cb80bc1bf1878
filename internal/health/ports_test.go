package health

import (
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"strconv"
	"syscall"
	"testing"
	"time"

	"github.com/fairlead-lb/fairlead/internal/expect"
	"github.com/fairlead-lb/fairlead/internal/httpserve"
	"github.com/fairlead-lb/fairlead/internal/model"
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

func ready(ipv4, ipv6 int) *model.HealthAnswer {
	return &model.HealthAnswer{
		Service: model.NamespacedName{Namespace: "shop", Name: "web"},
		Families: model.PerFamily[model.FamilyHealth]{
			{LocalEndpoints: ipv4, Reason: model.LocalEndpoints},
			{LocalEndpoints: ipv6, Reason: model.LocalEndpoints},
		},
	}
}

func failing(ipv4 int, reason model.RouteReason) *model.HealthAnswer {
	answer := ready(ipv4, 2)
	answer.Families[model.IPv4].Reason = reason
	return answer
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
	r.Ports = NewPorts(NewAgent(r.clock.now, stuckAfter), &httpserve.Listeners{})
	t.Cleanup(r.closeAll)
	r.agent.Set(model.AgentHealth{})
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

// set also does what Run would.
func (r *rig) set(t *testing.T, answer *model.HealthAnswer) {
	t.Helper()
	r.Set(r.number, answer)
	r.reconcile()
	if err := r.Unbound()[r.number]; err != nil {
		t.Fatal(err)
	}
}

func TestPortAnswersInKubeProxysWords(t *testing.T) {
	r := newRig(t)
	for _, c := range []struct {
		name              string
		answer            *model.HealthAnswer
		status, endpoints int
		healthy           bool
	}{
		{"local endpoints pass", ready(2, 5), 200, 2, true},
		{"no local endpoint fails", failing(0, model.NoLocalEndpoints), 503, 0, true},
		{"a frontend that the kernel lacks fails", failing(1, model.NotApplied), 503, 1, false},
	} {
		t.Run(c.name, func(t *testing.T) {
			r.set(t, c.answer)
			got := probe(t, r.number, "/any/path")
			expect.Equal(t, c.status, got.status)
			expect.Equal(t, map[string]any{
				"service":             map[string]any{"namespace": "shop", "name": "web"},
				"localEndpoints":      float64(c.endpoints),
				"serviceProxyHealthy": c.healthy,
			}, got.body)
			expect.Equal(t, "application/json", got.header.Get("Content-Type"))
			expect.Equal(t, "nosniff", got.header.Get("X-Content-Type-Options"))
			expect.Equal(t, strconv.Itoa(c.endpoints), got.header.Get("X-Load-Balancing-Endpoint-Weight"))
		})
	}
}

// The handler is called directly, since not every machine has an IPv6 loopback.
func TestPortAnswersForTheProbesFamily(t *testing.T) {
	r := newRig(t)
	r.set(t, failing(1, model.NotApplied))
	for local, want := range map[string]string{
		"[2001:db8::1]:1":      "200 2",
		"192.0.2.1:1":          "503 1",
		"[::ffff:192.0.2.1]:1": "503 1",
	} {
		got := ask(arrivingAt(t, local), t, r.open[r.number], "/")
		expect.Equal(t, want, fmt.Sprint(got.status, got.body["localEndpoints"]))
	}
}

func TestPortFailsWhileTheLoopIsStuck(t *testing.T) {
	r := newRig(t)
	r.set(t, ready(1, 1))
	r.clock.advance(stuckAfter)
	expect.Equal(t, 503, probe(t, r.number, "/").status)
	r.agent.Set(model.AgentHealth{})
	expect.Equal(t, 200, probe(t, r.number, "/").status)
}

func TestPortStopsPassingBeforeItIsClosed(t *testing.T) {
	r := newRig(t)
	r.set(t, ready(1, 1))
	r.Set(r.number, nil)
	expect.Equal(t, 503, ask(arrivingAt(t, "192.0.2.1:1"), t, r.open[r.number], "/").status)
}

func TestClosedPortIsFreeAtOnceAndReopens(t *testing.T) {
	r := newRig(t)
	r.set(t, ready(1, 1))
	r.set(t, nil) // perhaps before its server has started
	r.set(t, nil)
	_ = r.occupy(t).Close()
	r.set(t, ready(1, 1))
	expect.Equal(t, 200, probe(t, r.number, "/").status)
	r.closeAll()
	_ = r.occupy(t).Close()
}

func TestFailedBindIsRetried(t *testing.T) {
	r := newRig(t)
	other := r.occupy(t)
	r.Set(r.number, ready(1, 1))
	r.reconcile()
	if err := r.Unbound()[r.number]; !errors.Is(err, syscall.EADDRINUSE) {
		t.Fatalf("got %v, want EADDRINUSE", err)
	}
	_ = other.Close()
	r.reconcile()
	expect.Equal(t, 0, len(r.Unbound()))
	expect.Equal(t, 200, probe(t, r.number, "/").status)
}

func TestLimitedPortAnswersOnlyOnItsAddresses(t *testing.T) {
	r := newRig(t)
	limitTo := func(addr string) {
		check := ready(1, 1)
		check.Limited = true
		check.Addrs = []netip.Addr{netip.MustParseAddr(addr)}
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
	expect.Equal(t, 200, probe(t, r.number, "/").status)
}
