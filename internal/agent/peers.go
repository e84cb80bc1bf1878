package agent

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"time"

	"go.uber.org/zap"

	"github.com/fairlead-lb/fairlead/internal/model"
	"github.com/fairlead-lb/fairlead/internal/peering"
)

// peers is what the agent knows of its BGP peers.
type peers struct {
	resolver  *peering.Resolver
	stagger   peering.Stagger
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
	waited, until := p.stagger.Waiting()
	due := len(waited) > 0 && p.stagger.Due(a.moment())
	if !p.changed && !due || p.input.Node == nil {
		return
	}
	p.resolved = p.stagger.Apply(p.input, p.resolver.Resolve(p.input), a.moment())
	a.logWaitingPeers(waited, until)
	p.changed = false
	p.published = false
	a.Network.Ask(p.resolved.Query)
	a.planner.SetRouters(p.resolved.Routers)
	a.decider.SetPeers(p.resolved.Peers)
	a.problems.Set(problemSource{kind: fromPeers}, p.resolved.Problems)
}

// CheckPeers returns the first fault that may keep a peer from having a session, or nil.
func (a *Agent) CheckPeers(ctx context.Context) error {
	fault, err := query(ctx, a, func() error {
		for _, problem := range a.peers.resolved.Problems {
			if problem.Reason == model.InvalidPeer {
				return fmt.Errorf("%s: %s", problem.Object, problem.Message)
			}
		}
		return nil
	})
	return errors.Join(err, fault)
}

func (a *Agent) moment() peering.Moment {
	at := peering.Moment{Now: a.Now(), Nodes: a.planner.NodeNames()}
	if a.started { // a dry run has no sessions to ask
		at.Sessions = a.Sessions.Status()
	}
	return at
}

// logWaitingPeers says what differs from the routers that waited before, and their time.
func (a *Agent) logWaitingPeers(waited []netip.Addr, waitedUntil time.Time) {
	waiting, until := a.peers.stagger.Waiting()
	for _, router := range waiting {
		if !slices.Contains(waited, router) || !until.Equal(waitedUntil) {
			a.Log.Info("A change that ends a BGP session waits for this node's turn",
				zap.Stringer("router", router), zap.Time("until", until))
		}
	}
	for _, router := range waited {
		if !slices.Contains(waiting, router) {
			a.Log.Info("No change to the BGP session waits any more", zap.Stringer("router", router))
		}
	}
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
	a.Sessions.SetPeers(a.servablePeers())
}
