package plan

import (
	"iter"
	"maps"
	"math"
	"net/netip"
	"slices"

	"github.com/fairlead-lb/fairlead/internal/model"
	"github.com/fairlead-lb/fairlead/internal/multimap"
)

// Planner holds the plan of a node and keeps it current. The Set methods record
// what changed; Replan then does work in proportion to that.
type Planner struct {
	host
	services map[model.NamespacedName]*plannedService

	// Where Services meet.
	byKey      multimap.Map[model.FrontendKey, *claim]
	byAddr     multimap.Map[netip.Addr, *plannedService]
	byNodePort multimap.Map[uint16, *plannedService] // TCP only, as the health ports are
	// byExternalPort has the Services with external or load balancer IPs, by their TCP ports. Most share a few.
	byExternalPort map[uint16]Set[model.NamespacedName]
	// withNodePorts are the Services that the node's addresses matter to.
	withNodePorts Set[model.NamespacedName]

	// changed are the Services that a change of their own awaits. They go ahead of
	// outdated, which holds those that a change to the node has reached, and may be all.
	changed  map[model.NamespacedName]model.ServiceState
	outdated Set[model.NamespacedName]

	delta Delta
	// replaced has what each frontend that the present Replan has touched was before it.
	replaced map[model.FrontendKey]*model.Frontend
	counts   Counts
}

// Delta names the answers of a [Planner] that may have changed.
type Delta struct {
	// Frontends are exactly those that differ from before.
	Frontends Set[model.FrontendKey]
	// Bulk says that they follow from a change to the node.
	Bulk bool

	Services    Set[model.NamespacedName]
	Conflicts   Set[model.FrontendKey]
	Addrs       Set[netip.Addr]
	HealthPorts Set[uint16]
	// ClusterAddrs says that those of the nodes, their pods, the routers or the API server have changed.
	ClusterAddrs bool
}

func newDelta() Delta {
	return Delta{
		Frontends:   Set[model.FrontendKey]{},
		Services:    Set[model.NamespacedName]{},
		Conflicts:   Set[model.FrontendKey]{},
		Addrs:       Set[netip.Addr]{},
		HealthPorts: Set[uint16]{},
	}
}

// New returns a Planner that knows of no Service, Node or address.
func New(settings model.PlanSettings) *Planner {
	return &Planner{
		host: host{
			settings:          settings,
			nodes:             map[string]*model.Node{},
			nodeAddrs:         map[netip.Addr]int{},
			mainAddrs:         map[netip.Addr]int{},
			missingSchedulers: Set[model.Scheduler]{},
			retiring:          map[model.NamespacedName]retiringFrontends{},
			foreign:           Set[model.FrontendKey]{},
		},
		services:       map[model.NamespacedName]*plannedService{},
		byExternalPort: map[uint16]Set[model.NamespacedName]{},
		withNodePorts:  Set[model.NamespacedName]{},
		changed:        map[model.NamespacedName]model.ServiceState{},
		outdated:       Set[model.NamespacedName]{},
		delta:          newDelta(),
	}
}

// Pending counts the Services that wait to be planned.
func (p *Planner) Pending() int { return len(p.changed) + len(p.outdated) }

// Awaits reports whether a Service's own change waits to be planned.
func (p *Planner) Awaits(name model.NamespacedName) bool {
	_, waits := p.changed[name]
	return waits
}

// Replan plans waiting Services until it has gone through about budget frontends
// and backends, and returns what has changed since the last call.
func (p *Planner) Replan(budget int) Delta {
	p.replaced = map[model.FrontendKey]*model.Frontend{}
	if len(p.changed) > 0 {
		p.planChanged(budget)
	} else {
		p.delta.Bulk = true
		p.planOutdated(budget)
	}
	p.noteServicesOnLinks()
	return p.takeDelta()
}

// ReplanAll is Replan for every Service that waits.
func (p *Planner) ReplanAll() Delta {
	p.replaced = map[model.FrontendKey]*model.Frontend{}
	p.noteServicesOnLinks()
	for p.Pending() > 0 { // one Service's plan can reach others
		p.planChanged(math.MaxInt)
		p.planOutdated(math.MaxInt)
		p.noteServicesOnLinks()
	}
	return p.takeDelta()
}

// noteServicesOnLinks follows what the Services make of the addresses on this node's links.
func (p *Planner) noteServicesOnLinks() {
	p.noteFloatingVIPs()
	p.noteLinkClusterIPs()
}

func (p *Planner) planChanged(budget int) {
	for name, state := range p.changed {
		if budget <= 0 {
			return
		}
		delete(p.changed, name)
		budget -= p.replace(name, state)
	}
	// Ranging over a map costs as much as it once held.
	if len(p.changed) == 0 {
		p.changed = map[model.NamespacedName]model.ServiceState{}
	}
}

func (p *Planner) planOutdated(budget int) {
	for name := range p.outdated {
		if budget <= 0 {
			return
		}
		budget -= p.replace(name, p.services[name].state())
	}
	p.outdated = Set[model.NamespacedName]{}
}

