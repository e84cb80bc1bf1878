package plan

import (
	"net/netip"
	"slices"

	"github.com/fairlead-lb/fairlead/internal/model"
)

// SetService records a Service and all its slices, or that it has gone when svc is nil.
func (p *Planner) SetService(name model.NamespacedName, svc *model.Service, all []*model.Slice) {
	all = slices.SortedFunc(slices.Values(all), func(a, b *model.Slice) int { return a.Name.Compare(b.Name) })
	p.pending[name] = input{svc, all}
	if name == model.APIService {
		p.setAPIServers(&p.apiEndpoints, endpointsOf(all))
	}
}

// SetAPIServer records the addresses at which the agent reaches the API server.
func (p *Planner) SetAPIServer(addrs []netip.AddrPort) { p.setAPIServers(&p.apiURL, addrs) }

func (p *Planner) setAPIServers(list *[]netip.AddrPort, addrs []netip.AddrPort) {
	if slices.Equal(*list, addrs) {
		return
	}
	for _, api := range slices.Concat(*list, addrs) {
		p.reconsider(api.Addr())
		p.reconsiderServices(p.byNodePort[api.Port()])
	}
	*list = addrs
}

// SetRouters records the addresses of the BGP peers.
func (p *Planner) SetRouters(addrs []netip.Addr) {
	if !slices.Equal(p.routers, addrs) {
		p.reconsider(slices.Concat(p.routers, addrs)...)
		p.routers = addrs
	}
}

// SetLinkAddrs records the addresses on this node's links, the preferred ones first.
func (p *Planner) SetLinkAddrs(addrs []netip.Addr) {
	if !slices.Equal(p.linkAddrs, addrs) {
		p.reconsider(slices.Concat(p.linkAddrs, addrs)...)
		p.linkAddrs = addrs
		p.rederive()
	}
}

// SetNode records a Node, or that it has gone when node is nil.
func (p *Planner) SetNode(name string, node *model.Node) {
	old := p.nodes[name]
	p.countAddrs(old, -1)
	p.countAddrs(node, +1)
	if node == nil {
		delete(p.nodes, name)
	} else {
		p.nodes[name] = node
	}

	self := name == p.opts.NodeName
	if self {
		p.rederive()
	}
	was, _ := p.withheld(old)
	if is, _ := p.withheld(node); is == was {
		return
	}
	for addr, claimants := range p.byAddr {
		// Another node's state matters only in choosing where a shared address goes.
		if self || len(claimants) > 1 {
			p.delta.Addrs.add(addr)
		}
	}
}

func (p *Planner) countAddrs(node *model.Node, step int) {
	if node == nil {
		return
	}
	p.reconsider(node.Addrs...)
	for _, addr := range node.Addrs {
		if p.nodeAddrs[addr] += step; p.nodeAddrs[addr] == 0 {
			delete(p.nodeAddrs, addr)
		}
	}
}

// SetSchedulerMissing records that the kernel cannot load a scheduler.
func (p *Planner) SetSchedulerMissing(scheduler model.Scheduler) {
	p.missingSchedulers[scheduler] = true
	for _, sp := range p.services {
		if sp.Scheduler == scheduler {
			p.reconsiderService(sp)
		}
	}
}

// SetForeign records that another program has a virtual server, or no longer has it.
func (p *Planner) SetForeign(key model.FrontendKey, present bool) {
	if p.foreign.add(key); !present {
		delete(p.foreign, key)
	}
	p.reconsider(key.Addr())
}

// rederive plans every Service again if what they all depend on has changed.
func (p *Planner) rederive() {
	old := p.host
	p.derive()
	if old.zone != p.zone || old.primary != p.primary || !slices.Equal(old.nodePortAddrs, p.nodePortAddrs) {
		for _, sp := range p.services {
			p.reconsiderService(sp)
		}
	}
}

// reconsider plans again the Services that name any of addrs.
func (p *Planner) reconsider(addrs ...netip.Addr) {
	for _, addr := range addrs {
		p.reconsiderServices(p.byAddr[addr])
	}
}

func (p *Planner) reconsiderServices(all []*plannedService) {
	for _, sp := range all {
		p.reconsiderService(sp)
	}
}

func (p *Planner) reconsiderService(sp *plannedService) {
	if _, newer := p.pending[sp.Name]; !newer {
		p.pending[sp.Name] = input{sp.Service, sp.slices}
	}
}
