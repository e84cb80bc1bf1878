package announce

import (
	"maps"
	"net/netip"
	"slices"

	"github.com/fairlead-lb/fairlead/internal/model"
	"github.com/fairlead-lb/fairlead/internal/plan"
	"github.com/fairlead-lb/fairlead/internal/policy"
)

// An aggregate draws traffic for every address in it. So it is advertised while this node serves a VIP that asks
// for it, has no fault at any VIP that it draws, and refuses the addresses that no Service holds.

// hindrance is why the kernel does not serve a VIP that an aggregate would draw to this node. Later ones are graver.
type hindrance uint8

const (
	unhindered hindrance = iota
	// untried is a new Service. No node serves it yet, so to withdraw would help no client.
	untried
	// failed lasts, and may well be so on every node.
	failed
	// lost is being repaired, as after a flush.
	lost
)

// membership is what one VIP gives to the aggregates that hold it.
type membership struct {
	shares    []policy.Share
	served    bool
	hindrance hindrance
}

// aggregate is a prefix that some VIP asks for.
type aggregate struct {
	members plan.Set[netip.Addr]
	served  map[*model.Advertisement]int // counts the members that this node serves

	askedBy    model.Object // one of the Advertisements
	clusterUse string       // what the cluster needs some of its addresses for, if anything

	decided bool
	offered []*model.Advertisement // nil while it is withheld
	// replaced says that its members have host routes in its place.
	replaced bool
}

// aggregateTable follows the VIPs' memberships, with work in proportion to their changes.
type aggregateTable struct {
	lengths  model.PerFamily[[]int]
	byPrefix map[netip.Prefix]*aggregate
	// hindered counts the VIPs in each prefix of those lengths, whether or not they ask for it.
	hindered map[netip.Prefix][lost + 1]int
	dirty    plan.Set[netip.Prefix]

	refusals *Refusals      // nil if they have changed
	refused  []netip.Prefix // by the kernel
}

func newAggregateTable() aggregateTable {
	return aggregateTable{
		byPrefix: map[netip.Prefix]*aggregate{},
		hindered: map[netip.Prefix][lost + 1]int{},
		dirty:    plan.Set[netip.Prefix]{},
	}
}

// count enters a VIP with a step of 1, and takes it out with -1.
func (t *aggregateTable) count(vip netip.Addr, m membership, step int) {
	t.countHindrance(vip, m.hindrance, step)
	for _, share := range m.shares {
		a := t.byPrefix[share.Aggregate]
		if a == nil {
			a = &aggregate{members: plan.Set[netip.Addr]{}, served: map[*model.Advertisement]int{}}
			t.byPrefix[share.Aggregate] = a
			t.refusals = nil
		}
		a.askedBy = share.Advertisement.Object
		t.dirty.Add(share.Aggregate)
		a.members.Put(vip, step > 0)
		if m.served {
			a.served[share.Advertisement] += step
		}
		if a.served[share.Advertisement] == 0 {
			delete(a.served, share.Advertisement)
		}
	}
}

func (t *aggregateTable) countHindrance(vip netip.Addr, h hindrance, step int) {
	if h == unhindered {
		return
	}
	for _, bits := range t.lengths[model.FamilyOf(vip)] {
		prefix := netip.PrefixFrom(vip, bits).Masked()
		counts := t.hindered[prefix]
		counts[h] += step
		t.hindered[prefix] = counts
		if counts == [lost + 1]int{} {
			delete(t.hindered, prefix)
		}
		if t.byPrefix[prefix] != nil {
			t.dirty.Add(prefix)
		}
	}
}

// setLengths counts the hindrances anew.
func (t *aggregateTable) setLengths(lengths model.PerFamily[[]int], vips map[netip.Addr]*routableVIP) {
	t.lengths = lengths
	clear(t.hindered)
	for addr, vip := range vips {
		t.countHindrance(addr, vip.hindrance, +1)
	}
}

func (t *aggregateTable) markAllDirty() {
	for prefix := range t.byPrefix {
		t.dirty.Add(prefix)
	}
}

// decideAggregates returns the changes to their routes, and the VIPs that gain or lose a host route by that.
func (d *Decider) decideAggregates() (changes []PrefixDecision, reached plan.Set[netip.Addr]) {
	t := &d.aggregates
	reached = plan.Set[netip.Addr]{}
	for prefix := range t.dirty {
		a := t.byPrefix[prefix]
		before := *a
		if !a.decided {
			// After an edit, the members keep the host routes that they have until it is advertised.
			a.replaced = d.node.forwarder.Started
			a.decided = true
			d.checkClusterUse(prefix, a)
		}
		d.decideAggregate(prefix, a)
		if a.replaced != before.replaced {
			maps.Copy(reached, a.members)
		}
		if !slices.Equal(a.offered, before.offered) {
			changes = append(changes, d.aggregateDecision(prefix, a, before))
		}
		if len(a.members) == 0 {
			delete(t.byPrefix, prefix)
			t.refusals = nil
		}
	}
	t.dirty = plan.Set[netip.Prefix]{}
	return changes, reached
}

func (d *Decider) decideAggregate(prefix netip.Prefix, a *aggregate) {
	hindered := d.aggregates.hindered[prefix]
	_, refused := slices.BinarySearchFunc(d.aggregates.refused, prefix, netip.Prefix.Compare)
	usable := (refused || d.options.AssumeServed) && a.clusterUse == "" && hindered[failed] == 0
	goingOn := a.offered != nil || d.resuming
	firstPass := hindered[untried] > 0 && !d.node.forwarder.Started

	a.offered = nil
	switch {
	case len(a.served) == 0, hindered[lost] > 0:
		// Host routes from a node under repair would draw all the traffic away from the other nodes' aggregate.
		a.replaced = a.replaced && len(a.served) > 0
	case !goingOn && (firstPass || d.reportsUnread):
	case usable:
		a.offered = slices.SortedFunc(maps.Keys(a.served), (*model.Advertisement).CompareAge)
		a.replaced = false
	default:
		// One Service that no node can program must not take the routes of all its neighbours.
		a.replaced = true
	}
}

func (d *Decider) aggregateDecision(prefix netip.Prefix, a *aggregate, before aggregate) PrefixDecision {
	decision := PrefixDecision{Prefix: prefix, Offer: model.Offer{Advertisements: a.offered}}
	hindered := d.aggregates.hindered[prefix]
	switch {
	case len(a.offered) >= max(1, len(before.offered)):
		decision.Change = Widened
	case len(a.offered) > 0:
		decision.Change = Narrowed
	case !a.replaced && hindered[failed]+hindered[lost] > 0, d.conditions.withheld.Set:
		decision.Change = Withdrawn
		decision.Reason = model.NotApplied
	default:
		decision.Change = Superseded
	}
	return decision
}

// hindranceOf is for a VIP that every node is to serve. A Local one has host routes, which draw its traffic instead.
func (d *Decider) hindranceOf(reason model.RouteReason, users []plan.VIPUser) hindrance {
	switch {
	case slices.ContainsFunc(users, plan.VIPUser.Local):
		return unhindered
	case reason == model.Stuck:
		return failed
	case reason != model.NotApplied:
		return unhindered
	}
	gravest := untried
	for _, user := range users {
		if user.Blocked {
			gravest = max(gravest, failed)
		}
		for _, key := range user.Frontends {
			gravest = max(gravest, d.frontends.entries[key].hindrance)
		}
	}
	return gravest
}
