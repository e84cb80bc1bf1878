package plan

import (
	"iter"
	"maps"
	"net/netip"
	"slices"

	"github.com/fairlead-lb/fairlead/internal/model"
)

// Planner holds the plan of a node and keeps it current. The Set methods record
// what changed; Replan then does work in proportion to that.
type Planner struct {
	host
	services map[model.NamespacedName]*plannedService

	// Where Services meet.
	byKey        index[model.FrontendKey, *model.Frontend]
	byAddr       index[netip.Addr, *plannedService]
	byHealthPort index[uint16, *plannedService]
	byNodePort   index[uint16, *plannedService] // TCP only, as the health ports are

	pending map[model.NamespacedName]input
	delta   Delta
	counts  Counts
}

// input is a Service with its slices. A nil Service is one that has gone.
type input struct {
	svc    *model.Service
	slices []*model.Slice
}

// Delta names the answers of a [Planner] that may have changed.
type Delta struct {
	Services    set[model.NamespacedName]
	Frontends   set[model.FrontendKey]
	Addrs       set[netip.Addr]
	HealthPorts set[uint16]
}

// NewDelta returns an empty Delta.
func NewDelta() Delta {
	return Delta{set[model.NamespacedName]{}, set[model.FrontendKey]{}, set[netip.Addr]{}, set[uint16]{}}
}

// Applied reports whether the kernel holds the frontend as planned.
type Applied func(model.FrontendKey) bool

// New returns a Planner that knows of no Service, Node or address.
func New(opts model.PlanSettings) *Planner {
	return &Planner{
		host: host{
			opts:              opts,
			nodes:             map[string]*model.Node{},
			nodeAddrs:         map[netip.Addr]int{},
			missingSchedulers: map[model.Scheduler]bool{},
			retiring:          map[model.NamespacedName]retiringFrontends{},
			foreign:           set[model.FrontendKey]{},
		},
		services:     map[model.NamespacedName]*plannedService{},
		byKey:        index[model.FrontendKey, *model.Frontend]{},
		byAddr:       index[netip.Addr, *plannedService]{},
		byHealthPort: index[uint16, *plannedService]{},
		byNodePort:   index[uint16, *plannedService]{},
		pending:      map[model.NamespacedName]input{},
		delta:        NewDelta(),
	}
}

// Replan brings the plan up to date, and returns what may have changed since the last call.
func (p *Planner) Replan() Delta {
	p.Settle()
	delta := p.delta
	p.delta = NewDelta()
	return delta
}

// Settle brings the plan up to date, and leaves what has changed for Replan to return.
func (p *Planner) Settle() {
	for name, in := range p.pending {
		old, next := p.services[name], p.planService(in.svc, in.slices)
		if p.noteRetiring(old, next) {
			next = p.planService(in.svc, in.slices)
		}
		if old != nil {
			p.file(old, false)
			p.counts.count(old, -1)
			delete(p.services, name)
		}
		if next != nil {
			p.services[name] = next
			p.file(next, true)
			p.counts.count(next, +1)
		}
	}
	p.pending = map[model.NamespacedName]input{} // a new map, as ranging over one costs as much as it once held
}

// file enters a Service's claims in the indexes or takes them out.
func (p *Planner) file(sp *plannedService, present bool) {
	p.delta.Services.add(sp.Name)
	for _, f := range sp.frontends {
		p.byKey.file(f.Key, f, present)
		p.Touch(f.Key, p.delta)
	}
	for _, addr := range sp.Addrs() {
		p.byAddr.file(addr, sp, present)
		p.delta.Addrs.add(addr)
	}
	if sp.HealthPort != 0 {
		p.byHealthPort.file(sp.HealthPort, sp, present)
		p.delta.HealthPorts.add(sp.HealthPort)
	}
	for _, port := range sp.Ports {
		if port.NodePort == 0 || port.Protocol != model.TCP {
			continue
		}
		p.byNodePort.file(port.NodePort, sp, present)
		if len(p.byHealthPort[port.NodePort]) > 0 {
			p.delta.HealthPorts.add(port.NodePort)
		}
	}
}

// Touch adds to delta a frontend, and the route and health checks that rest on it.
func (p *Planner) Touch(key model.FrontendKey, delta Delta) {
	delta.Frontends.add(key)
	delta.Addrs.add(key.Addr())
	for _, f := range p.byKey[key] {
		if f.Service.HealthPort != 0 {
			delta.HealthPorts.add(f.Service.HealthPort)
		}
	}
}

// Keys yields the key of every frontend.
func (p *Planner) Keys() iter.Seq[model.FrontendKey] { return maps.Keys(p.byKey) }

// Frontend returns what the kernel should do for key, or nil for nothing.
func (p *Planner) Frontend(key model.FrontendKey) *model.Frontend {
	claims := p.byKey[key]
	if len(claims) == 0 {
		return nil
	}
	return slices.MinFunc(claims, compareClaims)
}

// Conflicts returns a problem for each Service that claims key and does not get it.
func (p *Planner) Conflicts(key model.FrontendKey) []model.Problem {
	if len(p.byKey[key]) < 2 {
		return nil
	}
	var problems []model.Problem
	winner := p.Frontend(key)
	for _, f := range slices.SortedFunc(slices.Values(p.byKey[key]), compareClaims) {
		if f.Service != winner.Service && !f.Retiring {
			problems = append(problems, f.Service.Problem(model.Issuef(model.PortConflict,
				"%s %s is not served, as it is the %s of Service %s; use another address or port",
				f.Kind, key, winner.Kind, winner.Service.Name)))
		}
	}
	return problems
}

// Problems returns what is wrong with a Service and its slices, taken by themselves.
func (p *Planner) Problems(name model.NamespacedName) []model.Problem {
	sp := p.services[name]
	if sp == nil {
		return nil
	}
	return sp.Object().Problems(sp.issues...)
}

// Primary returns this node's main address in each family that it has.
func (p *Planner) Primary() model.PerFamily[netip.Addr] { return p.primary }

// Self returns this node's object, or nil when there is none.
func (p *Planner) Self() *model.Node { return p.nodes[p.opts.NodeName] }

// won yields the frontends of a Service that no other claim beats.
func (p *Planner) won(sp *plannedService) iter.Seq[*model.Frontend] {
	return func(yield func(*model.Frontend) bool) {
		for _, f := range sp.frontends {
			if p.Frontend(f.Key) == f && !yield(f) {
				return
			}
		}
	}
}
