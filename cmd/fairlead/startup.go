package main

import (
	"context"
	"fmt"
	"slices"

	"github.com/fairlead-lb/fairlead/internal/linux/nft"
	"github.com/fairlead-lb/fairlead/internal/takeover"
)

// startup makes every check that needs no plan before an agent's first write to the kernel.
type startup struct {
	nodeParts
	ownPorts
	// surveyed was taken under the lock, and is good for the first time that the agent writes.
	surveyed *takeover.ProxyState
	// awaited is set beside a speaker-only agent.
	awaited *takeover.RunningProxy
}

func (s *startup) checkAlone(ctx context.Context) (err error) {
	s.surveyed, err = takeover.Survey(ctx)
	if err != nil {
		return err
	}
	if err := s.surveyed.CheckNoOtherProxy(); err != nil {
		return err
	}
	return s.reserve()
}

// checkBeside also has the kernel try the rules, since a failure is cheap only while the other agent still writes.
func (s *startup) checkBeside(ctx context.Context) (portsInUse []uint16, _ error) {
	if err := s.findOtherProxy(ctx); err != nil {
		return nil, err
	}
	if err := nft.Try(nft.Settings{RuleSettings: s.cfg.Rules}); err != nil {
		return nil, fmt.Errorf("the kernel does not take this agent's rules (%w); see \"fairlead doctor\"", err)
	}
	portsInUse, err := s.inUse()
	if s.awaited != nil {
		portsInUse = slices.DeleteFunc(portsInUse, s.awaited.Has)
	}
	return portsInUse, err
}

// findOtherProxy allows one only beside a speaker-only agent. That one's routes do not outlast the proxy for long,
// so this agent must have its plan by the time that the proxy stops.
func (s *startup) findOtherProxy(ctx context.Context) error {
	inCharge, err := localAgent.Status(ctx)
	if err != nil || inCharge.OtherProxy == nil {
		return takeover.CheckNoProxyProcess()
	}
	s.awaited, err = takeover.FindRunningProxy(ctx, inCharge.OtherProxy.Healthz.Port())
	return err
}

func (s *startup) checkTurn(context.Context) error {
	if s.awaited == nil {
		return nil
	}
	return s.awaited.CheckStopped()
}

// prepareKernel needs the lock. It returns what a previous proxy has on the node now, as another agent may remove it.
func (s *startup) prepareKernel(ctx context.Context) (previous *takeover.ProxyState, err error) {
	previous = s.surveyed
	s.surveyed = nil
	if previous == nil {
		previous, err = takeover.Survey(ctx)
	}
	if err != nil {
		return nil, err
	}
	return previous, s.host.Prepare(s.cfg.Timeouts, s.cfg.Conntrack, s.log)
}
