package plan

import (
	"cmp"
	"net/netip"
	"slices"

	"github.com/fairlead-lb/fairlead/internal/model"
)

// source is a slice that has one port of a Service, with its own number for it.
type source struct {
	slice  *model.Slice
	number uint16
}

func slicesWith(all []*model.Slice, family model.Family, port model.Port) []source {
	var sources []source
	for _, slice := range all {
		if i := slices.IndexFunc(slice.Ports, port.Matches); i >= 0 && slice.Family == family {
			sources = append(sources, source{slice: slice, number: slice.Ports[i].Port})
		}
	}
	return sources
}

// candidate is an endpoint joined with one port of its Service.
type candidate struct {
	model.EndpointState
	addr      netip.AddrPort
	readiness model.Readiness
}

// candidates unites the slices of one port. An address that stands in several
// slices, as it does while it moves, counts as its readiest copy.
func candidates(service *model.Service, sources []source) []candidate {
	var found []candidate
	for _, from := range sources {
		found = slices.Grow(found, len(from.slice.Endpoints))
		for _, e := range from.slice.Endpoints {
			found = append(found, candidate{
				EndpointState: e.State(),
				addr:          netip.AddrPortFrom(e.Addr, from.number),
				readiness:     service.ReadinessOverride.Readiness(e.State()),
			})
		}
	}
	slices.SortStableFunc(found, func(a, b candidate) int {
		return cmp.Or(a.addr.Compare(b.addr), cmp.Compare(b.readiness, a.readiness))
	})
	return slices.CompactFunc(found, func(a, b candidate) bool { return a.addr == b.addr })
}

// portEndpoints is the endpoints of one port of a Service, in one family.
type portEndpoints struct {
	sources   []source
	backends  [2]model.Backends // by TrafficPolicy
	unhinted  model.Backends    // those of policy Cluster as if there were no hints; only with affinity
	readiness model.MaxReadiness
}

func (h *host) assignRoles(service *model.Service, sources []source, all []candidate) portEndpoints {
	node := h.settings.NodeName
	e := portEndpoints{sources: sources, readiness: maxReadiness(all, node)}
	e.backends[model.PolicyCluster] = clusterScope(all, node, h.zone).backends(all, node)
	if hasLocalPolicy(service) {
		e.backends[model.PolicyLocal] = localScope(node).backends(all, node)
	}
	if service.Affinity > 0 {
		e.unhinted = unhintedScope().backends(all, node)
	}
	return e
}

// renumber returns the endpoints of another port, if only its number sets it apart.
// That is usual, and spares a Service with many ports from sorting its endpoints for each.
func (e portEndpoints) renumber(sources []source) (portEndpoints, bool) {
	alike := func(old, next source) bool {
		return old.slice == next.slice && old.number == e.sources[0].number && next.number == sources[0].number
	}
	if len(sources) == 0 || !slices.EqualFunc(e.sources, sources, alike) {
		return portEndpoints{}, false
	}
	next := portEndpoints{sources: sources, readiness: e.readiness}
	for policy, backends := range e.backends {
		next.backends[policy] = atPort(backends, sources[0].number)
	}
	next.unhinted = atPort(e.unhinted, sources[0].number)
	return next, true
}

func atPort(backends model.Backends, number uint16) model.Backends {
	moved := slices.Clone(backends)
	for i, backend := range backends {
		moved[i].Addr = model.Pack(netip.AddrPortFrom(backend.Addr.Addr(), number))
	}
	return moved
}

func hasLocalPolicy(service *model.Service) bool {
	return service.ExternalPolicy == model.PolicyLocal || service.InternalPolicy == model.PolicyLocal
}

func maxReadiness(all []candidate, node string) model.MaxReadiness {
	var highest model.MaxReadiness
	for _, c := range all {
		highest.Anywhere = max(highest.Anywhere, c.readiness)
		if c.Node == node {
			highest.Here = max(highest.Here, c.readiness)
		}
	}
	return highest
}

// endpointSummary sums up where a Service's endpoints of one family are.
type endpointSummary struct {
	readyHere int            // distinct addresses
	nodes     *endpointNodes // only when a policy is Local
	onHost    bool           // one that serves is in this node's own network
}

// endpointNodes are sorted.
type endpointNodes struct {
	readiest    []string
	terminating []string // the others whose endpoints still serve
}

func (h *host) hasEndpointOnHost(all []candidate) bool {
	return slices.ContainsFunc(all, func(c candidate) bool {
		mayBeHere := c.Node == h.settings.NodeName || c.Node == ""
		return mayBeHere && c.readiness != model.NotServing && h.onLink(c.addr.Addr())
	})
}

func summarize(all []candidate, node string, withNodes bool) endpointSummary {
	var (
		here        []netip.Addr
		nodes       []string
		terminating []string
	)
	highest := maxReadiness(all, node).Anywhere
	for _, c := range all {
		if c.Node == node && c.readiness == model.Ready {
			here = append(here, c.addr.Addr())
		}
		if withNodes && c.readiness == highest {
			nodes = append(nodes, c.Node)
		}
		if withNodes && c.readiness == model.ServingOnly {
			terminating = append(terminating, c.Node)
		}
	}
	slices.SortFunc(here, netip.Addr.Compare)
	slices.Sort(nodes)
	slices.Sort(terminating)
	isNotReadiest := func(node string) bool {
		_, found := slices.BinarySearch(nodes, node)
		return !found
	}
	summary := endpointSummary{readyHere: len(slices.Compact(here))}
	if withNodes {
		summary.nodes = &endpointNodes{
			terminating: filter(slices.Compact(terminating), isNotReadiest),
			readiest:    slices.Clone(slices.Compact(nodes)),
		}
	}
	return summary
}
