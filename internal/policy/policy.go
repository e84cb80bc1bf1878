// Package policy decides, from the Advertisements, how each VIP is announced: to which peers, in which
// aggregate, or on which links. Whether a node can serve the VIP is for package announce to say.
//
// It is pure. It fails closed: a VIP that an Advertisement may select never falls back to the default.
package policy

import (
	"net/netip"
	"slices"

	"go4.org/netipx"

	"github.com/fairlead-lb/fairlead/internal/model"
)

// Policy tells which Advertisements select a VIP. The zero value has none.
type Policy struct {
	rules        []*rule // oldest first
	pooled       *netipx.IPSet
	poolsUnknown bool
	namespaces   map[string]model.Labels
}

// rule is an Advertisement with its pools looked up.
type rule struct {
	*model.Advertisement
	// addresses are those of its pools, or of all pools if it does not select by pool.
	addresses *netipx.IPSet
	// missingPools are those that it names and that do not exist.
	missingPools []string
	// incompletePools are those that it selects by, and that have addresses which cannot be read.
	incompletePools []string
	// lacksPool says that one is missing or incomplete, or that its poolSelector matches none.
	lacksPool bool
}

// VIP is an address, and the Services that have it.
type VIP struct {
	Addr     netip.Addr
	Kind     model.FrontendKind
	Services []*model.Service
}

// NeedsHostRoute reports whether an aggregate cannot stand for it: that would
// draw the traffic to nodes with no endpoint, or lack what the annotations ask.
func (v VIP) NeedsHostRoute() bool {
	return slices.ContainsFunc(v.Services, func(service *model.Service) bool {
		return service.Policy(v.Kind) == model.PolicyLocal || !service.RouteAttributes().Equal(model.Attributes{})
	})
}

// match is whether an Advertisement selects something. Both of two conditions is the lesser, and either the greater.
type match uint8

const (
	no match = iota
	undecided
	yes
)

func matchIf(holds bool) match {
	if holds {
		return yes
	}
	return no
}

// Set replaces the Advertisements and the pools.
func (p *Policy) Set(from model.Policy) {
	pools, pooled := dividePools(from.Pools)
	p.pooled = pooled
	p.poolsUnknown = from.PoolsUnknown
	p.rules = nil
	for _, a := range slices.SortedFunc(slices.Values(from.Advertisements), (*model.Advertisement).CompareAge) {
		p.rules = append(p.rules, newRule(a, pools))
	}
}

// IsEmpty reports whether there is no Advertisement.
func (p *Policy) IsEmpty() bool { return len(p.rules) == 0 }

// SetNamespace records a Namespace's labels, or that it has gone. It reports whether that may change a selection.
func (p *Policy) SetNamespace(name string, labels *model.Labels) (matters bool) {
	matches := func() []match {
		var all []match
		for _, r := range p.rules {
			all = append(all, p.matchNamespace(r, name))
		}
		return all
	}
	before := matches()
	if p.namespaces == nil {
		p.namespaces = map[string]model.Labels{}
	}
	delete(p.namespaces, name)
	if labels != nil {
		p.namespaces[name] = *labels
	}
	return !slices.Equal(before, matches())
}

// pool is an AddressPool without what older pools have, as the allocator sees it too.
type pool struct {
	*model.PoolAddresses
	addresses *netipx.IPSet
}

func dividePools(specs []*model.PoolAddresses) (pools []pool, all *netipx.IPSet) {
	all = &netipx.IPSet{}
	for _, spec := range slices.SortedFunc(slices.Values(specs), (*model.PoolAddresses).CompareAge) {
		var builder netipx.IPSetBuilder
		for _, r := range spec.Ranges {
			builder.AddRange(r)
		}
		builder.RemoveSet(all)
		own, _ := builder.IPSet() // the ranges are valid
		pools = append(pools, pool{spec, own})
		builder.AddSet(all)
		all, _ = builder.IPSet()
	}
	return pools, all
}

func newRule(a *model.Advertisement, pools []pool) *rule {
	r := &rule{Advertisement: a}
	var builder netipx.IPSetBuilder
	matched := false
	for _, pool := range pools {
		named := len(a.PoolNames) == 0 || slices.Contains(a.PoolNames, pool.Name)
		if !named || a.Pools != nil && !a.Pools.Matches(pool.Labels) {
			continue
		}
		builder.AddSet(pool.addresses)
		matched = true
		if pool.Incomplete && a.SelectsByPool() {
			r.incompletePools = append(r.incompletePools, pool.Name)
		}
	}
	r.addresses, _ = builder.IPSet() // the ranges are valid
	for _, name := range a.PoolNames {
		if !slices.ContainsFunc(pools, func(p pool) bool { return p.Name == name }) {
			r.missingPools = append(r.missingPools, name)
		}
	}
	r.lacksPool = len(r.missingPools)+len(r.incompletePools) > 0 || a.SelectsByPool() && !matched
	return r
}

// match never selects a ClusterIP. An Advertisement that is meant for a Service's VIP would take its route away.
func (p *Policy) match(r *rule, vip VIP) match {
	if vip.Kind == model.ClusterIP {
		return no
	}
	byPool := p.matchPool(r, vip)
	if byPool == no {
		return no
	}
	byService := no
	for _, service := range vip.Services {
		byLabels := matchIf(r.Services == nil || r.Services.Matches(service.Labels))
		byService = max(byService, min(byLabels, p.matchNamespace(r, service.Name.Namespace)))
	}
	return min(byPool, byService)
}

func (p *Policy) matchPool(r *rule, vip VIP) match {
	switch {
	case !r.SelectsByPool():
		return yes
	case p.poolsUnknown:
		return undecided
	case r.lacksPool && vip.Kind == model.LoadBalancerIP && !p.pooled.Contains(vip.Addr):
		return undecided // a Service keeps its address when its pool is deleted or mistyped, as this one's may be
	}
	return matchIf(r.addresses.Contains(vip.Addr))
}

func (p *Policy) matchNamespace(r *rule, name string) match {
	if r.Namespaces == nil {
		return yes
	}
	labels, known := p.namespaces[name]
	if !known {
		return undecided // a Service can arrive ahead of its Namespace
	}
	return matchIf(r.Namespaces.Matches(labels))
}

// aggregateOf returns the prefix that a BGP rule asks for in place of a host route, if any, and whether it is
// usable. One that is not would draw traffic for others' addresses. A pool may leave out the first and the last.
func (r *rule) aggregateOf(vip netip.Addr) (aggregate netip.Prefix, usable bool) {
	bits := r.BGP.Aggregate[model.FamilyOf(vip)]
	if bits == 0 || bits >= vip.BitLen() {
		return netip.Prefix{}, false
	}
	aggregate = netip.PrefixFrom(vip, bits).Masked()
	needed := netipx.RangeOfPrefix(aggregate)
	if vip.BitLen()-bits > 1 {
		needed = netipx.IPRangeFrom(needed.From().Next(), needed.To().Prev())
	}
	return aggregate, r.addresses.ContainsRange(needed)
}
