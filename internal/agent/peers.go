package agent

import (
	"net/netip"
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
	published []model.Peer
}

// resolvePeers works out the sessions, and reports whether they have changed.
// It comes before planning, since no Service may take a router's address.
func (a *Agent) resolvePeers() (changed bool) {
	s := &a.sessions
	if s.input.Node == nil {
		return false
	}
	result := s.resolver.Resolve(s.input)
	s.wanted, s.stale = result.Peers, false
	a.planner.SetRouters(result.Routers)
	a.report(subject{peers: true}, result.Problems)
	return !reflect.DeepEqual(s.wanted, s.published)
}

// publishPeers opens the sessions. Each starts with all the routes published so far.
func (a *Agent) publishPeers() {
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

func (s *sessions) setLinks(addrs []netip.Addr) { s.input.Links, s.stale = addrs, true }
