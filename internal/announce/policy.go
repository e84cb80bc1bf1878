package announce

import (
	"net/netip"

	"github.com/fairlead-lb/fairlead/internal/model"
	"github.com/fairlead-lb/fairlead/internal/plan"
	"github.com/fairlead-lb/fairlead/internal/policy"
)

// SetPolicy records the Advertisements and the pools.
func (d *Decider) SetPolicy(current model.Policy) {
	reach := d.policy.Set(current)
	if reach.IsEmpty() {
		return
	}
	d.aggregates.setLengths(d.policy.AggregateLengths(), d.routable)
	for addr := range d.routable {
		if reach.Contains(addr) {
			d.dirtyAddrs.Add(addr)
		}
	}
}

// SetNamespaces records the labels of some Namespaces, with nil for one that has gone.
func (d *Decider) SetNamespaces(changes map[string]*model.Labels) {
	matter := plan.Set[string]{}
	for name, labels := range changes {
		matter.Put(name, d.policy.SetNamespace(name, labels))
	}
	if len(matter) == 0 {
		return
	}
	for addr := range d.planner.AddrsIn(matter) {
		if d.routable[addr] != nil {
			d.dirtyAddrs.Add(addr)
		}
	}
}

// noteNode follows what the policy needs of this node. It keeps the last labels when the Node goes.
func (d *Decider) noteNode() {
	self := d.node.self
	if self == d.labelled || self == nil {
		return
	}
	d.labelled = self
	if d.policy.SetNodeLabels(self.Labels) {
		d.markRoutableDirty()
	}
}

func (d *Decider) markRoutableDirty() {
	for addr := range d.routable {
		d.dirtyAddrs.Add(addr)
	}
}

// applyPolicy notes how the Advertisements, if any select it, have this node announce a VIP.
func (d *Decider) applyPolicy(vip *routableVIP, addr netip.Addr, users []plan.VIPUser) {
	if d.policy.IsEmpty() {
		return
	}
	selected := policy.VIP{Addr: addr, Kind: users[0].Kind}
	for _, user := range users {
		selected.Services = append(selected.Services, user.Service)
	}
	vip.announcement = d.policy.Announcement(selected)
	if vip.announcement != nil {
		vip.shares = vip.announcement.Shares(addr)
		vip.needsHostRoute = selected.NeedsHostRoute()
	}
}
