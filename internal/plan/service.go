package plan

import (
	"net/netip"
	"slices"

	"github.com/fairlead-lb/fairlead/internal/model"
)

// plannedService is what one Service asks of this node, before it meets other Services.
type plannedService struct {
	*model.Service
	slices    []*model.Slice
	frontends []*model.Frontend
	blocked   []*model.Frontend // to other programs
	endpoints model.PerFamily[endpointSummary]
	issues    []model.Issue
}

// endpointSummary sums up where a Service's endpoints of one family are.
type endpointSummary struct {
	readyHere     int      // distinct addresses
	readiestNodes []string // the nodes with the readiest endpoints, when a policy is Local
}

func maxReadiness(all []candidate, node string) model.MaxReadiness {
	var b model.MaxReadiness
	for _, c := range all {
		b.Anywhere = max(b.Anywhere, c.readiness)
		if c.Node == node {
			b.Here = max(b.Here, c.readiness)
		}
	}
	return b
}

// placement is an address at which this node serves.
type placement struct {
	addr     netip.Addr
	virtual  bool
	retiring bool
}

// placements holds a Service's addresses of one family, by Kind.
type placements model.PerKind[[]placement]

func (h *host) planService(svc *model.Service, all []*model.Slice) *plannedService {
	if svc == nil {
		return nil
	}
	sp := &plannedService{Service: svc, slices: all, issues: slices.Clone(svc.Issues)}
	for _, slice := range all {
		sp.issues = append(sp.issues, slice.Issues...)
	}
	scheduler := h.scheduler(sp)
	for _, clusterIP := range svc.ClusterIPs {
		if family := model.FamilyOf(clusterIP); family == model.IPv4 || !h.opts.NoIPv6 {
			h.planFamily(sp, family, scheduler)
		}
	}
	sp.limit()
	h.dropConflicting(sp)
	h.checkAdvertiseRequests(sp)
	return sp
}

// limit keeps one Service from holding every node's loop while its addresses multiply its endpoints.
func (sp *plannedService) limit() {
	const most = 250_000
	multiplies, reals := func(f *model.Frontend) bool { return !f.Kind.Allocated() }, 0
	for _, f := range sp.frontends {
		if multiplies(f) {
			reals += len(f.Backends)
		}
	}
	if reals > most {
		sp.frontends = slices.DeleteFunc(sp.frontends, multiplies)
		sp.issues = append(sp.issues, model.Issuef(model.InvalidService,
			"external and load balancer IPs times ports times endpoints come to more than %d, so those addresses are not served; split the Service", most))
	}
}

// checkAdvertiseRequests tells a Service that asks for a route which the operator does not allow.
func (h *host) checkAdvertiseRequests(sp *plannedService) {
	for _, kind := range model.RoutedKinds {
		if sp.AdvertiseRequests[kind] == model.AdvertiseRequested && !h.advertises(sp.Service, kind) &&
			slices.ContainsFunc(sp.frontends, func(f *model.Frontend) bool { return f.Kind == kind }) {
			sp.issues = append(sp.issues, model.Issuef(model.AddressRefused,
				"an annotation asks for a route to the %s, which the flags do not allow; "+
					"remove it, or have the operator add that kind to --advertise-on-request", kind))
		}
	}
}

func (h *host) scheduler(sp *plannedService) model.Scheduler {
	switch {
	case sp.Scheduler == "" || sp.Scheduler == h.opts.Scheduler:
	case h.missingSchedulers[sp.Scheduler]:
		sp.issues = append(sp.issues, model.Issuef(model.SchedulerUnavailable,
			"annotation fairlead.io/scheduler: node %s cannot load the kernel module ip_vs_%s, so it uses %s; "+
				"choose another scheduler, or install the module and restart the agent",
			h.opts.NodeName, sp.Scheduler, h.opts.Scheduler))
	default:
		return sp.Scheduler
	}
	return h.opts.Scheduler
}

func (h *host) planFamily(sp *plannedService, family model.Family, scheduler model.Scheduler) {
	at := h.place(sp, family)
	node := h.opts.NodeName
	var joined []candidate
	for _, port := range sp.Ports {
		found := candidates(sp.Service, sp.slices, family, port)
		pp := portPlan{svc: sp.Service, port: port, scheduler: scheduler, readiness: maxReadiness(found, node)}
		pp.backends[model.PolicyCluster] = clusterScope(found, node, h.zone).backends(found, node)
		if sp.ExternalPolicy == model.PolicyLocal || sp.InternalPolicy == model.PolicyLocal {
			pp.backends[model.PolicyLocal] = localScope(node).backends(found, node)
		}
		portAt := at
		if port.NotInStatus {
			portAt[model.LoadBalancerIP] = nil
		}
		portAt[model.LoadBalancerIP] = append(slices.Clip(portAt[model.LoadBalancerIP]), h.retiringAddrs(sp.Service, port, family, portAt[model.LoadBalancerIP])...)
		sp.frontends = append(sp.frontends, pp.frontends(portAt)...)
		joined = append(joined, found...)
	}
	sp.endpoints[family] = summarize(joined, node, sp.ExternalPolicy == model.PolicyLocal || sp.InternalPolicy == model.PolicyLocal)
}

// place decides at which of the Service's addresses this node serves.
func (h *host) place(sp *plannedService, family model.Family) placements {
	var at placements
	for _, addr := range addrsOf(family, h.nodePortAddrs) {
		at[model.NodePort] = append(at[model.NodePort], placement{addr: addr})
	}
	for kind, addrs := range [...][]netip.Addr{
		model.ClusterIP: sp.ClusterIPs, model.LoadBalancerIP: sp.LoadBalancerIPs, model.ExternalIP: sp.ExternalIPs,
	} {
		for _, addr := range addrsOf(family, addrs) {
			served, fault := h.servesAt(model.FrontendKind(kind), addr)
			if kind == int(model.LoadBalancerIP) && h.behindNAT(addr) {
				addr, served = h.primary[family], h.primary[family].IsValid()
			}
			place := placement{addr: addr, virtual: !h.onLink(addr)}
			stale := place.virtual && sp.UsesNodeAddrs && kind == int(model.LoadBalancerIP)
			if served && !stale && (place.virtual || !slices.Contains(at[kind], place)) {
				at[kind] = append(at[kind], place)
			}
			if fault != nil {
				sp.issues = append(sp.issues, *fault)
			}
		}
	}
	return at
}

func summarize(all []candidate, node string, withNodes bool) endpointSummary {
	var r endpointSummary
	var here []netip.Addr
	for _, c := range all {
		if c.Node == node && c.readiness == model.Ready {
			here = append(here, c.Addr)
		}
	}
	slices.SortFunc(here, netip.Addr.Compare)
	r.readyHere = len(slices.Compact(here))
	if withNodes {
		r.readiestNodes = nodesWith(all, maxReadiness(all, node).Anywhere)
	}
	return r
}

// nodesWith returns the sorted names of the nodes that have a candidate this ready.
func nodesWith(all []candidate, want model.Readiness) []string {
	var nodes []string
	for _, c := range all {
		if c.readiness == want {
			nodes = append(nodes, c.Node)
		}
	}
	slices.Sort(nodes)
	return slices.Clone(slices.Compact(nodes))
}
