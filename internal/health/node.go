// Package health answers external load balancers and the kubelet, in the words
// that they know from kube-proxy.
package health

import (
	"encoding/json"
	"net/http"
	"sync"
	"time"
)

// Agent is the health of the agent as a whole. It is safe for concurrent use.
type Agent struct {
	now        func() time.Time
	stuckAfter time.Duration

	mu    sync.Mutex
	state State
	beat  time.Time // zero until the loop starts
}

// State is what the loop knows after a pass.
type State struct {
	Programmed bool // the kernel has the rules, and has had a first pass
	Eligible   bool // load balancers should use the node
	Drained    bool // they should use it for no Service either
	Updated    time.Time
}

// NewAgent returns a Node that is alive and not yet programmed. Every probe
// fails once the loop has shown no sign of life for stuckAfter.
func NewAgent(now func() time.Time, stuckAfter time.Duration) *Agent {
	return &Agent{now: now, stuckAfter: stuckAfter}
}

// Alive reports whether the loop runs.
func (n *Agent) Alive() bool {
	_, alive := n.read()
	return alive
}

// Beat records a sign of life from the loop.
func (n *Agent) Beat() {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.beat = n.now()
}

// Set records the state after a pass.
func (n *Agent) Set(state State) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.state = state
}

// read returns the state, and whether the loop is alive. One that still waits
// for the API server counts as alive, since a restart would not help it.
func (n *Agent) read() (state State, alive bool) {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.state, n.beat.IsZero() || n.now().Sub(n.beat) < n.stuckAfter
}

type nodeReport struct {
	LastUpdated  time.Time `json:"lastUpdated"`
	CurrentTime  time.Time `json:"currentTime"`
	NodeEligible *bool     `json:"nodeEligible,omitempty"`
	Healthy      bool      `json:"healthy"`
}

// Handler serves /healthz for load balancers and /livez and /readyz for the kubelet.
func (n *Agent) Handler() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("/healthz", func(w http.ResponseWriter, _ *http.Request) {
		state, alive := n.read()
		healthy := alive && state.Programmed
		eligible := state.Eligible && !state.Drained
		respond(w, healthy && eligible, nodeReport{state.Updated, n.now(), &eligible, healthy})
	})
	// A drained node must not hold up a rollout of the DaemonSet, so readiness has a path of its own.
	mux.HandleFunc("/readyz", func(w http.ResponseWriter, _ *http.Request) {
		state, alive := n.read()
		respond(w, alive && state.Programmed, nodeReport{state.Updated, n.now(), nil, alive && state.Programmed})
	})
	mux.HandleFunc("/livez", func(w http.ResponseWriter, _ *http.Request) {
		state, alive := n.read()
		respond(w, alive, nodeReport{state.Updated, n.now(), nil, alive})
	})
	return mux
}

func respond[R nodeReport | serviceReport](w http.ResponseWriter, ok bool, report R) {
	body, err := json.MarshalIndent(report, "", "\t")
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	if !ok || err != nil {
		w.WriteHeader(http.StatusServiceUnavailable)
	}
	_, _ = w.Write(body) // a prober that has hung up needs no answer
}
