// Package external stands in for the dataplane where another proxy, such as kube-proxy or Cilium, forwards the packets.
//
// It neither writes nor reads that proxy's rules. It takes every frontend to be served while the proxy's health
// check passes, which promises less than a worker that has written and audited the kernel.
package external

import (
	"context"
	"errors"
	"net/netip"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/fairlead-lb/fairlead/internal/model"
	"github.com/fairlead-lb/fairlead/internal/status"
)

// askInterval is the pause between two health checks.
const askInterval = time.Second

// Options are what a Forwarder needs of the process around it.
type Options struct {
	Settings model.OtherProxySettings
	// Ask is [AskHealthz].
	Ask func(context.Context, netip.AddrPort) error
	// CheckForwarding says which sysctl keeps the node from forwarding a family.
	CheckForwarding func(model.Family) error
	// WasReady is there once an agent has seen the Node Ready, until the next boot.
	WasReady Marker
	Log      *zap.Logger
}

// Marker outlasts the process.
type Marker interface {
	Found() bool
	Set(present bool) error
}

// Forwarder reports frontends as served for as long as the other proxy is healthy. It is safe for concurrent use.
type Forwarder struct {
	options   Options
	coldStart bool
	reported  chan struct{}

	mu            sync.Mutex
	health        health
	forwardingErr model.PerFamily[error]
	hasPlan       bool
	nodeWasReady  bool
	unreported    map[model.FrontendKey]model.Report
}

// NewForwarder returns a Forwarder, which reports nothing until it is run.
func NewForwarder(options Options) *Forwarder {
	return &Forwarder{
		options:    options,
		coldStart:  !options.WasReady.Found(),
		reported:   make(chan struct{}, 1),
		health:     health{timeout: options.Settings.Timeout},
		unreported: map[model.FrontendKey]model.Report{},
	}
}

// Submit takes the frontends that have changed. The first call has the whole plan.
func (f *Forwarder) Submit(node model.ForwardingNode, changes []model.FrontendChange) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.hasPlan = true
	f.nodeWasReady = node.HasBeenReady
	for _, change := range changes {
		if change.Frontend == nil {
			delete(f.unreported, change.Key)
		} else {
			f.unreported[change.Key] = model.Report{Generation: change.Generation, State: model.Serving}
		}
	}
	f.signal()
}

// Reported signals that there are reports to take.
func (f *Forwarder) Reported() <-chan struct{} { return f.reported }

func (f *Forwarder) signal() {
	select {
	case f.reported <- struct{}{}:
	default:
	}
}

// TakeReports returns the frontends that the other proxy is now taken to serve.
func (f *Forwarder) TakeReports() model.Reports {
	f.mu.Lock()
	defer f.mu.Unlock()
	now := time.Now()
	reports := model.Reports{Status: model.ForwarderStatus{At: now}}
	if !f.hasAdopted() {
		return reports
	}
	failed := f.health.hasFailed(now)
	// The rules of a proxy that has stopped go on serving, but follow no change.
	// Once it counts as failed, every route is withheld for that reason, and no change need wait.
	if failed || f.health.lastErr() == nil {
		reports.Frontends = f.unreported
		f.unreported = map[model.FrontendKey]model.Report{}
	}
	reports.Status = model.ForwarderStatus{
		At:               now,
		Adopted:          true,
		ColdStart:        f.coldStart,
		Started:          f.health.hasPassed,
		RulesLoaded:      true,
		OtherProxyErr:    f.health.lastErr(),
		OtherProxyFailed: failed,
		ForwardingErr:    f.forwardingErr,
		Waiting:          len(f.unreported),
	}
	if !f.coldStart {
		reports.Status.Predecessor = model.EarlierAgent
	}
	return reports
}

func (f *Forwarder) hasAdopted() bool { return f.hasPlan && f.health.known }

// Programmed is the bar for the next agent. It vouches for no single frontend, so one that fails stops no takeover.
func (f *Forwarder) Programmed() (rules, all bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.hasAdopted(), false
}

// ExcuseSilence keeps a proxy that gives no answer from counting as failed until then. The zero time ends that.
func (f *Forwarder) ExcuseSilence(until time.Time) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.health.excusedUntil = until
}

// Status says how the other proxy stands.
func (f *Forwarder) Status() status.OtherProxy {
	f.mu.Lock()
	defer f.mu.Unlock()
	return Describe(f.options.Settings, f.health.lastErr())
}

// Run checks the other proxy and the sysctls until ctx ends.
func (f *Forwarder) Run(ctx context.Context) error {
	marked := !f.coldStart
	for {
		f.checkForwarding()
		f.checkHealth(ctx)
		marked = marked || f.markIfReady()
		f.signal()
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(askInterval):
		}
	}
}

func (f *Forwarder) checkForwarding() {
	var errs model.PerFamily[error]
	for _, family := range model.Families {
		errs[family] = f.options.CheckForwarding(family)
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.forwardingErr = errs
}

func (f *Forwarder) checkHealth(ctx context.Context) {
	f.mu.Lock()
	f.health.asking(time.Now())
	f.mu.Unlock()

	err := Check(ctx, f.options.Settings, f.options.Ask)
	if errors.Is(ctx.Err(), context.Canceled) {
		return // the agent is ending, which says nothing of the proxy
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.health.record(err)
}

// markIfReady reports whether there is no need to call it again.
func (f *Forwarder) markIfReady() bool {
	f.mu.Lock()
	ready := f.nodeWasReady
	f.mu.Unlock()
	if !ready {
		return false
	}
	if err := f.options.WasReady.Set(true); err != nil {
		f.options.Log.Warn("Could not record that the Node has been Ready, so the next agent waits to see that itself",
			zap.Error(err), zap.String("remedy", "free some room there, or mount it writable"))
	}
	return true
}
