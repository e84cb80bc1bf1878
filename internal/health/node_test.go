package health

import (
	"context"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/fairlead-lb/fairlead/internal/httpserve"
)

// clock moves only when told to. The servers' goroutines read it.
type clock struct{ passed atomic.Int64 }

func (c *clock) now() time.Time {
	return time.Date(2024, 5, 1, 12, 0, 0, 0, time.UTC).Add(time.Duration(c.passed.Load()))
}

func (c *clock) advance(d time.Duration) { c.passed.Add(int64(d)) }

func same[T any](t *testing.T, want, got T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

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

func TestHealthzAndLivez(t *testing.T) {
	serving := State{Programmed: true, Eligible: true}
	for _, c := range []struct {
		name           string
		state          State
		started        bool
		silence        time.Duration
		healthz, livez int
	}{
		{"waiting for the API server is no reason to restart", State{}, false, time.Hour, 503, 200},
		{"a node that is not programmed gets no traffic", State{Eligible: true}, true, 0, 503, 200},
		{"a node that is leaving gets no traffic", State{Programmed: true}, true, 0, 503, 200},
		{"a slow loop passes", serving, true, time.Minute - 1, 200, 200},
		{"a stuck loop fails both", serving, true, time.Minute, 503, 503},
	} {
		t.Run(c.name, func(t *testing.T) {
			var clock clock
			node := NewAgent(clock.now, stuckAfter)
			node.Set(c.state)
			if c.started {
				node.Beat()
			}
			clock.advance(c.silence)
			same(t, c.healthz, ask(t.Context(), t, node.Handler(), "/healthz").status)
			same(t, c.livez, ask(t.Context(), t, node.Handler(), "/livez").status)
		})
	}
}

func TestNodeReportsUseKubeProxysWords(t *testing.T) {
	var clock clock
	node := NewAgent(clock.now, stuckAfter)
	node.Set(State{Programmed: true, Updated: clock.now()})
	clock.advance(time.Second)
	want := map[string]any{"lastUpdated": "2024-05-01T12:00:00Z", "currentTime": "2024-05-01T12:00:01Z", "healthy": true}
	same(t, want, ask(t.Context(), t, node.Handler(), "/livez").body)
	want["nodeEligible"] = false
	same(t, want, ask(t.Context(), t, node.Handler(), "/healthz").body)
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
	same(t, 200, probe(t, portOf(listener), "/livez").status)
	cancel()
	same(t, nil, <-done)
}

const stuckAfter = time.Minute
