package agent

import (
	"reflect"

	"github.com/fairlead-lb/fairlead/internal/model"
	"github.com/fairlead-lb/fairlead/internal/peering"
)

// sessions is what the agent knows of its BGP peers.
type sessions struct {
	resolver  *peering.Resolver
	input     peering.Input
	stale     bool // input has changed since it was resolved
	wanted    []model.Peer
	pending   bool
	links     []model.UnnumberedLink
	published []model.Peer
}

// resolvePeers works out the sessions.
// It comes before planning, since no Service may take a router's address.
func (a *Agent) resolvePeers() {
	s := &a.sessions
	if s.input.Node == nil {
		return
	}
	result := s.resolver.Resolve(s.input)
	s.wanted, s.stale = result.Peers, false
	s.pending, s.links = result.Pending, result.UnnumberedLinks
	a.Network.Ask(result.Query)
	a.planner.SetRouters(result.Routers)
	a.report(subject{peers: true}, result.Problems)
}

// publishPeers opens the sessions. Each starts with all the routes published so far.
func (a *Agent) publishPeers() {
	a.Routers.SetUnnumberedLinks(a.sessions.links)
	if s := &a.sessions; !reflect.DeepEqual(s.wanted, s.published) {
		s.published = s.wanted
		a.Routers.SetPeers(s.wanted)
	}
}

// setSelf keeps the last Node when the object goes: the sessions stay, with no routes.
func (s *sessions) setSelf(node *model.Node) {
	if node != nil && node != s.input.Node {
		s.input.Node, s.stale = node, true
	}
}

func (s *sessions) setNetwork(network model.HostNetwork) { s.input.Network, s.stale = network, true }
