package policy

import (
	"fmt"
	"maps"
	"net/netip"
	"slices"

	"github.com/fairlead-lb/fairlead/internal/model"
)

// Findings are what the whole cluster's view shows, and no single node's does.
type Findings struct {
	// Conditions has those of each Advertisement, without their times.
	Conditions map[*model.Advertisement][]model.Condition
	// Uncarried has a problem for each Service with a load balancer IP that no node would announce.
	Uncarried []model.Problem
}

// review is the state of one [Review].
type review struct {
	Policy
	fabric
	hasPeers map[string]bool

	routes    map[netip.Prefix][]*model.Advertisement // from any node
	tooWide   map[*model.Advertisement]netip.Prefix
	conflicts map[*model.Advertisement]routeConflict
}

// Review looks at what is configured. Endpoints, sessions and the nodes' states have no part in it.
func Review(cluster model.ReviewedCluster) Findings {
	r := review{
		hasPeers:  map[string]bool{},
		routes:    map[netip.Prefix][]*model.Advertisement{},
		tooWide:   map[*model.Advertisement]netip.Prefix{},
		conflicts: map[*model.Advertisement]routeConflict{},
	}
	for name, labels := range cluster.Namespaces {
		r.SetNamespace(name, labels)
	}
	r.Set(cluster.Policy)
	r.fabric = newFabric(r.rules, cluster)
	for _, peer := range cluster.Peers {
		r.hasPeers[peer.Origin.Name.Name] = true
	}

	findings := Findings{Conditions: map[*model.Advertisement][]model.Condition{}}
	if r.IsEmpty() {
		return findings
	}
	for _, vip := range vipsOf(cluster.Services) {
		why := r.addVIP(vip)
		if why == "" || vip.Kind != model.LoadBalancerIP {
			continue
		}
		issue := model.Issuef(model.NotAnnounced, "no node announces the load balancer IP %s: %s", vip.Addr, why)
		for _, service := range vip.Services {
			findings.Uncarried = append(findings.Uncarried, service.Problem(issue))
		}
	}
	r.findConflicts()
	for _, rule := range r.rules {
		findings.Conditions[rule.Advertisement] = r.conditionsOf(rule)
	}
	return findings
}

// vipsOf returns those that some Service wants announced, in order.
// An external IP has no say beside a load balancer IP.
func vipsOf(services []*model.Service) []VIP {
	byAddr := map[netip.Addr]VIP{}
	wanted := map[netip.Addr]bool{}
	for _, kind := range []model.FrontendKind{model.LoadBalancerIP, model.ExternalIP} {
		for _, service := range services {
			if kind == model.LoadBalancerIP && service.UsesNodeAddrs {
				continue
			}
			for _, addr := range service.AddrsOf(kind) {
				vip, known := byAddr[addr]
				if known && vip.Kind != kind {
					continue
				}
				byAddr[addr] = VIP{Addr: addr, Kind: kind, Services: append(vip.Services, service)}
				wanted[addr] = wanted[addr] || service.AdvertiseRequests[kind] != model.AdvertiseDeclined
			}
		}
	}
	var vips []VIP
	for _, addr := range slices.SortedFunc(maps.Keys(byAddr), netip.Addr.Compare) {
		if wanted[addr] {
			vips = append(vips, byAddr[addr])
		}
	}
	return vips
}

// addVIP notes a VIP's routes. It says why nothing carries the VIP, if that is so.
func (r *review) addVIP(vip VIP) (why string) {
	carried := false
	for _, rule := range r.rules {
		m := r.match(rule, vip)
		if m == no {
			continue
		}
		obstacle := r.addSelection(rule, m, vip)
		carried = carried || obstacle == ""
		if why == "" {
			why = fmt.Sprintf("%s %s", rule.Object, obstacle)
		}
	}
	switch {
	case carried:
		return ""
	case why != "":
		return why
	case r.pooled.Contains(vip.Addr) && !r.carries(nil, model.HostPrefix(vip.Addr)):
		return "no Advertisement selects it, and no BGPPeer takes it; " +
			"add an Advertisement for its pool, unless the agents' flags name a router"
	}
	return ""
}

// addSelection says what keeps one Advertisement from carrying a VIP, if anything does.
func (r *review) addSelection(rule *rule, m match, vip VIP) (obstacle string) {
	switch {
	case !rule.Valid():
		return "selects it, and is invalid; see its conditions"
	case m == undecided:
		return "may select it by a pool or a namespace that is missing or cannot be read; see its conditions"
	case !r.hasNodes[rule.Advertisement]:
		return "selects it, and no node; correct its spec.nodeSelector"
	case rule.BGP == nil:
		return ""
	}
	carried := false
	for _, prefix := range r.prefixesOf(rule, vip) {
		if !slices.Contains(r.routes[prefix], rule.Advertisement) {
			r.routes[prefix] = append(r.routes[prefix], rule.Advertisement)
		}
		carried = carried || r.carries(rule.Advertisement, prefix)
	}
	switch {
	case carried:
		return ""
	case len(rule.BGP.Peers) == 0:
		return "selects it, and no BGPPeer of its nodes takes it; add one, unless the agents' flags name a router"
	}
	return "selects it, and none of its spec.bgp.peers exists, peers with its nodes and takes the family; correct that"
}

func (r *review) prefixesOf(rule *rule, vip VIP) []netip.Prefix {
	host := model.HostPrefix(vip.Addr)
	aggregate, usable := rule.aggregateOf(vip.Addr)
	if _, noted := r.tooWide[rule.Advertisement]; aggregate.IsValid() && !usable && !noted {
		r.tooWide[rule.Advertisement] = aggregate
	}
	switch {
	case !usable:
		return []netip.Prefix{host}
	case vip.NeedsHostRoute():
		return []netip.Prefix{host, aggregate}
	}
	return []netip.Prefix{aggregate}
}

// routeConflict is a conflict with the first route that has it.
type routeConflict struct {
	model.Conflict
	prefix netip.Prefix
}

func (r *review) findConflicts() {
	tried := map[string]bool{}
	for _, prefix := range slices.SortedFunc(maps.Keys(r.routes), netip.Prefix.Compare) {
		advertisements := r.routes[prefix]
		if len(advertisements) < 2 {
			continue
		}
		slices.SortFunc(advertisements, (*model.Advertisement).CompareAge)
		key := r.likeness(advertisements, prefix)
		if tried[key] {
			continue
		}
		tried[key] = true
		for _, conflict := range r.conflictsOn(advertisements, prefix) {
			if _, noted := r.conflicts[conflict.Loser]; !noted {
				r.conflicts[conflict.Loser] = routeConflict{conflict, prefix}
			}
		}
	}
}
