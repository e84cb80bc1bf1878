package agent

import (
	"net/netip"
	"slices"

	"github.com/fairlead-lb/fairlead/internal/model"
	"github.com/fairlead-lb/fairlead/internal/peering"
)

// peers is what the agent knows of its BGP peers.
type peers struct {
	resolver  *peering.Resolver
	input     peering.Input
	changed   bool // input has, since it was resolved
	resolved  peering.Result
	published bool // the sessions are as resolved
}

// setCluster keeps the last Node when the object goes: the sessions stay, with no routes.
func (p *peers) setCluster(self *model.Node, peering *model.Peering) {
	if self != nil && self != p.input.Node {
		p.input.Node = self
		p.changed = true
	}
	if peering != nil {
		p.input.Specs = peering.Specs
		p.input.Secrets = peering.Secrets
		p.changed = true
	}
}

func (p *peers) setNetwork(network model.HostNetwork) {
	p.input.Network = network
	p.changed = true
}

func (p *peers) setFloatingVIPs(vips []netip.Addr) {
	if !slices.Equal(vips, p.input.FloatingVIPs) {
		p.input.FloatingVIPs = vips
		p.changed = true
	}
}

// resolvePeers works out the sessions. It comes before planning, since no Service may take a router's address.
func (a *Agent) resolvePeers() {
	p := &a.peers
	p.setFloatingVIPs(a.planner.FloatingVIPs())
	if !p.changed || p.input.Node == nil {
		return
	}
	p.resolved = p.resolver.Resolve(p.input)
	p.changed = false
	p.published = false
	a.Network.Ask(p.resolved.Query)
	a.planner.SetRouters(p.resolved.Routers)
	a.decider.SetPeers(p.resolved.Peers)
	a.problems.Set(problemSource{kind: fromPeers}, p.resolved.Problems)
}

// publishPeers opens the sessions, once it is known what the kernel still serves.
// A new session makes its router drop every route of an earlier agent that it is not sent again.
func (a *Agent) publishPeers() {
	p := &a.peers
	if p.published || !a.forwarder.Adopted {
		return
	}
	p.published = true
	a.Sessions.SetPredecessor(a.forwarder.Predecessor)
	a.Sessions.SetUnnumberedLinks(p.resolved.UnnumberedLinks)
	a.Sessions.SetPeers(p.resolved.Peers)
}
