package announce

import (
	"net/netip"
	"slices"

	"github.com/fairlead-lb/fairlead/internal/model"
	"github.com/fairlead-lb/fairlead/internal/plan"
	"github.com/fairlead-lb/fairlead/internal/policy"
)

// SetPolicy records the Advertisements and the pools.
func (d *Decider) SetPolicy(current model.Policy) {
	wasEmpty := d.policy.IsEmpty()
	d.policy.Set(current)
	if wasEmpty && d.policy.IsEmpty() {
		return
	}
	d.aggregates.setLengths(d.policy.AggregateLengths(), d.routable)
	d.markRoutableDirty()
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

// noteNodeLabels keeps the last ones when the Node goes. Its routes go then for another reason.
func (d *Decider) noteNodeLabels() {
	if self := d.node.self; self != d.labelled && self != nil {
		d.labelled = self
		if d.policy.SetNodeLabels(self.Labels) {
			d.markRoutableDirty()
		}
	}
}

func (d *Decider) markRoutableDirty() {
	for addr := range d.routable {
		d.dirtyAddrs.Add(addr)
	}
}

// announcementOf returns nil for a VIP that no Advertisement selects.
func (d *Decider) announcementOf(addr netip.Addr, users []plan.VIPUser) *policy.Announcement {
	if d.policy.IsEmpty() {
		return nil
	}
	vip := policy.VIP{Addr: addr, Kind: users[0].Kind}
	for _, user := range users {
		vip.Services = append(vip.Services, user.Service)
	}
	return d.policy.Announcement(vip)
}

// needsHostRoute reports whether an aggregate cannot stand for a VIP: it would
// draw the traffic to nodes with no endpoint, or lack what the annotations ask.
func needsHostRoute(owner *model.Service, users []plan.VIPUser) bool {
	return slices.ContainsFunc(users, plan.VIPUser.Local) || !owner.Attributes.Equal(model.Attributes{})
}
