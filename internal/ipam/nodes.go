package ipam

import (
	"cmp"
	"maps"
	"net/netip"
	"slices"

	"github.com/fairlead-lb/fairlead/internal/model"
)

// nodeClass is what the class NodeAddresses needs.
type nodeClass struct {
	nodes    map[model.NamespacedName]*model.AllocatorNode
	slices   map[model.NamespacedName]*model.AllocatorSlice
	slicesOf map[model.NamespacedName][]*model.AllocatorSlice

	members   map[*serviceState]bool
	refusals  map[model.NamespacedName]model.Issue // the members that do not get their ports
	unsettled bool
}

func (b *State) setNode(name model.NamespacedName, node *model.AllocatorNode) {
	for step, n := range map[int]*model.AllocatorNode{+1: node, -1: b.nodes[name]} {
		for i := 0; n != nil && i < len(n.Addrs); i++ {
			b.adjust(n.Addrs[i], func(u *addrUse) { u.reserved += step })
			b.enqueue(slices.Collect(maps.Keys(cmp.Or(b.uses[n.Addrs[i]], &addrUse{}).holders))...)
		}
	}
	put(b.nodes, name, node)
	b.enqueue(slices.Collect(maps.Keys(b.members))...)
}

func (b *State) setSlice(name model.NamespacedName, slice *model.AllocatorSlice) {
	if old := b.slices[name]; old != nil {
		b.setSlicesOf(old.Service, slices.DeleteFunc(b.slicesOf[old.Service], func(s *model.AllocatorSlice) bool { return s == old }))
	}
	if put(b.slices, name, slice); slice != nil {
		b.setSlicesOf(slice.Service, append(b.slicesOf[slice.Service], slice))
	}
}

func (b *State) setSlicesOf(service model.NamespacedName, all []*model.AllocatorSlice) {
	if b.slicesOf[service] = all; len(all) == 0 {
		delete(b.slicesOf, service)
	}
	if e := b.services[service]; b.members[e] {
		b.enqueue(e)
	}
}

func (b *State) setMember(old, e *serviceState) {
	was, is := b.members[old], e != nil && e.Class == model.NodeAddressClass
	if delete(b.members, old); is {
		b.members[e] = true
	}
	same := was && is && old.UID == e.UID && slices.Equal(old.Ports, e.Ports) && b.elsewhere(old) == b.elsewhere(e)
	b.unsettled = b.unsettled || (was || is) && !same
}

// elsewhere reports whether a Service has an address that is no node's, from before the default class was changed.
func (b *State) elsewhere(e *serviceState) bool {
	return !e.UsesNodeAddrs && slices.ContainsFunc(e.StatusIPs, func(addr netip.Addr) bool { return cmp.Or(b.uses[addr], &addrUse{}).reserved == 0 })
}

// misdescribed reports whether the status is wrong about the kind of its addresses, or the ports granted on them.
func (b *State) misdescribed(e *serviceState) bool {
	if e.Class == model.PoolClass {
		return e.UsesNodeAddrs
	}
	return !b.elsewhere(e) && (!e.UsesNodeAddrs || !slices.Equal(e.Granted, e.Ports))
}

// settlePorts gives each port to the oldest Service that can have all of its own.
func (b *State) settlePorts() {
	if !b.unsettled {
		return
	}
	before, owners := b.refusals, map[model.ProtocolPort]*serviceState{}
	b.refusals, b.unsettled = map[model.NamespacedName]model.Issue{}, false
	for _, e := range oldestFirst(b.members) {
		if fault := b.refusePorts(e, owners); fault != nil {
			b.refusals[e.Name] = *fault
		} else if !b.elsewhere(e) {
			for _, port := range e.Ports {
				owners[port] = e
			}
		}
		if b.refusals[e.Name] != before[e.Name] {
			b.enqueue(e)
		}
	}
}

func (b *State) refusePorts(e *serviceState, owners map[model.ProtocolPort]*serviceState) *model.Issue {
	if !b.options.NodeAddresses {
		return faultf(model.NoPool, "the class %s is turned off; run the allocator with --node-addresses, or use another class", model.NodeAddressClass)
	}
	for _, port := range e.Ports {
		if slices.ContainsFunc(b.options.RefusedPorts, func(r model.PortRange) bool { return r.Contains(port.Number) }) {
			return faultf(model.PortConflict, "spec.ports: %d is kept for the nodes' own programs, so the Service has no address; use another port, "+
				"or change the allocator's --refused-ports", port.Number)
		}
		if owner := owners[port]; owner != nil {
			return faultf(model.PortConflict, "spec.ports: the older %s has %d/%s on the nodes, so this one has no address; use another port, or delete that Service",
				owner.Object, port.Number, port.Protocol)
		}
	}
	return nil
}

// fromNodes returns the addresses of the nodes that can serve a Service.
func (b *State) fromNodes(e *serviceState) ([]netip.Addr, []model.Issue) {
	if b.elsewhere(e) {
		return e.StatusIPs, []model.Issue{model.Issuef(model.AddressOutsidePool, "the Service keeps %v, though the default class is now %s; "+
			"to give that up, change its type to ClusterIP and back", e.StatusIPs, model.NodeAddressClass)}
	}
	if fault, refused := b.refusals[e.Name]; refused {
		return nil, []model.Issue{fault}
	}
	var addrs []netip.Addr
	add := func(node *model.AllocatorNode, family model.Family) {
		if node != nil && node.Public[family].IsValid() && slices.Contains(e.Families, family) {
			addrs = append(addrs, node.Public[family])
		}
	}
	if e.Local {
		for _, slice := range b.slicesOf[e.Name] {
			for _, name := range slice.Nodes {
				add(b.nodes[model.NamespacedName{Name: name}], slice.Family)
			}
		}
	} else {
		for _, node := range b.nodes {
			add(node, model.IPv4)
			add(node, model.IPv6)
		}
	}
	slices.SortFunc(addrs, netip.Addr.Compare)
	if len(addrs) == 0 && !e.Local {
		return nil, []model.Issue{model.Issuef(model.NoPool, "no node is Ready, eligible for load balancers, and has an address of the "+
			"Service's family; check the allocator's --node-selector and --ignore-exclude-lb")}
	}
	return slices.Compact(addrs), nil
}
