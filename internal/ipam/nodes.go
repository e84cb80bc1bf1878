package ipam

import (
	"maps"
	"net/netip"
	"slices"

	"github.com/fairlead-lb/fairlead/internal/model"
)

// nodeClass is what [model.NodeAddressClass] needs.
type nodeClass struct {
	nodes    map[model.NamespacedName]*model.AllocatorNode
	slices   map[model.NamespacedName]*model.AllocatorSlice
	slicesOf map[model.NamespacedName][]*model.AllocatorSlice // by Service

	nodeAddrServices serviceSet
	refusals         map[model.NamespacedName]model.Issue // of those Services that do not get their ports
	portsDirty       bool
}

func newNodeClass() nodeClass {
	return nodeClass{
		nodes:            map[model.NamespacedName]*model.AllocatorNode{},
		slices:           map[model.NamespacedName]*model.AllocatorSlice{},
		slicesOf:         map[model.NamespacedName][]*model.AllocatorSlice{},
		nodeAddrServices: serviceSet{},
	}
}

func (s *State) setNode(name model.NamespacedName, node *model.AllocatorNode) {
	s.countNode(node, +1) // before the old one goes, so that what both have is never free
	s.countNode(s.nodes[name], -1)
	setOrDelete(s.nodes, name, node)
	var reserved *model.Reservations
	if node != nil {
		reserved = &node.Reserved
	}
	s.reservations.set(model.ReservationSource{Resource: "nodes", Name: name}, reserved)
	s.enqueueAll(maps.Keys(s.nodeAddrServices))
}

func (s *State) countNode(node *model.AllocatorNode, delta int) {
	if node == nil {
		return
	}
	for _, addr := range node.Addrs {
		s.countReserved(addr, delta)
		s.enqueueAll(maps.Keys(s.useOf(addr).holders))
	}
}

func (s *State) setSlice(name model.NamespacedName, slice *model.AllocatorSlice) {
	if old := s.slices[name]; old != nil {
		isOld := func(other *model.AllocatorSlice) bool { return other == old }
		s.setSlicesOf(old.Service, slices.DeleteFunc(s.slicesOf[old.Service], isOld))
	}
	setOrDelete(s.slices, name, slice)
	if slice != nil {
		s.setSlicesOf(slice.Service, append(s.slicesOf[slice.Service], slice))
	}
}

func (s *State) setSlicesOf(service model.NamespacedName, all []*model.AllocatorSlice) {
	if len(all) == 0 {
		delete(s.slicesOf, service)
	} else {
		s.slicesOf[service] = all
	}
	if svc := s.services[service]; s.nodeAddrServices[svc] {
		s.enqueue(svc)
	}
}

// setNodeAddrService replaces one version of a Service with the next. Either may be nil, or of another class.
func (s *State) setNodeAddrService(old, svc *serviceState) {
	wasInClass := s.nodeAddrServices[old]
	isInClass := svc != nil && svc.Class == model.NodeAddressClass
	delete(s.nodeAddrServices, old)
	if isInClass {
		s.nodeAddrServices[svc] = true
	}
	if wasInClass != isInClass || isInClass && !s.samePortRequest(old, svc) {
		s.portsDirty = true
	}
}

func (s *State) samePortRequest(a, b *serviceState) bool {
	return a.UID == b.UID && slices.Equal(a.Ports, b.Ports) && s.takesPorts(a) == s.takesPorts(b)
}

func (s *State) takesPorts(svc *serviceState) bool {
	return !s.hasNonNodeIP(svc) && !svc.withheldFromNodes()
}

// hasNonNodeIP reports whether a Service has an address that is no node's, from before the default class was changed.
func (s *State) hasNonNodeIP(svc *serviceState) bool {
	notReserved := func(addr netip.Addr) bool { return s.useOf(addr).reserved == 0 }
	return !svc.UsesNodeAddrs && slices.ContainsFunc(svc.StatusIPs, notReserved)
}

// withheldFromNodes reports whether bad input keeps the Service from being published.
// One that is published already goes on following the nodes.
func (svc *serviceState) withheldFromNodes() bool { return len(svc.Issues) > 0 && !svc.UsesNodeAddrs }

