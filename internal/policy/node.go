package policy

import (
	"maps"
	"net/netip"
	"slices"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/fairlead-lb/fairlead/internal/model"
)

// NodePolicy is the policy as one node applies it. The zero value has no Advertisement.
type NodePolicy struct {
	Policy
	labels labels.Set
	// shared has each Announcement that has been made, by how the rules match. Thousands of VIPs have the same.
	shared map[string]*Announcement
}

// Announcement is how one node announces a VIP that Advertisements select. It is never modified once made.
type Announcement struct {
	// Advertisements are those that apply on the node or, if none does, those that keep the VIP back. Oldest first.
	Advertisements []*model.Advertisement
	// Withheld says why none applies.
	Withheld model.Optional[model.RouteReason]
	Layer2   model.Layer2Links
	// BGP are those of the Advertisements that give a route.
	BGP []*model.Advertisement

	bgpRules []*rule
}

// Share is one Advertisement's part in an aggregate.
type Share struct {
	Aggregate     netip.Prefix
	Advertisement *model.Advertisement
}

// Set replaces the Advertisements and the pools, and returns what that may have changed.
func (p *NodePolicy) Set(from model.Policy) Reach {
	before := p.Policy
	p.Policy.Set(from)
	p.shared = nil
	return reachOf(before, p.Policy)
}

// SetNodeLabels records the node's labels, and reports whether other Advertisements now select it.
func (p *NodePolicy) SetNodeLabels(current labels.Set) (matters bool) {
	differs := func(r *rule) bool { return r.SelectsNode(p.labels) != r.SelectsNode(current) }
	matters = slices.ContainsFunc(p.rules, differs)
	p.labels = current
	if matters {
		p.shared = nil
	}
	return matters
}

// Announcement returns nil for a VIP that no Advertisement selects, which follows the flags and the peers.
func (p *NodePolicy) Announcement(vip VIP) *Announcement {
	matches := make([]byte, 0, 64)
	selected := false
	for _, r := range p.rules {
		m := p.match(r, vip)
		matches = append(matches, byte(m))
		selected = selected || m != no
	}
	if !selected {
		return nil
	}
	announcement := p.shared[string(matches)]
	if announcement == nil {
		announcement = p.newAnnouncement(matches)
		if p.shared == nil {
			p.shared = map[string]*Announcement{}
		}
		p.shared[string(matches)] = announcement
	}
	return announcement
}

func (p *NodePolicy) newAnnouncement(matches []byte) *Announcement {
	a := &Announcement{}
	idle := map[model.RouteReason][]*model.Advertisement{}
	for i, r := range p.rules {
		switch m := match(matches[i]); {
		case m == no:
		case !r.Valid():
			idle[model.AdvertisementInvalid] = append(idle[model.AdvertisementInvalid], r.Advertisement)
		case m == undecided:
			idle[model.AdvertisementUndecided] = append(idle[model.AdvertisementUndecided], r.Advertisement)
		case !r.SelectsNode(p.labels):
			idle[model.NodeNotSelected] = append(idle[model.NodeNotSelected], r.Advertisement)
		default:
			a.add(r)
		}
	}
	if len(a.Advertisements) == 0 {
		gravest := slices.Min(slices.Collect(maps.Keys(idle)))
		a.Withheld = model.Some(gravest)
		a.Advertisements = idle[gravest]
	}
	return a
}

func (a *Announcement) add(r *rule) {
	a.Advertisements = append(a.Advertisements, r.Advertisement)
	if r.BGP != nil {
		a.BGP = append(a.BGP, r.Advertisement)
		a.bgpRules = append(a.bgpRules, r)
		return
	}
	a.Layer2.BySubnet = a.Layer2.BySubnet || r.Layer2.BySubnet
	a.Layer2.Names = append(a.Layer2.Names, r.Layer2.Names...)
	slices.Sort(a.Layer2.Names)
	a.Layer2.Names = slices.Compact(a.Layer2.Names)
}

// Shares returns the aggregates that the Advertisements ask for in place of a VIP's host route.
func (a *Announcement) Shares(vip netip.Addr) []Share {
	var shares []Share
	for _, r := range a.bgpRules {
		if aggregate, usable := r.aggregateOf(vip); usable {
			shares = append(shares, Share{aggregate, r.Advertisement})
		}
	}
	return shares
}

// AggregateLengths returns the prefix lengths that any Advertisement asks for, each once.
func (p *Policy) AggregateLengths() model.PerFamily[[]int] {
	var lengths model.PerFamily[[]int]
	for _, r := range p.rules {
		if r.BGP == nil {
			continue
		}
		for family, bits := range r.BGP.Aggregate {
			if bits > 0 && !slices.Contains(lengths[family], bits) {
				lengths[family] = append(lengths[family], bits)
			}
		}
	}
	return lengths
}
