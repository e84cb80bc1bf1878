package plan

import (
	"slices"

	"github.com/fairlead-lb/fairlead/internal/model"
)

// scope is the part of the endpoints that a frontend may use.
type scope struct {
	holds   func(candidate) bool
	outside model.Role
}

func localScope(node string) scope {
	return scope{func(c candidate) bool { return c.Node == node }, model.RoleOtherNode}
}

// clusterScope is every endpoint, unless hints narrow it to this node or else this zone.
func clusterScope(all []candidate, node, zone string) scope {
	if narrow, ok := hinted(all, node, func(h model.Hints) model.Names { return h.Nodes }); ok {
		return narrow
	}
	if narrow, ok := hinted(all, zone, func(h model.Hints) model.Names { return h.Zones }); ok {
		return narrow
	}
	return unhintedScope()
}

func unhintedScope() scope { return scope{holds: func(candidate) bool { return true }} }

// hinted narrows the scope to the endpoints hinted for here. Hints count only
// when every Ready endpoint has one and one of those names here: with less, the
// controller is part way through a change, and obeying would overload a few pods.
func hinted(all []candidate, here string, names func(model.Hints) model.Names) (scope, bool) {
	forHere := func(c candidate) bool { return names(c.Hints).Has(here) }
	named := false
	for _, c := range all {
		if c.readiness != model.Ready {
			continue
		}
		if names(c.Hints) == "" {
			return scope{}, false
		}
		named = named || forHere(c)
	}
	return scope{forHere, model.RoleHintedAway}, named
}

// backends gives each candidate its role.
func (s scope) backends(all []candidate, node string) model.Backends {
	terminating := model.RoleLastResort
	if slices.ContainsFunc(all, func(c candidate) bool { return c.readiness == model.Ready && s.holds(c) }) {
		terminating = model.RoleStandby
	}
	backends := make(model.Backends, len(all))
	for i, c := range all {
		role := model.RoleReady
		switch {
		case c.readiness == model.NotServing:
			role = model.RoleNotReady
		case !s.holds(c):
			role = s.outside
		case c.readiness == model.ServingOnly:
			role = terminating
		}
		backends[i] = model.Backend{Addr: model.Pack(c.addr), Role: role, Local: c.Node == node, Nodeless: c.Node == ""}
	}
	return backends
}
