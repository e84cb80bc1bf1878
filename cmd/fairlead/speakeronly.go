package main

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"time"

	"github.com/fairlead-lb/fairlead/internal/admin"
	"github.com/fairlead-lb/fairlead/internal/agent"
	"github.com/fairlead-lb/fairlead/internal/external"
	"github.com/fairlead-lb/fairlead/internal/handover"
	"github.com/fairlead-lb/fairlead/internal/health"
	"github.com/fairlead-lb/fairlead/internal/linux/conntrack"
	"github.com/fairlead-lb/fairlead/internal/linux/host"
	"github.com/fairlead-lb/fairlead/internal/linux/sysctl"
	"github.com/fairlead-lb/fairlead/internal/metrics"
	"github.com/fairlead-lb/fairlead/internal/model"
	"github.com/fairlead-lb/fairlead/internal/takeover"
)

// newSpeakerOnly puts together an agent that announces what another proxy serves.
func (c *commonParts) newSpeakerOnly() forwarding {
	other := external.NewForwarder(external.Options{
		Settings:        c.cfg.OtherProxy,
		Ask:             external.AskHealthz,
		CheckForwarding: sysctl.Find().CheckForwarding,
		WasReady:        host.WasReadyMarker,
		Log:             c.log,
	})
	deps := c.loopDeps()
	deps.Forwarder = other
	deps.HealthPorts = noHealthPorts{}
	deps.Timings = noTimings{}
	loop := agent.New(agentOptions(c.cfg), deps)

	reporter := c.newReporter(loop)
	reporter.OtherProxy = other.Status
	charge := &speakerInCharge{other: other, loop: loop, probes: c.probes, stuckAfter: c.cfg.StuckAfter}
	return forwarding{
		loop:        loop,
		reporter:    reporter,
		metrics:     c.metricsHandler(loop, &metrics.OtherProxy{Status: other.Status}),
		connections: &trackedConnections{},
		checks:      &speakerStartup{ownPorts: c.ownPorts(), other: other, inCharge: localAgent},
		programmed:  other.Programmed,
		always:      []runner{other.Run},
		withLock:    charge.run,
		close:       func() {},
	}
}

// speakerInCharge is what a speaker-only agent does while it holds the lock.
type speakerInCharge struct {
	other      *external.Forwarder
	loop       *agent.Agent
	probes     *health.Agent
	stuckAfter time.Duration
}

func (s *speakerInCharge) run(ctx context.Context) error {
	s.other.ExcuseSilence(time.Time{})
	s.probes.LimitExcuse(time.Now().Add(s.stuckAfter))
	defer s.pause()
	return host.WatchBesideProxy(ctx, s.loop)
}

// pause keeps the routes for as long as the next agent may take to replace the other proxy, which has stopped for it.
func (s *speakerInCharge) pause() {
	lockIsBack := time.Now().Add(handover.DefaultLimits.FirstPass)
	s.other.ExcuseSilence(lockIsBack)
	s.probes.Excuse(lockIsBack.Add(s.stuckAfter))
}

// speakerStartup is the checks of an agent that writes nothing to the kernel.
type speakerStartup struct {
	ownPorts
	other    *external.Forwarder
	inCharge admin.Client
}

func (s *speakerStartup) checkAlone(context.Context) error { return s.reserve() }

func (s *speakerStartup) checkBeside(context.Context) (portsInUse []uint16, _ error) {
	return s.inUse()
}

// checkTurn keeps a rollout from leaving a node with no proxy, or with no route for want of the right health check.
func (s *speakerStartup) checkTurn(ctx context.Context) error {
	inCharge, err := s.inCharge.Status(ctx)
	failure := s.other.Status().Failure
	switch {
	case errors.Is(err, admin.ErrNoAgent):
		return nil // there is nothing to lose
	case err != nil:
		return fmt.Errorf("the agent in charge may be the node's proxy, and gives no status (%w); see its log", err)
	case inCharge.OtherProxy == nil:
		return errors.New("the agent in charge is the node's proxy, and this one has --proxy=false; " +
			"stop that agent, and start another proxy")
	case failure != "":
		return fmt.Errorf("%s; see that proxy, and --other-proxy-healthz", failure)
	}
	return nil
}

// trackedConnections counts only beside a proxy that is known to use conntrack.
// Cilium keeps its connections in eBPF maps, so a count of zero would be no proof.
type trackedConnections struct {
	conntrack.Counter
	proxyFound bool
}

func (t *trackedConnections) CountOpen(
	ctx context.Context, match func(client netip.Addr, to model.FrontendKey) bool,
) (int, error) {
	if !t.proxyFound {
		rules, err := takeover.Survey(ctx)
		if err != nil || !rules.Present() {
			return 0, errors.New("no rules of kube-proxy's are seen, and another proxy may keep its connections " +
				"outside conntrack; ask that proxy")
		}
		t.proxyFound = true
	}
	return t.Counter.CountOpen(ctx, match)
}

// noHealthPorts leaves them to the other proxy.
type noHealthPorts struct{}

func (noHealthPorts) Set(uint16, *model.HealthAnswer) {}
func (noHealthPorts) Unbound() map[uint16]error       { return nil }

// noTimings is for an agent that cannot see when the kernel has a change.
type noTimings struct{}

func (noTimings) ObservePass(time.Duration)       {}
func (noTimings) ObserveProgrammed(model.Trigger) {}
