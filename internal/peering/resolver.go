// Package peering works out this node's BGP sessions from flags, BGPPeers,
// Secrets, the Node and a value of the host's network. It does no I/O: what
// it needs to know of the host it returns as a query.
package peering

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/fairlead-lb/fairlead/internal/model"
)

// Input is what the cluster and the host say.
type Input struct {
	Node    *model.Node
	Network model.HostNetwork
	Specs   []*model.PeerSpec
	Secrets map[string]model.Secret
	// FloatingVIPs are on the links, but belong to Services, and may move to another node.
	FloatingVIPs []netip.Addr
}

// Result is the sessions to keep.
type Result struct {
	Peers []model.Peer
	// UnnumberedLinks need router advertisements, whether or not their routers have been found.
	UnnumberedLinks []model.UnnumberedLink
	// Routers are the addresses of every node's routers, as far as this one knows.
	Routers  []netip.Addr
	Problems []model.Problem

	// Query is what the next Input's Network should answer.
	Query model.NetworkQuery
	// Pending means that the Network does not answer all of Query yet. A peer that
	// waits for an answer keeps its last settings or is left out, and has no problem.
	Pending bool
}

// Resolver remembers enough that a link which bounces, or an address which
// comes and goes, does not by itself start a new session.
type Resolver struct {
	settings    model.BGPSettings
	routerID    netip.Addr
	lastLocated map[model.RouterLocator][]netip.Addr
	lastPeers   []model.Peer
	lastLinks   []model.UnnumberedLink
}

// NewResolver returns a Resolver.
func NewResolver(settings model.BGPSettings) *Resolver {
	return &Resolver{
		settings:    settings,
		routerID:    settings.RouterID,
		lastLocated: map[model.RouterLocator][]netip.Addr{},
	}
}

// Resolve returns the node's peers. Of two for one router, a flag's wins, and then the older.
func (r *Resolver) Resolve(in Input) Result {
	var result Result
	result.Problems = nodeProblems(in)
	resources := slices.SortedFunc(slices.Values(in.Specs), func(a, b *model.PeerSpec) int {
		return seniority(a).Compare(seniority(b))
	})
	for _, spec := range slices.Concat(r.settings.Specs, resources) {
		r.addSpec(&result, spec, in)
		if spec.Address.IsValid() {
			result.Routers = append(result.Routers, spec.Address)
		}
	}
	r.lastPeers = result.Peers
	r.lastLinks = result.UnnumberedLinks
	return result
}

// addSpec adds what one spec gives to the result.
func (r *Resolver) addSpec(result *Result, spec *model.PeerSpec, in Input) {
	origin := cmp.Or(spec.Origin, in.Node.Object())
	if len(spec.Issues) > 0 {
		r.keepLastGood(result, spec, origin, slices.Clone(spec.Issues))
		return
	}
	if spec.Selector != nil && !spec.Selector.Matches(labels.Set(in.Node.Labels)) {
		return
	}
	if spec.Interface != "" {
		result.addUnnumberedLink(model.UnnumberedLink{Name: spec.Interface, Origin: origin})
	}

	routers, answered, err := r.findRouters(&result.Query, spec, in)
	if !answered {
		result.Pending = true
		result.addPeers(origin, r.lastPeersOf(spec, origin)) // a conflict is reported once the answer is here
		return
	}
	var peers []model.Peer
	if err == nil {
		peers, err = r.peers(spec, routers, in)
	}
	if err != nil {
		r.keepLastGood(result, spec, origin, []model.Issue{{Reason: model.InvalidPeer, Message: err.Error()}})
		return
	}
	conflicts := result.addPeers(origin, peers)
	result.Problems = append(result.Problems, origin.Problems(conflicts...)...)
}

// keepLastGood reports a faulty spec. A slip in a peer that works must not take its routes from every node at once.
func (r *Resolver) keepLastGood(result *Result, spec *model.PeerSpec, origin model.Object, issues []model.Issue) {
	peers := r.lastPeersOf(spec, origin)
	if len(peers) > 0 {
		issues[0].Message += ". Until then, or until the agent restarts, the peer keeps its last good settings"
	}
	for _, link := range r.lastLinks {
		inUse := slices.ContainsFunc(peers, func(p model.Peer) bool { return p.Address.Addr().Zone() == link.Name })
		if link.Origin == origin && inUse {
			result.addUnnumberedLink(link)
		}
	}
	conflicts := result.addPeers(origin, peers)
	result.Problems = append(result.Problems, origin.Problems(slices.Concat(issues, conflicts)...)...)
}

