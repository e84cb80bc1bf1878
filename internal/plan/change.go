package plan

import (
	"cmp"
	"net/netip"
	"slices"

	"github.com/fairlead-lb/fairlead/internal/model"
)

// SetService records a Service and all its slices, or that it has gone.
func (p *Planner) SetService(name model.NamespacedName, state model.ServiceState) {
	state.Slices = slices.SortedFunc(slices.Values(state.Slices), func(a, b *model.Slice) int {
		return a.Name.Compare(b.Name)
	})
	p.changed[name] = state
	if name == model.APIService {
		p.setAPIServers(&p.apiEndpoints, endpointsOf(state.Slices))
	}
}

// SetAPIServer records the addresses at which the agent reaches the API server.
func (p *Planner) SetAPIServer(addrs []netip.AddrPort) { p.setAPIServers(&p.apiURL, addrs) }

func (p *Planner) setAPIServers(list *[]netip.AddrPort, addrs []netip.AddrPort) {
	for _, api := range inOneOf(*list, addrs) {
		p.delta.ClusterAddrs = true
		p.markUsersDirty(api.Addr())
		p.markDirty(p.byNodePort.Get(api.Port())...)
	}
	*list = addrs
}

// SetRouters records the addresses of the BGP peers.
func (p *Planner) SetRouters(addrs []netip.Addr) {
	p.noteClusterAddrs(inOneOf(p.routers, addrs))
	p.routers = addrs
}

// SetLinkAddrs records the addresses on this node's links, the preferred ones first.
func (p *Planner) SetLinkAddrs(addrs []netip.Addr) {
	p.noteClusterAddrs(inOneOf(p.linkAddrs, addrs))
	p.linkAddrs = addrs
	p.floatingVIPs = filter(addrs, p.isVIPElsewhere)
	p.noteLinkClusterIPs()
	p.rederive()
}

// SetNode records a Node, or that it has gone when node is nil.
func (p *Planner) SetNode(name string, node *model.Node) {
	before := *cmp.Or(p.nodes[name], &model.Node{})
	after := *cmp.Or(node, &model.Node{})
	delete(p.nodes, name)
	if node != nil {
		p.nodes[name] = node
	}
	if !slices.Equal(before.Addrs, after.Addrs) || before.InternalIPs != after.InternalIPs {
		p.countNodeAddrs(before, -1)
		p.countNodeAddrs(after, +1)
		p.noteClusterAddrs(slices.Concat(before.Addrs, after.Addrs))
	}
	if !slices.Equal(before.PodCIDRs, after.PodCIDRs) {
		p.delta.ClusterAddrs = true
	}
	if name == p.settings.NodeName {
		p.rederive()
	}
}

// noteClusterAddrs takes addresses that the cluster has begun or ceased to need for itself.
func (p *Planner) noteClusterAddrs(changed []netip.Addr) {
	p.markUsersDirty(changed...)
	if len(changed) > 0 {
		p.delta.ClusterAddrs = true
	}
}

func (p *Planner) countNodeAddrs(node model.Node, step int) {
	for _, addr := range node.Addrs {
		addTo(p.nodeAddrs, addr, step)
	}
	for _, addr := range firstOfEachFamily(node.Addrs[:node.InternalIPs]) {
		if addr.IsValid() {
			addTo(p.mainAddrs, addr, step)
		}
	}
}

func addTo(counts map[netip.Addr]int, addr netip.Addr, step int) {
	counts[addr] += step
	if counts[addr] == 0 {
		delete(counts, addr)
	}
}

// SetSchedulerMissing records that the kernel cannot load a scheduler.
func (p *Planner) SetSchedulerMissing(scheduler model.Scheduler) {
	if p.missingSchedulers.Has(scheduler) {
		return
	}
	p.missingSchedulers.Add(scheduler)
	for _, service := range p.services {
		if service.mayUse(scheduler) {
			p.markDirty(service)
		}
	}
}

// SetForeign records that another program has a virtual server, or no longer has it.
func (p *Planner) SetForeign(key model.FrontendKey, present bool) {
	p.foreign.Put(key, present)
	p.markUsersDirty(key.Addr())
	if key.Addr() == p.primary[model.FamilyOf(key.Addr())] {
		p.markUsersBehindNATDirty()
	}
}

// rederive works out again what follows from this node's object and links, and notes the Services that it matters to.
func (p *Planner) rederive() {
	old := p.host
	p.derive()
	if old.zone != p.zone {
		for name := range p.services {
			p.outdated.Add(name)
		}
	}
	p.markUsersDirty(inOneOf(old.ownAddrs, p.ownAddrs)...)
	if old.primary != p.primary {
		p.markUsersBehindNATDirty()
	}
	if slices.Equal(old.nodePortAddrs, p.nodePortAddrs) {
		return
	}
	for name := range p.withNodePorts {
		p.outdated.Add(name)
	}
	if p.limitsNodePorts() {
		for port := range p.byHealthPort.Keys() {
			p.delta.HealthPorts.Add(port)
		}
	}
}

// markUsersBehindNATDirty is for the Services that are served at the primary address in place of one that they name.
func (p *Planner) markUsersBehindNATDirty() {
	if node := p.Self(); node != nil {
		p.markUsersDirty(filter(node.Addrs, p.behindNAT)...)
	}
}

// markRivalsOfHealthPortDirty is for the Services whose own port a health check port comes or ceases to refuse.
func (p *Planner) markRivalsOfHealthPortDirty(old, next *plannedService) {
	if old != nil && next != nil && sameHealthPort(old.Service, next.Service) {
		return
	}
	for _, service := range []*plannedService{old, next} {
		if service == nil || service.HealthPort == 0 {
			continue
		}
		for name := range p.byExternalPort[service.HealthPort] {
			p.markDirty(p.services[name])
		}
	}
}

func sameHealthPort(a, b *model.Service) bool {
	return a.HealthPort == b.HealthPort && a.HealthPortUnreserved == b.HealthPortUnreserved &&
		slices.Equal(a.LoadBalancerIPs, b.LoadBalancerIPs)
}

// markUsersDirty has the Services that name any of addrs planned again.
func (p *Planner) markUsersDirty(addrs ...netip.Addr) {
	for _, addr := range addrs {
		p.markDirty(p.byAddr.Get(addr)...)
	}
}

func (p *Planner) markDirty(services ...*plannedService) {
	for _, service := range services {
		if _, newer := p.changed[service.Name]; !newer {
			p.changed[service.Name] = service.state()
		}
	}
}

// inOneOf returns the items that one list has and the other lacks.
func inOneOf[T comparable](a, b []T) []T {
	if slices.Equal(a, b) {
		return nil
	}
	onlyA := filter(a, func(item T) bool { return !slices.Contains(b, item) })
	onlyB := filter(b, func(item T) bool { return !slices.Contains(a, item) })
	return append(onlyA, onlyB...)
}