// statusOutdated reports whether the status is wrong about the kind of its addresses, or the ports granted on them.
func (s *State) statusOutdated(svc *serviceState) bool {
	if svc.Class == model.PoolClass {
		return svc.UsesNodeAddrs
	}
	if svc.withheldFromNodes() {
		return false
	}
	return !s.hasNonNodeIP(svc) && (!svc.UsesNodeAddrs || !slices.Equal(svc.Granted, svc.Ports))
}

// grantPorts gives each port to the oldest Service that can have all of its own.
func (s *State) grantPorts() {
	if !s.portsDirty {
		return
	}
	s.portsDirty = false
	previous := s.refusals
	s.refusals = map[model.NamespacedName]model.Issue{}
	owners := map[model.ProtocolPort]*serviceState{}
	for _, svc := range oldestFirst(s.nodeAddrServices) {
		if issue := s.checkPorts(svc, owners); issue != nil {
			s.refusals[svc.Name] = *issue
		} else if s.takesPorts(svc) {
			for _, port := range svc.Ports {
				owners[port] = svc
			}
		}
		if s.refusals[svc.Name] != previous[svc.Name] {
			s.enqueue(svc)
		}
	}
}

// checkPorts says why a Service cannot have its ports on the nodes.
func (s *State) checkPorts(svc *serviceState, owners map[model.ProtocolPort]*serviceState) *model.Issue {
	if !s.settings.NodeAddresses {
		return issuef(model.NoPool,
			"the class %s is turned off; run the allocator with --node-addresses, or use another class",
			model.NodeAddressClass)
	}
	for _, port := range svc.Ports {
		hasPort := func(r model.PortRange) bool { return r.Contains(port.Number) }
		if slices.ContainsFunc(s.settings.RefusedPorts, hasPort) {
			return issuef(model.PortConflict,
				"spec.ports: %d is kept for the nodes' own programs, so the Service has no address; "+
					"use another port, or change the allocator's --refused-ports", port.Number)
		}
		if owner := owners[port]; owner != nil {
			return issuef(model.PortConflict,
				"spec.ports: the older %s has %d/%s on the nodes, so this one has no address; "+
					"use another port, or delete that Service", owner.Object, port.Number, port.Protocol)
		}
	}
	return nil
}

// fromNodes returns the addresses of the nodes that can serve a Service.
func (s *State) fromNodes(svc *serviceState) ([]netip.Addr, []model.Issue) {
	if s.hasNonNodeIP(svc) {
		issue := model.Issuef(model.AddressOutsidePool, "the Service keeps %v, though the default class is now %s; "+
			"to give that up, change its type to ClusterIP and back", svc.StatusIPs, model.NodeAddressClass)
		return svc.StatusIPs, []model.Issue{issue}
	}
	if svc.withheldFromNodes() {
		return svc.StatusIPs, svc.Issues
	}
	if issue, refused := s.refusals[svc.Name]; refused {
		return nil, []model.Issue{issue}
	}
	addrs := s.servingNodeAddrs(svc)
	if len(addrs) == 0 && !svc.Local {
		issue := model.Issuef(model.NoPool,
			"no node is Ready, eligible for load balancers, and has an address of the Service's family; "+
				"check the allocator's --node-selector and --ignore-exclude-lb")
		return nil, []model.Issue{issue}
	}
	return addrs, nil
}

func (s *State) servingNodeAddrs(svc *serviceState) []netip.Addr {
	var addrs []netip.Addr
	add := func(node *model.AllocatorNode, family model.Family) {
		if node != nil && node.Public[family].IsValid() && slices.Contains(svc.Families, family) {
			addrs = append(addrs, node.Public[family])
		}
	}
	if svc.Local {
		for _, slice := range s.slicesOf[svc.Name] {
			for _, name := range slice.Nodes {
				add(s.nodes[model.NamespacedName{Name: name}], slice.Family)
			}
		}
	} else {
		for _, node := range s.nodes {
			add(node, model.IPv4)
			add(node, model.IPv6)
		}
	}
	slices.SortFunc(addrs, netip.Addr.Compare)
	return slices.Compact(addrs)
}