func (p *Planner) takeDelta() Delta {
	for key, old := range p.replaced {
		if !old.Equal(p.Frontend(key)) {
			p.delta.Frontends.Add(key)
		}
	}
	delta := p.delta
	p.delta = newDelta()
	p.replaced = nil
	return delta
}

// replace plans one Service, and returns the size of that work.
func (p *Planner) replace(name model.NamespacedName, state model.ServiceState) (cost int) {
	delete(p.outdated, name)
	old := p.services[name]
	next := p.planService(state)
	if p.noteRetiring(old, next) {
		next = p.planService(state)
	}
	cost = 1
	if old != nil {
		p.setIndexed(old, false)
		p.counts.count(old, -1)
		delete(p.services, name)
		cost += len(old.claims)
	}
	if next != nil {
		next.keepUnchanged(old)
		p.services[name] = next
		p.setIndexed(next, true)
		p.counts.count(next, +1)
		cost += next.size()
	}
	p.markRivalsOfHealthPortDirty(old, next)
	return cost
}

// setIndexed enters a Service in the indexes or takes it out, and notes in the delta all that this touches.
func (p *Planner) setIndexed(service *plannedService, present bool) {
	p.delta.Services.Add(service.Name)
	for _, c := range service.claims {
		p.setClaimed(c, present)
	}
	for _, addr := range service.Addrs() {
		p.byAddr.Put(addr, service, present)
		p.delta.Addrs.Add(addr)
	}
	if service.HealthPort != 0 {
		p.byHealthPort.Put(service.HealthPort, service, present)
		p.delta.HealthPorts.Add(service.HealthPort)
	}
	for _, port := range service.Ports {
		if port.Protocol == model.TCP && len(service.ExternalIPs)+len(service.LoadBalancerIPs) > 0 {
			p.setExternalPort(port.Port, service.Name, present)
		}
		if port.NodePort == 0 {
			continue
		}
		p.withNodePorts.Put(service.Name, present)
		if port.Protocol != model.TCP {
			continue
		}
		p.byNodePort.Put(port.NodePort, service, present)
		if p.byHealthPort.Count(port.NodePort) > 0 {
			p.delta.HealthPorts.Add(port.NodePort)
		}
	}
}

func (p *Planner) setExternalPort(port uint16, service model.NamespacedName, present bool) {
	if p.byExternalPort[port] == nil {
		p.byExternalPort[port] = Set[model.NamespacedName]{}
	}
	p.byExternalPort[port].Put(service, present)
	if len(p.byExternalPort[port]) == 0 {
		delete(p.byExternalPort, port)
	}
}

func (p *Planner) setClaimed(c *claim, present bool) {
	if _, noted := p.replaced[c.Key]; !noted {
		p.replaced[c.Key] = p.Frontend(c.Key)
	}
	contested := p.byKey.Count(c.Key) > 1
	p.byKey.Put(c.Key, c, present)
	if contested || p.byKey.Count(c.Key) > 1 {
		p.delta.Conflicts.Add(c.Key)
	}
	for port := range p.HealthPortsOf(c.Key) {
		p.delta.HealthPorts.Add(port)
	}
}

// Keys yields the key of every frontend.
func (p *Planner) Keys() iter.Seq[model.FrontendKey] { return p.byKey.Keys() }

// Frontend returns what the kernel should do for key, or nil for nothing.
func (p *Planner) Frontend(key model.FrontendKey) *model.Frontend {
	if winner := p.winner(key); winner != nil {
		return winner.Frontend
	}
	return nil
}

func (p *Planner) winner(key model.FrontendKey) *claim {
	var best *claim
	for c := range p.byKey.Values(key) {
		if best == nil || compareClaims(c, best) < 0 {
			best = c
		}
	}
	return best
}

// Service returns a Service as it was last planned, or nil.
func (p *Planner) Service(name model.NamespacedName) *model.Service {
	if service := p.services[name]; service != nil {
		return service.Service
	}
	return nil
}

// Conflicts returns a problem for each Service that claims key and does not get it.
func (p *Planner) Conflicts(key model.FrontendKey) []model.Problem {
	var problems []model.Problem
	winner := p.winner(key)
	for _, c := range slices.SortedFunc(p.byKey.Values(key), compareClaims) {
		if c.owner != winner.owner && !c.retiring {
			problems = append(problems, c.owner.Problem(model.Issuef(model.PortConflict,
				"%s %s is not served, as it is the %s of Service %s; use another address or port",
				c.Kind, key, winner.Kind, winner.Service)))
		}
	}
	return problems
}

// Problems returns what is wrong with a Service and its slices, taken by themselves.
func (p *Planner) Problems(name model.NamespacedName) []model.Problem {
	service := p.services[name]
	if service == nil {
		return nil
	}
	return service.Object().Problems(service.issues...)
}

// Primary returns this node's main address in each family that it has.
func (p *Planner) Primary() model.PerFamily[netip.Addr] { return p.primary }

// NodeNames yields the name of every Node, in no order.
func (p *Planner) NodeNames() iter.Seq[string] { return maps.Keys(p.nodes) }

// NodeCount counts the Nodes.
func (p *Planner) NodeCount() int { return len(p.nodes) }

// Self returns this node's object, or nil when there is none.
func (p *Planner) Self() *model.Node { return p.nodes[p.settings.NodeName] }
