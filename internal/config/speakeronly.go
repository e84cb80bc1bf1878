package config

import (
	"errors"
	"fmt"
	"net/netip"
	"time"

	"github.com/spf13/pflag"

	"github.com/fairlead-lb/fairlead/internal/model"
)

const (
	healthzFlag      = "healthz-bind-address"
	metricsFlag      = "metrics-bind-address"
	otherHealthzFlag = "other-proxy-healthz"
	otherTimeoutFlag = "other-proxy-timeout"
)

func (f *Flags) registerSpeakerOnly(set *pflag.FlagSet) {
	set.BoolVar(&f.proxy, "proxy", true, fmt.Sprintf(
		"be the node's proxy; with false, only announce what another proxy serves, "+
			"and default to port %d for health and %d for metrics",
		model.SpeakerHealthzPort, model.SpeakerMetricsPort))
	registerOtherProxy(set, &f.config.OtherProxy)
}

func registerOtherProxy(set *pflag.FlagSet, s *model.OtherProxySettings) {
	healthz := netip.AddrPortFrom(loopback, model.DefaultHealthzPort).String()
	set.Var(one(&s.Healthz, "address", healthz, bindAddress(model.DefaultHealthzPort)), otherHealthzFlag,
		"with --proxy=false, where the other proxy serves /healthz; empty if it has none")
	set.Var(one(&s.Timeout, "duration", "10s", parseTimeout), otherTimeoutFlag,
		"how long that may give no answer, as while the proxy restarts, before the routes go")
}

// speakerOnly fits the settings to a node that another proxy serves. Those of Fairlead's own
// proxy are let through unused, so that one set of flags can serve before and after a takeover.
func (f *Flags) speakerOnly(c *Config) error {
	if f.proxy {
		return nil
	}
	c.Plan.SpeakerOnly = true
	c.Parser.SpeakerOnly = true
	if c.Parser.LegacyAnnotations {
		return errors.New("--legacy-annotations would announce by rules that the other proxy does not follow; " +
			"drop it, or --proxy=false")
	}
	if err := f.otherProxyTimeout(c); err != nil {
		return err
	}
	if c.ServiceMetrics {
		c.notef("--service-metrics does nothing with --proxy=false, since the counters are those of Fairlead's IPVS")
	}
	if err := f.otherProxyHealthz(c); err != nil {
		return err
	}
	return f.speakerListeners(c)
}

// otherProxyTimeout keeps it under --stuck-after. Changes wait while the other proxy is silent,
// and the kubelet must not restart this agent for that.
func (f *Flags) otherProxyTimeout(c *Config) error {
	timeout := c.OtherProxy.Timeout
	tooLong := timeout >= c.StuckAfter
	switch {
	case tooLong && !f.set.Changed(otherTimeoutFlag):
		c.OtherProxy.Timeout = c.StuckAfter / 2
	case tooLong, timeout < time.Second:
		return fmt.Errorf("--%s is %s; give 1s or more, and less than --stuck-after (%s)",
			otherTimeoutFlag, timeout, c.StuckAfter)
	}
	return nil
}

// otherProxyHealthz takes the address in kube-proxy's file for what it is: kube-proxy's.
func (f *Flags) otherProxyHealthz(c *Config) error {
	healthz := &c.OtherProxy.Healthz
	if f.fromFile[healthzFlag] && !f.set.Changed(otherHealthzFlag) {
		links, err := f.linkAddrs()
		if err != nil {
			return err
		}
		*healthz = nearestOn(links, c.Healthz, loopback)
	}
	if healthz.Addr().IsUnspecified() {
		*healthz = netip.AddrPortFrom(loopback, healthz.Port()) // a wildcard listener has both families
	}
	return nil
}

// speakerListeners keeps the agent off the other proxy's ports.
func (f *Flags) speakerListeners(c *Config) error {
	if !f.set.Changed(healthzFlag) || f.fromFile[healthzFlag] {
		c.Healthz = netip.AddrPortFrom(netip.IPv4Unspecified(), model.SpeakerHealthzPort)
	}
	if !f.set.Changed(metricsFlag) || f.fromFile[metricsFlag] {
		c.Metrics = netip.AddrPortFrom(loopback, model.SpeakerMetricsPort)
	}
	c.checkProbesReachHealthz(model.SpeakerHealthzPort)
	return errors.Join(
		c.checkNotOtherProxys(healthzFlag, c.Healthz, model.SpeakerHealthzPort),
		c.checkNotOtherProxys(metricsFlag, c.Metrics, model.SpeakerMetricsPort))
}

func (c *Config) checkNotOtherProxys(flag string, at netip.AddrPort, instead uint16) error {
	if !at.IsValid() {
		return nil
	}
	switch at.Port() {
	case model.DefaultHealthzPort, model.DefaultMetricsPort, c.OtherProxy.Healthz.Port():
		return fmt.Errorf("--%s has port %d, which --proxy=false leaves to the other proxy; give another, as in %s",
			flag, at.Port(), netip.AddrPortFrom(at.Addr(), instead))
	}
	return nil
}
