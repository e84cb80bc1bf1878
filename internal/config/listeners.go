package config

import (
	"fmt"
	"net"
	"net/netip"
	"slices"

	"github.com/fairlead-lb/fairlead/internal/model"
)

// probed is where the agent must answer for the DaemonSet's probes, which ask the Pod's address, to pass.
var probed = netip.AddrPortFrom(netip.IPv4Unspecified(), model.DefaultHealthzPort)

var loopback = netip.MustParseAddr("127.0.0.1")

// listeners fits the addresses in kube-proxy's file to this node. All nodes share the file,
// and it was written for a proxy that has no probes. A flag is obeyed as it stands.
func (f *Flags) listeners(c *Config) error {
	if c.Plan.SpeakerOnly {
		return nil // the file's addresses are still kube-proxy's
	}
	if !f.fromFile[healthzFlag] {
		c.checkProbesReachHealthz(probed.Port())
	}
	if !f.fromFile[healthzFlag] && !f.fromFile[metricsFlag] {
		return nil
	}
	links, err := f.linkAddrs()
	if err != nil {
		return err
	}
	if f.fromFile[healthzFlag] {
		c.fitHealthz(links)
	}
	if f.fromFile[metricsFlag] {
		c.Metrics = c.onThisNode("metricsBindAddress", c.Metrics, links, loopback)
	}
	return nil
}

func (c *Config) checkProbesReachHealthz(port uint16) {
	if c.inPod() && (c.Healthz.Port() != port || c.Healthz.Addr().IsLoopback()) {
		c.notef("--healthz-bind-address leaves out port %d of the Pod's address, so the DaemonSet's probes fail "+
			"and the kubelet restarts the agent; drop the flag, unless you have changed the probes", port)
	}
}

func (c *Config) fitHealthz(links []netip.Prefix) {
	const field = "healthzBindAddress"
	switch {
	case !c.inPod():
		c.Healthz = c.onThisNode(field, c.Healthz, links, probed.Addr())
	case c.Healthz.Port() != probed.Port():
		// A load balancer may ask the file's port.
		c.Healthz = c.onThisNode(field, c.Healthz, links, probed.Addr())
		c.Probes = probed
		c.notef("%s has another port than the DaemonSet's probes ask, so %s is served too", field, probed)
	case !c.Healthz.Addr().IsUnspecified():
		c.notef("%s is %s, which the DaemonSet's probes may not ask, so %s is served; "+
			"--healthz-bind-address overrides that", field, c.Healthz, probed)
		c.Healthz = probed
	}
}

// onThisNode is nearestOn, with a note of any change.
func (c *Config) onThisNode(field string, at netip.AddrPort, links []netip.Prefix, fallback netip.Addr) netip.AddrPort {
	own := nearestOn(links, at, fallback)
	if own != at {
		c.notef("%s is %s, which this node does not have, so %s is served", field, at, own)
	}
	return own
}

// nearestOn replaces another node's address with this node's in the same subnet, or else with the fallback.
func nearestOn(links []netip.Prefix, at netip.AddrPort, fallback netip.Addr) netip.AddrPort {
	addr := at.Addr().Unmap().WithZone("")
	if addr.IsUnspecified() || addr.IsLoopback() || hasAddr(links, addr) {
		return at
	}
	for _, link := range links {
		if link.Contains(addr) && link.Addr().IsGlobalUnicast() {
			return netip.AddrPortFrom(link.Addr(), at.Port())
		}
	}
	return netip.AddrPortFrom(fallback, at.Port())
}

func hasAddr(links []netip.Prefix, addr netip.Addr) bool {
	return slices.ContainsFunc(links, func(link netip.Prefix) bool { return link.Addr() == addr })
}

// linkAddrs returns the host's addresses, each with the length of its subnet.
func linkAddrs() ([]netip.Prefix, error) {
	addrs, err := net.InterfaceAddrs()
	if err != nil {
		return nil, fmt.Errorf("list this node's addresses: %w", err)
	}
	var links []netip.Prefix
	for _, addr := range addrs {
		link, err := netip.ParsePrefix(addr.String())
		if err == nil {
			links = append(links, link)
		}
	}
	return links, nil
}

// reserveAgentPorts keeps Services off the ports at which others reach the agent.
func reserveAgentPorts(c *Config) error {
	for _, listener := range []netip.AddrPort{c.Healthz, c.Probes, c.Metrics} {
		if listener.IsValid() && !listener.Addr().IsLoopback() {
			c.Plan.AgentPorts = append(c.Plan.AgentPorts, listener.Port())
		}
	}
	return nil
}
