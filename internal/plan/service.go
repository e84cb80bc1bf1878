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
	claims    []*claim
	blocked   []*claim // by other programs' virtual servers
	endpoints model.PerFamily[endpointSummary]
	// incomplete says that something which a load balancer may send traffic to is refused.
	incomplete model.PerFamily[bool]
	issues     []model.Issue
}

func (s *plannedService) state() model.ServiceState {
	return model.ServiceState{Service: s.Service, Slices: s.slices}
}

// size counts its frontends and their backends.
func (s *plannedService) size() int {
	size := len(s.claims)
	for _, c := range s.claims {
		size += len(c.Backends)
	}
	return size
}

// keepUnchanged uses the old plan's frontends where they are equal, since the dataplane goes on holding those.
func (s *plannedService) keepUnchanged(old *plannedService) {
	if old == nil {
		return
	}
	for i, c := range s.claims[:min(len(s.claims), len(old.claims))] {
		if c.Equal(old.claims[i].Frontend) {
			c.Frontend = old.claims[i].Frontend
		}
	}
}

// noteRefused records that an address or a port is not served. A load balancer uses only some kinds.
func (s *plannedService) noteRefused(kind model.FrontendKind, addr netip.Addr) {
	if kind == model.LoadBalancerIP || kind == model.NodePort {
		s.incomplete[model.FamilyOf(addr)] = true
	}
}

func (h *host) planService(state model.ServiceState) *plannedService {
	if state.Service == nil {
		return nil
	}
	service := &plannedService{Service: state.Service, slices: state.Slices}
	service.issues = slices.Clone(service.Issues)
	for _, slice := range service.slices {
		service.issues = append(service.issues, slice.Issues...)
	}
	scheduler := h.scheduler(service)
	var size realServerCount
	for _, clusterIP := range service.ClusterIPs {
		family := model.FamilyOf(clusterIP)
		service.incomplete[family] = service.PastLimit
		if family == model.IPv4 || !h.settings.NoIPv6 {
			h.planFamily(service, clusterIP, scheduler, &size)
		}
	}
	service.limit(size)
	h.dropConflicting(service)
	h.checkAdvertiseRequests(service)
	return service
}

// checkAdvertiseRequests tells a Service that asks for a route which the operator does not allow.
func (h *host) checkAdvertiseRequests(service *plannedService) {
	for _, kind := range model.RoutedKinds {
		if service.AdvertiseRequests[kind] != model.AdvertiseRequested || h.settings.Advertises(service.Service, kind) {
			continue
		}
		if slices.ContainsFunc(service.claims, func(c *claim) bool { return c.Kind == kind }) {
			service.issues = append(service.issues, model.Issuef(model.AddressRefused,
				"an annotation asks for a route to the %s, which the flags do not allow; "+
					"remove it, or have the operator add that kind to --advertise-on-request", kind))
		}
	}
}

func (h *host) scheduler(service *plannedService) model.Scheduler {
	switch {
	case service.Scheduler == "" || service.Scheduler == h.settings.Scheduler:
		return h.settings.Scheduler
	case h.missingSchedulers.Has(service.Scheduler):
		service.issues = append(service.issues, model.Issuef(model.SchedulerUnavailable,
			"annotation fairlead.io/scheduler: node %s cannot load the kernel module ip_vs_%s, so it uses %s; "+
				"choose another scheduler, or install the module and restart the agent",
			h.settings.NodeName, service.Scheduler, h.settings.Scheduler))
		return h.settings.Scheduler
	}
	return service.Scheduler
}

func (h *host) planFamily(
	service *plannedService, clusterIP netip.Addr, scheduler model.Scheduler, size *realServerCount,
) {
	family := model.FamilyOf(clusterIP)
	at := h.place(service, clusterIP)
	var (
		endpoints portEndpoints
		seen      []candidate
	)
	for _, port := range service.Ports {
		if size.refusesAll() {
			break // so that refusing a Service costs no more than accepting one
		}
		sources := slicesWith(service.slices, family, port)
		if renumbered, ok := endpoints.renumber(sources); ok {
			endpoints = renumbered
		} else {
			found := candidates(service.Service, sources)
			endpoints = h.assignRoles(service.Service, sources, found)
			seen = append(seen, found...)
		}

		portAt := at
		if port.NotInStatus {
			portAt[model.LoadBalancerIP] = nil
		}
		listed := portAt[model.LoadBalancerIP]
		portAt[model.LoadBalancerIP] = slices.Concat(listed, h.retiringAddrs(service.Name, port, family, listed))

		planned := portPlan{
			portEndpoints: endpoints,
			service:       service.Service,
			clusterIP:     clusterIP,
			port:          port,
			scheduler:     scheduler,
		}
		claims := planned.claims(portAt)
		issue := h.shareHash(&planned, claims)
		if issue != nil && !slices.Contains(service.issues, *issue) {
			service.issues = append(service.issues, *issue)
		}
		size.add(endpoints, claims)
		service.claims = append(service.claims, claims...)
	}
	service.endpoints[family] = summarize(seen, h.settings.NodeName, hasLocalPolicy(service.Service))
	service.endpoints[family].onHost = h.hasEndpointOnHost(seen)
}
