// Package health answers external load balancers and the kubelet, in the words
// that they know from kube-proxy. It serves the answers that it is handed, and decides none.
package health

import (
	"encoding/json"
	"net"
	"net/http"
	"net/netip"
	"sync"
	"time"

	"github.com/fairlead-lb/fairlead/internal/model"
)

// Agent serves the health of the agent as a whole. It is safe for concurrent use.
type Agent struct {
	now      func() time.Time
	validFor time.Duration

	mu     sync.Mutex
	health model.AgentHealth
	set    time.Time // zero until the loop starts
	// excusedUntil is how long being stuck fails none of the kubelet's probes.
	excusedUntil time.Time
	// startExcusedUntil is how long /readyz passes before the agent is first ready.
	startExcusedUntil time.Time
}

// NewAgent returns an Agent that is alive and not ready.
// Every probe fails once it has been handed no answer for validFor, as the loop must then be stuck.
func NewAgent(now func() time.Time, validFor time.Duration) *Agent {
	return &Agent{now: now, validFor: validFor}
}

// Set records the answer. It is also a sign of life from the loop.
func (a *Agent) Set(health model.AgentHealth) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.health = health
	a.set = a.now()
	if health.Ready {
		a.startExcusedUntil = time.Time{}
	}
}

// Ready reports whether the loop last said that it is ready.
func (a *Agent) Ready() bool {
	health, _ := a.read()
	return health.Ready
}

// Excuse keeps changes that wait from failing the kubelet's probes until then, since another agent has the kernel.
// A DaemonSet's controller would delete this Pod, whether or not the other can serve. /healthz tells the truth.
func (a *Agent) Excuse(until time.Time) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.excusedUntil = until
}

// LimitExcuse ends any excuse by then.
func (a *Agent) LimitExcuse(until time.Time) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.excusedUntil.After(until) {
		a.excusedUntil = until
	}
}

// ExcuseStart is for an agent that was ready, and starts again since the one that it gave the node to has gone.
func (a *Agent) ExcuseStart(until time.Time) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.startExcusedUntil = until
}

func (a *Agent) isStartExcused() bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.now().Before(a.startExcusedUntil)
}

func (a *Agent) isExcused() bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.now().Before(a.excusedUntil)
}

// read returns the answer, and whether it has expired. That of a loop which
// still waits for the API server never does, since a restart would not help it.
func (a *Agent) read() (health model.AgentHealth, expired bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.health, !a.set.IsZero() && a.now().Sub(a.set) >= a.validFor
}

type agentReport struct {
	LastUpdated  time.Time `json:"lastUpdated"`
	CurrentTime  time.Time `json:"currentTime"`
	NodeEligible *bool     `json:"nodeEligible,omitempty"`
	Healthy      bool      `json:"healthy"`
}

// report returns the answer, with a report that says whether the agent is alive.
func (a *Agent) report() (model.AgentHealth, agentReport) {
	health, expired := a.read()
	alive := !expired && (!health.Stuck || a.isExcused())
	return health, agentReport{LastUpdated: health.Updated, CurrentTime: a.now(), Healthy: alive}
}

// Handler serves /healthz for load balancers, and /livez and /readyz for the kubelet.
func (a *Agent) Handler() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("/healthz", func(w http.ResponseWriter, r *http.Request) {
		health, report := a.report()
		report.Healthy = report.Healthy && !health.Stuck && health.Serving[familyOf(r)]
		report.NodeEligible = &health.Eligible
		respond(w, report.Healthy && health.Eligible, report)
	})
	// A drained node must not hold up a rollout of the DaemonSet, so readiness has a path of its own.
	mux.HandleFunc("/readyz", func(w http.ResponseWriter, _ *http.Request) {
		excused := a.isStartExcused() // first, since becoming ready ends it
		health, report := a.report()
		report.Healthy = report.Healthy && (health.Ready || excused)
		respond(w, report.Healthy, report)
	})
	mux.HandleFunc("/livez", func(w http.ResponseWriter, _ *http.Request) {
		_, report := a.report()
		respond(w, report.Healthy, report)
	})
	return mux
}

func respond[R agentReport | serviceReport](w http.ResponseWriter, ok bool, report R) {
	body, err := json.MarshalIndent(report, "", "\t")
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	if !ok || err != nil {
		w.WriteHeader(http.StatusServiceUnavailable)
	}
	_, _ = w.Write(body) // a prober that has hung up needs no answer
}

// familyOf returns the family that a probe came in.
func familyOf(r *http.Request) model.Family {
	local, _ := r.Context().Value(http.LocalAddrContextKey).(net.Addr)
	return model.FamilyOf(addrOf(local))
}

func addrOf(addr net.Addr) netip.Addr {
	tcp, _ := addr.(*net.TCPAddr)
	return tcp.AddrPort().Addr().Unmap().WithZone("")
}
