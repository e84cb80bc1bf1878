package announce

import (
	"cmp"
	"fmt"
	"math"
	"net/netip"
	"slices"

	"github.com/fairlead-lb/fairlead/internal/model"
	"github.com/fairlead-lb/fairlead/internal/plan"
)

const (
	// prependsPerRank outweighs the two more hops, a spine and a leaf, to a node in another rack.
	prependsPerRank = 3
	// maxPrependedRanks keeps the path short of the limits that routers set. Later ranks differ by MED alone.
	maxPrependedRanks = 5
	// maxFirstMED leaves room for every rank.
	maxFirstMED = math.MaxUint32 - math.MaxUint16
)

// Rank is this node's place among those that advertise a VIP which one node is to carry.
// The zero value is for a VIP that routers may spread.
//
// All of them advertise, each with a worse route than the one before, so routers fail over by themselves.
// A node that is dead keeps its place, since nothing tells of it. One whose object bars it from advertising has none,
// as few ranks have an AS path of their own.
type Rank struct {
	Position int // 1 for the node that routers prefer
	Nodes    int
	First    string // the node at position 1
}

// rankAt ranks this node for the oldest of a VIP's users that asks for one node.
func (d *Decider) rankAt(vip netip.Addr, users []plan.VIPUser) Rank {
	asking := slices.IndexFunc(users, plan.VIPUser.SingleNode)
	// If no node can serve all the users, a single one would cut some off entirely.
	if asking < 0 || len(users) > 1 && !d.haveCommonNode(users) {
		return Rank{}
	}
	user := users[asking]
	nodes := slices.Concat(inRendezvousOrder(vip, user.ReadiestNodes), inRendezvousOrder(vip, user.TerminatingNodes))
	nodes = slices.DeleteFunc(nodes, func(node string) bool { return !d.node.mayAdvertise.Has(node) })
	index := slices.Index(nodes, d.options.Plan.NodeName)
	if index < 0 {
		return Rank{}
	}
	return Rank{Position: index + 1, Nodes: len(nodes), First: nodes[0]}
}

// inRendezvousOrder gives each VIP an order of its own, in which two nodes keep their places whatever others do.
func inRendezvousOrder(vip netip.Addr, nodes []string) []string {
	scores := make(map[string]uint64, len(nodes))
	for _, node := range nodes {
		scores[node] = model.RendezvousScore(vip, node)
	}
	ordered := slices.Clone(nodes)
	slices.SortStableFunc(ordered, func(a, b string) int { return cmp.Compare(scores[b], scores[a]) })
	return ordered
}

// applyTo adds to what the Service's annotations ask. The AS path decides over eBGP, and carries across racks.
// The MED decides over iBGP. The first node sends one too, as a router may take a missing one for the worst.
func (r Rank) applyTo(attributes model.Attributes) model.Attributes {
	if r.Position == 0 {
		return attributes
	}
	ahead := r.Position - 1
	attributes.Prepend += uint8(prependsPerRank * min(ahead, maxPrependedRanks))
	attributes.MED = model.Some(min(attributes.MED.Value, maxFirstMED) + uint32(ahead))
	return attributes
}

func (r Rank) String() string {
	if r.Position == 1 {
		return fmt.Sprintf("for single-node affinity it is number 1 of %d, so routers prefer it", r.Nodes)
	}
	return fmt.Sprintf("for single-node affinity it is number %d of %d, "+
		"so routers use it only if no node before it has a route; the first is %s", r.Position, r.Nodes, r.First)
}
