package explain

import (
	"net/netip"
	"slices"

	"github.com/fairlead-lb/fairlead/internal/model"
)

// entry is one way in which clients come to a Service.
type entry struct {
	kind   model.FrontendKind
	family model.Family
	// addr is not valid if clients come to any node's address, or if the Service has none.
	addr netip.Addr
	// balancer is the address or the name of a load balancer that passes connections on to the NodePorts.
	balancer string
	ports    []model.Port
}

func (e entry) address() string {
	if e.addr.IsValid() {
		return e.addr.String()
	}
	return e.balancer
}

func (e entry) key(port model.Port) model.FrontendKey {
	number := port.Port
	if e.kind == model.NodePort {
		number = port.NodePort
	}
	return model.KeyOf(netip.AddrPortFrom(e.addr, number), port.Protocol)
}

// entriesOf returns those that a Service of its type is for. So a ClusterIP counts only if there is no other.
func entriesOf(service *model.InspectedService) []entry {
	proxied := service.Proxied
	if proxied == nil {
		return []entry{unserved(service)}
	}
	var entries []entry
	switch {
	case service.LoadBalancer && proxied.UsesNodeAddrs && len(proxied.LoadBalancerIPs) > 0:
		entries = atAnyNode(proxied, model.LoadBalancerIP, proxied.LoadBalancerIPs)
	case service.LoadBalancer:
		entries = append(atEach(proxied, model.LoadBalancerIP), atBalancers(service)...)
		if len(entries) == 0 {
			entries = []entry{unserved(service)}
		}
	case slices.ContainsFunc(proxied.Ports, func(port model.Port) bool { return port.NodePort != 0 }):
		entries = atAnyNode(proxied, model.NodePort, proxied.ClusterIPs)
	}
	entries = append(entries, atEach(proxied, model.ExternalIP)...)
	if len(entries) == 0 {
		entries = atEach(proxied, model.ClusterIP)
	}
	if len(entries) == 0 {
		return []entry{unserved(service)}
	}
	return entries
}

// unserved stands for the address that a Service lacks.
func unserved(service *model.InspectedService) entry {
	if service.LoadBalancer {
		return entry{kind: model.LoadBalancerIP}
	}
	return entry{kind: model.ClusterIP}
}

func atEach(service *model.Service, kind model.FrontendKind) []entry {
	var entries []entry
	for _, addr := range service.AddrsOf(kind) {
		entries = append(entries, entry{kind: kind, family: model.FamilyOf(addr), addr: addr, ports: service.Ports})
	}
	return entries
}

// atAnyNode has an entry for each family of the addresses.
func atAnyNode(service *model.Service, kind model.FrontendKind, addrs []netip.Addr) []entry {
	var entries []entry
	for _, family := range model.Families {
		if slices.ContainsFunc(addrs, func(addr netip.Addr) bool { return model.FamilyOf(addr) == family }) {
			entries = append(entries, entry{kind: kind, family: family, ports: service.Ports})
		}
	}
	return entries
}

func atBalancers(service *model.InspectedService) []entry {
	var entries []entry
	for _, balancer := range service.Balancers {
		e := entry{kind: model.LoadBalancerIP, balancer: balancer, ports: service.Proxied.Ports}
		if clusterIPs := service.Proxied.ClusterIPs; len(clusterIPs) > 0 {
			e.family = model.FamilyOf(clusterIPs[0])
		}
		entries = append(entries, e)
	}
	return entries
}

// entryAt returns the entry of a Service that was found by an address.
func entryAt(service *model.InspectedService, at netip.AddrPort) entry {
	proxied := service.Proxied
	if proxied == nil {
		return unserved(service)
	}
	entries := slices.Concat(atEach(proxied, model.ClusterIP), atEach(proxied, model.LoadBalancerIP),
		atEach(proxied, model.ExternalIP), atBalancers(service))
	entries = slices.DeleteFunc(entries, func(e entry) bool { return e.address() != at.Addr().String() })
	if len(entries) == 0 && slices.Contains(service.Ingress, at.Addr()) {
		return unserved(service)
	}
	nodePort := entry{kind: model.NodePort, family: model.FamilyOf(at.Addr()), addr: at.Addr(), ports: proxied.Ports}
	entries = append(entries, nodePort)
	for _, e := range entries {
		isOther := func(port model.Port) bool { return e.key(port).Port() != at.Port() }
		e.ports = slices.DeleteFunc(slices.Clone(e.ports), isOther)
		if len(e.ports) > 0 && at.Port() != 0 {
			return e
		}
	}
	return entries[0] // no port was given, or the health port
}
