package agent

import (
	"net/netip"
	"slices"

	"github.com/fairlead-lb/fairlead/internal/model"
)

// RoutingRules keeps what aggregates and VRFs need of the host's routing, and reports which have it.
type RoutingRules interface {
	Want(model.Routing)
	Reported() <-chan struct{}
	// Status is the same pointer until something changes.
	Status() *model.RoutingStatus
}

// noRoutingRules has none, so no aggregate is advertised, and nothing in a VRF.
type noRoutingRules struct{ status model.RoutingStatus }

func (*noRoutingRules) Want(model.Routing)             {}
func (*noRoutingRules) Reported() <-chan struct{}      { return nil }
func (n *noRoutingRules) Status() *model.RoutingStatus { return &n.status }

func (a *Agent) readRouting() {
	status := a.RoutingRules.Status()
	if status == a.routing {
		return
	}
	a.routing = status
	a.peers.published = false
	a.decider.SetRefused(status.Aggregates)
	issues := a.nodeIssues(model.RoutingFailed, status.Problems)
	a.problems.Set(problemSource{kind: fromRouting}, a.peers.input.Node.Object().Problems(issues...))
}

func (a *Agent) submitRouting() {
	refusals := a.decider.Refusals()
	if refusals != a.refusals {
		a.refusals = refusals
		a.problems.Set(problemSource{kind: fromAggregates}, refusals.Problems)
	}
	wanted := model.Routing{Aggregates: refusals.Aggregates}
	for _, peer := range a.peers.resolved.Peers {
		if a.needsReturnPath(peer) {
			wanted.VRFs = append(wanted.VRFs, peer.VRF)
		}
	}
	slices.Sort(wanted.VRFs)
	wanted.VRFs = slices.Compact(wanted.VRFs)
	a.RoutingRules.Want(wanted)
}

// needsReturnPath is false beside another proxy, whose replies are not ours to route.
func (a *Agent) needsReturnPath(peer model.Peer) bool {
	return peer.VRF != "" && !a.options.Plan.SpeakerOnly
}

// servablePeers sends no route into a VRF through which the node would not answer. The session stays.
func (a *Agent) servablePeers() []model.Peer {
	peers := slices.Clone(a.peers.resolved.Peers)
	for i, peer := range peers {
		if a.needsReturnPath(peer) && !slices.Contains(a.routing.VRFs, peer.VRF) {
			peers[i].NextHops = model.PerFamily[netip.Addr]{}
		}
	}
	return peers
}
