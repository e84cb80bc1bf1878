package model

import (
	"time"

	"go4.org/netipx"
	"k8s.io/apimachinery/pkg/labels"
)

// Advertisement says how some VIPs are announced. It is never modified once made.
type Advertisement struct {
	Object
	Generation int64
	Created    time.Time

	// A VIP must match each of these that is not nil. In an invalid Advertisement they
	// are what could be read, and so match at least what was meant.
	PoolNames                   []string
	Pools, Services, Namespaces labels.Selector
	// Nodes is nil for all.
	Nodes labels.Selector

	// One of these two is set, unless it is invalid.
	BGP    *BGPAdvertisement
	Layer2 Layer2Links

	// Issues make it invalid: it still selects its VIPs, and announces none.
	Issues []Issue
}

// BGPAdvertisement says which peers get a route, and what it carries.
type BGPAdvertisement struct {
	Peers           []string // with none, all
	Communities     []Community
	LocalPreference Optional[uint32]
	// Aggregate is a prefix length, or 0 for host routes.
	Aggregate PerFamily[int]
}

// CompareAge orders Advertisements by their [Seniority].
func (a *Advertisement) CompareAge(other *Advertisement) int {
	return Seniority{a.Created, a.Name}.Compare(Seniority{other.Created, other.Name})
}

// Valid reports whether it announces what it selects.
func (a *Advertisement) Valid() bool { return len(a.Issues) == 0 }

// SelectsByPool reports whether it takes only the addresses of some pools.
func (a *Advertisement) SelectsByPool() bool { return len(a.PoolNames) > 0 || a.Pools != nil }

// SelectsNode reports whether a node with these labels announces in this way.
func (a *Advertisement) SelectsNode(node labels.Labels) bool {
	return a.Nodes == nil || a.Nodes.Matches(node)
}

// PoolAddresses is what an Advertisement needs of an AddressPool. It is never modified once made.
type PoolAddresses struct {
	Name    string
	Created time.Time
	Labels  Labels
	Ranges  []netipx.IPRange
	// Incomplete says that some of its addresses cannot be read, and so are not among Ranges.
	Incomplete bool
}

// CompareAge orders pools by their [Seniority].
func (p *PoolAddresses) CompareAge(other *PoolAddresses) int {
	seniority := func(p *PoolAddresses) Seniority { return Seniority{p.Created, NamespacedName{Name: p.Name}} }
	return seniority(p).Compare(seniority(other))
}

// Policy is all the Advertisements, and the pools that they may select.
type Policy struct {
	Advertisements []*Advertisement
	Pools          []*PoolAddresses
	// PoolsUnknown says that the pools have never been listed, so any address may lie in any.
	PoolsUnknown bool
}
