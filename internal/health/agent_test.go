package health

import (
	"context"
	"encoding/json"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"sync/atomic"
	"testing"
	"time"

	"github.com/fairlead-lb/fairlead/internal/expect"
	"github.com/fairlead-lb/fairlead/internal/httpserve"
	"github.com/fairlead-lb/fairlead/internal/model"
)

// clock moves only when told to. The servers' goroutines read it.
type clock struct{ passed atomic.Int64 }

func (c *clock) now() time.Time {
	return time.Date(2024, 5, 1, 12, 0, 0, 0, time.UTC).Add(time.Duration(c.passed.Load()))
}

func (c *clock) advance(d time.Duration) { c.passed.Add(int64(d)) }

// answer holds the body untyped, since the names in it are what others rely on.
type answer struct {
	status int
	header http.Header
	body   map[string]any
}

func read(t *testing.T, response *http.Response) answer {
	t.Helper()
	got := answer{status: response.StatusCode, header: response.Header}
	if err := json.NewDecoder(response.Body).Decode(&got.body); err != nil {
		t.Fatal(err)
	}
	return got
}

func ask(ctx context.Context, t *testing.T, handler http.Handler, path string) answer {
	t.Helper()
	recorder := httptest.NewRecorder()
	handler.ServeHTTP(recorder, httptest.NewRequestWithContext(ctx, http.MethodGet, path, nil))
	response := recorder.Result()
	defer func() { _ = response.Body.Close() }()
	return read(t, response)
}

var bothFamilies = model.PerFamily[bool]{true, true}

func TestHealthzReadyzAndLivez(t *testing.T) {
	serving := model.AgentHealth{Ready: true, Serving: bothFamilies, Eligible: true}
	with := func(change func(*model.AgentHealth)) *model.AgentHealth {
		health := serving
		change(&health)
		return &health
	}
	for _, c := range []struct {
		name    string
		health  *model.AgentHealth
		silence time.Duration
		want    [3]int
	}{
		{"waiting for the API server is no reason to restart", nil, time.Hour, [3]int{503, 503, 200}},
		{"a node that is not programmed gets no traffic", &model.AgentHealth{Eligible: true}, 0, [3]int{503, 503, 200}},
		{
			"a node that is leaving gets no traffic",
			with(func(h *model.AgentHealth) { h.Eligible = false }), 0, [3]int{503, 200, 200},
		},
		{
			"nor does one under repair",
			with(func(h *model.AgentHealth) { h.Serving = model.PerFamily[bool]{} }), 0, [3]int{503, 200, 200},
		},
		{"a slow loop passes", &serving, time.Minute - 1, [3]int{200, 200, 200}},
		{"a stuck loop fails all", &serving, time.Minute, [3]int{503, 503, 503}},
		{"so does a stuck kernel", with(func(h *model.AgentHealth) { h.Stuck = true }), 0, [3]int{503, 503, 503}},
	} {
		t.Run(c.name, func(t *testing.T) {
			var clock clock
			agent := NewAgent(clock.now, stuckAfter)
			if c.health != nil {
				agent.Set(*c.health)
			}
			clock.advance(c.silence)
			var got [3]int
			for i, path := range []string{"/healthz", "/readyz", "/livez"} {
				got[i] = ask(t.Context(), t, agent.Handler(), path).status
			}
			expect.Equal(t, c.want, got)
		})
	}
}

// arrivingAt returns the context of a request to a local address.
func arrivingAt(t *testing.T, local string) context.Context {
	addr := net.TCPAddrFromAddrPort(netip.MustParseAddrPort(local))
	return context.WithValue(t.Context(), http.LocalAddrContextKey, addr)
}

func TestHealthzAnswersForTheProbesFamily(t *testing.T) {
	agent := NewAgent(time.Now, stuckAfter)
	agent.Set(model.AgentHealth{Ready: true, Serving: model.PerFamily[bool]{model.IPv4: true}, Eligible: true})
	expect.Equal(t, 200, ask(arrivingAt(t, "192.0.2.1:1"), t, agent.Handler(), "/healthz").status)
	expect.Equal(t, 503, ask(arrivingAt(t, "[2001:db8::1]:1"), t, agent.Handler(), "/healthz").status)
}

func TestNodeReportsUseKubeProxysWords(t *testing.T) {
	var clock clock
	agent := NewAgent(clock.now, stuckAfter)
	agent.Set(model.AgentHealth{Ready: true, Serving: bothFamilies, Updated: clock.now()})
	clock.advance(time.Second)
	want := map[string]any{
		"lastUpdated": "2024-05-01T12:00:00Z",
		"currentTime": "2024-05-01T12:00:01Z",
		"healthy":     true,
	}
	expect.Equal(t, want, ask(t.Context(), t, agent.Handler(), "/livez").body)
	want["nodeEligible"] = false
	expect.Equal(t, want, ask(t.Context(), t, agent.Handler(), "/healthz").body)
}

func TestServeAnswersUntilItsContextEnds(t *testing.T) {
	listener, err := httpserve.Listen("127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	done := make(chan error, 1)
	go func() { done <- httpserve.Serve(ctx, listener, NewAgent(time.Now, stuckAfter).Handler()) }()
	expect.Equal(t, 200, probe(t, portOf(listener), "/livez").status)
	cancel()
	expect.Equal(t, nil, <-done)
}

const stuckAfter = time.Minute

func TestExcuseIsForTheKubeletAlone(t *testing.T) {
	var c clock
	agent := NewAgent(c.now, time.Hour)
	agent.Set(model.AgentHealth{Stuck: true, Ready: true, Eligible: true, Serving: model.PerFamily[bool]{true, true}})
	agent.LimitExcuse(c.now().Add(time.Minute))
	expect.Equal(t, []int{503, 503, 503}, statusesOf(agent))
	agent.Excuse(c.now().Add(10 * time.Minute))
	agent.LimitExcuse(c.now().Add(time.Minute))
	expect.Equal(t, []int{200, 200, 503}, statusesOf(agent))
	c.advance(time.Minute)
	expect.Equal(t, []int{503, 503, 503}, statusesOf(agent))
}

func TestExcusedStartEndsAtItsTimeOrOnceTheAgentIsReady(t *testing.T) {
	var c clock
	agent := NewAgent(c.now, time.Hour)
	agent.ExcuseStart(c.now().Add(time.Minute))
	expect.Equal(t, []int{200, 200, 503}, statusesOf(agent))
	expect.Equal(t, false, agent.Ready())
	c.advance(time.Minute)
	expect.Equal(t, []int{200, 503, 503}, statusesOf(agent))

	agent.ExcuseStart(c.now().Add(time.Minute))
	agent.Set(model.AgentHealth{Ready: true})
	agent.Set(model.AgentHealth{})
	expect.Equal(t, []int{200, 503, 503}, statusesOf(agent))
}

// statusesOf returns those of /livez, /readyz and /healthz.
func statusesOf(agent *Agent) (found []int) {
	for _, path := range []string{"/livez", "/readyz", "/healthz"} {
		recorder := httptest.NewRecorder()
		agent.Handler().ServeHTTP(recorder, httptest.NewRequest(http.MethodGet, path, nil))
		found = append(found, recorder.Code)
	}
	return found
}
