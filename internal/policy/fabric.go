package policy

import (
	"cmp"
	"net/netip"
	"slices"
	"strconv"

	"github.com/fairlead-lb/fairlead/internal/model"
)

// fabric is which Advertisements meet which peers, on the nodes that have both.
type fabric struct {
	hasNodes map[*model.Advertisement]bool
	peers    []fabricPeer
}

type fabricPeer struct {
	*model.PeerSpec
	// nodeKinds has, for each kind of node that peers with it, the Advertisements that select the node.
	nodeKinds [][]*model.Advertisement
}

func newFabric(rules []*rule, cluster model.ReviewedCluster) fabric {
	f := fabric{hasNodes: map[*model.Advertisement]bool{}}
	for _, spec := range cluster.Peers {
		f.peers = append(f.peers, fabricPeer{PeerSpec: spec})
	}
	// In a steady order, so that a condition's message is too.
	slices.SortFunc(f.peers, func(a, b fabricPeer) int { return cmp.Compare(a.Origin.Name.Name, b.Origin.Name.Name) })
	if cluster.HasFlagPeers {
		f.peers = append(f.peers, fabricPeer{PeerSpec: &model.PeerSpec{}})
	}
	byText := func(a, b *model.Labels) int { return cmp.Compare(*a, *b) }
	for _, labels := range slices.SortedFunc(slices.Values(cluster.Nodes), byText) {
		f.addNode(rules, *labels)
	}
	return f
}

func (f *fabric) addNode(rules []*rule, labels model.Labels) {
	var selecting []*model.Advertisement
	for _, r := range rules {
		if r.SelectsNode(labels) {
			selecting = append(selecting, r.Advertisement)
			f.hasNodes[r.Advertisement] = true
		}
	}
	isAlike := func(kind []*model.Advertisement) bool { return slices.Equal(kind, selecting) }
	for i := range f.peers {
		peer := &f.peers[i]
		if (peer.Selector == nil || peer.Selector.Matches(labels)) && !slices.ContainsFunc(peer.nodeKinds, isAlike) {
			peer.nodeKinds = append(peer.nodeKinds, selecting)
		}
	}
}

func (p fabricPeer) takesFamily(prefix netip.Prefix) bool {
	return p.Families == model.PerFamily[bool]{} || p.Families[model.FamilyOf(prefix.Addr())]
}

// carries reports whether some node would send some peer a route by an Advertisement, or with nil by default.
func (f *fabric) carries(advertisement *model.Advertisement, prefix netip.Prefix) bool {
	var offer model.Offer
	if advertisement != nil {
		offer.Advertisements = []*model.Advertisement{advertisement}
	}
	applies := func(kind []*model.Advertisement) bool {
		return advertisement == nil || slices.Contains(kind, advertisement)
	}
	return slices.ContainsFunc(f.peers, func(peer fabricPeer) bool {
		return peer.takesFamily(prefix) && offer.Reaches(peer.Audience(), prefix) &&
			slices.ContainsFunc(peer.nodeKinds, applies)
	})
}

// conflictsOn adds the Advertisements of a route up as each node does for each of its peers.
func (f *fabric) conflictsOn(advertisements []*model.Advertisement, prefix netip.Prefix) []model.Conflict {
	var all []model.Conflict
	for _, peer := range f.peers {
		if !peer.takesFamily(prefix) {
			continue
		}
		for _, kind := range peer.nodeKinds {
			onNode := slices.DeleteFunc(slices.Clone(advertisements), func(a *model.Advertisement) bool {
				return !slices.Contains(kind, a)
			})
			_, conflicts := model.Offer{Advertisements: onNode}.AttributesFor(peer.Audience(), prefix)
			all = append(all, conflicts...)
		}
	}
	return all
}

// likeness is the same for two routes that have the same conflicts.
func (f *fabric) likeness(advertisements []*model.Advertisement, prefix netip.Prefix) string {
	key := []byte(model.FamilyOf(prefix.Addr()).String())
	for _, peer := range f.peers {
		key = strconv.AppendBool(key, model.Offer{}.Reaches(peer.Audience(), prefix))
	}
	for _, a := range advertisements {
		key = strconv.AppendQuote(key, a.Name.Name)
	}
	return string(key)
}
