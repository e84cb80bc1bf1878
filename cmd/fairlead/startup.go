package main

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"syscall"

	"go.uber.org/zap"

	"github.com/fairlead-lb/fairlead/internal/httpserve"
	"github.com/fairlead-lb/fairlead/internal/linux/nft"
	"github.com/fairlead-lb/fairlead/internal/takeover"
)

// startup makes every check that needs no plan before an agent's first write to the kernel.
type startup struct {
	nodeParts
	listeners *httpserve.Listeners
	// surveyed was taken under the lock, and is good for the first time that the agent writes.
	surveyed *takeover.ProxyState
}

// requiredPort is one without which the agent does not start.
type requiredPort struct {
	at      netip.AddrPort // not valid when turned off
	explain func(error) error
}

func (s *startup) requiredPorts() []requiredPort {
	return []requiredPort{{s.cfg.Healthz, healthzError}, {profilingAddress(s.cfg), profilingError}}
}

func healthzError(err error) error {
	if errors.Is(err, syscall.EADDRINUSE) {
		return fmt.Errorf("%w; stop kube-proxy if it still runs on this node, or change --healthz-bind-address", err)
	}
	return fmt.Errorf("%w; give --healthz-bind-address an address that every node has, such as 0.0.0.0", err)
}

func profilingError(err error) error { return fmt.Errorf("%w; change --profiling-port", err) }

func (s *startup) checkAlone(ctx context.Context) (err error) {
	s.surveyed, err = takeover.Survey(ctx)
	if err != nil {
		return err
	}
	if err := s.surveyed.CheckNoOtherProxy(); err != nil {
		return err
	}
	for _, port := range s.requiredPorts() {
		if !port.at.IsValid() {
			continue
		}
		if err := s.listeners.Reserve(port.at.String()); err != nil {
			return port.explain(err)
		}
	}
	s.logStart()
	return nil
}

// checkBeside also has the kernel try the rules, since a failure is cheap only while the other agent still writes.
func (s *startup) checkBeside(context.Context) (portsInUse []uint16, _ error) {
	if err := takeover.CheckNoProxyProcess(); err != nil {
		return nil, err
	}
	if err := nft.Try(nft.Settings{RuleSettings: s.cfg.Rules}); err != nil {
		return nil, fmt.Errorf("the kernel does not take this agent's rules (%w); see \"fairlead doctor\"", err)
	}
	for _, port := range s.requiredPorts() {
		if !port.at.IsValid() {
			continue
		}
		listener, err := httpserve.Listen(port.at.String())
		switch {
		case err == nil:
			_ = listener.Close()
		case errors.Is(err, syscall.EADDRINUSE):
			portsInUse = append(portsInUse, port.at.Port())
		default:
			return nil, port.explain(err)
		}
	}
	s.logStart()
	return portsInUse, nil
}

func (s *startup) logStart() {
	s.log.Info("Starting", zap.String("version", currentVersion()), zap.String("node", s.cfg.Plan.NodeName))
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