// lastPeersOf returns the peers that a spec gave last time.
func (r *Resolver) lastPeersOf(spec *model.PeerSpec, origin model.Object) []model.Peer {
	// The flags' peers all have the Node as their origin, and differ by address.
	fromFlags := spec.Origin == model.Object{}
	var peers []model.Peer
	for _, peer := range r.lastPeers {
		if peer.Origin == origin && (!fromFlags || peer.Address.Addr() == spec.Address) {
			peers = append(peers, peer)
		}
	}
	return peers
}

// addPeers adds those whose routers have no peer yet, and returns an issue for each of the others.
func (r *Result) addPeers(origin model.Object, peers []model.Peer) (conflicts []model.Issue) {
	for _, peer := range peers {
		router := peer.Address.Addr()
		if holder, taken := peerFor(r.Peers, router); taken {
			conflicts = append(conflicts, model.Issuef(model.InvalidPeer,
				"%s is a peer already, by %s; remove one, or narrow its spec.nodeSelector",
				router, describeOrigin(holder.Origin)))
			continue
		}
		peer.Origin = origin
		r.Peers = append(r.Peers, peer)
		r.Routers = append(r.Routers, router)
	}
	return conflicts
}

func (r *Result) addUnnumberedLink(link model.UnnumberedLink) {
	listed := slices.ContainsFunc(r.UnnumberedLinks, func(l model.UnnumberedLink) bool { return l.Name == link.Name })
	if !listed {
		r.UnnumberedLinks = append(r.UnnumberedLinks, link)
	}
}

func peerFor(peers []model.Peer, router netip.Addr) (model.Peer, bool) {
	for _, peer := range peers {
		if peer.Address.Addr() == router {
			return peer, true
		}
	}
	return model.Peer{}, false
}

func describeOrigin(origin model.Object) string {
	if origin.Kind == model.NodeObject {
		return "--peer-router-ips"
	}
	return origin.String()
}

// findRouters returns a spec's routers, and adds what it needs of the host to the query.
// answered is false while the network lacks any of that.
func (r *Resolver) findRouters(query *model.NetworkQuery, spec *model.PeerSpec, in Input) (
	routers []netip.Addr, answered bool, err error,
) {
	routers = []netip.Addr{spec.Address}
	answered = true
	if !spec.Address.IsValid() {
		locator := model.RouterLocator{Link: spec.Interface, Gateway: spec.Gateway, VRF: spec.VRF}
		query.Locators = appendNew(query.Locators, locator)
		routers, answered, err = r.locate(locator, in)
	}
	if spec.Interface != "" {
		return routers, answered, err // an unnumbered session has the link's own addresses
	}
	// Located routers are named too, so that their routes are still answered when the default route has gone.
	for _, router := range routers {
		if spec.VRF == "" {
			query.Routers = appendNew(query.Routers, router)
		} else {
			query.RoutersInVRFs = appendNew(query.RoutersInVRFs, model.RouterInVRF{Addr: router, VRF: spec.VRF})
		}
		if _, ok := in.Network.Route(router, spec.VRF); !ok {
			answered = false
		}
	}
	return routers, answered, err
}

// locate returns the routers that a locator finds, or else those that it last found.
func (r *Resolver) locate(locator model.RouterLocator, in Input) (routers []netip.Addr, answered bool, err error) {
	located, answered := in.Network.Located[locator]
	if answered && located.Err == nil {
		r.lastLocated[locator] = located.Addrs
	}
	routers = r.lastLocated[locator]
	if len(routers) > 0 || !answered {
		return routers, answered, nil
	}
	field := "spec.interface"
	if locator.Gateway.Set {
		field = "spec.defaultGateway"
	}
	return nil, true, fmt.Errorf("%s: node %s finds no router: %w", field, in.Node.Name, located.Err)
}

func appendNew[T comparable](list []T, item T) []T {
	if slices.Contains(list, item) {
		return list
	}
	return append(list, item)
}

func seniority(spec *model.PeerSpec) model.Seniority {
	return model.Seniority{Created: spec.Created, Name: spec.Origin.Name}
}
