package plan

import "github.com/fairlead-lb/fairlead/internal/model"

// maxHashedEndpoints leaves room for draining ones in the 4,093 slots of mh. With more real servers
// than slots, the kernel stops updating the table, and a change to mh leaves no scheduler at all.
const maxHashedEndpoints = 1000

// wantsSharedHash reports whether routers may spread one sticky client over nodes that all have the same endpoints.
// A NodePort and a plain ClusterIP lead a client to one node, and there Kubernetes expects a new choice after
// the timeout, which a hash would not make.
func (h *host) wantsSharedHash(service *model.Service, kind model.FrontendKind) bool {
	if h.settings.SpeakerOnly || service.Affinity == 0 || service.Policy(kind) != model.PolicyCluster {
		return false
	}
	if service.Scheduler != "" && service.Scheduler != model.MaglevHash {
		return false
	}
	if kind == model.ClusterIP {
		return h.settings.Advertises(service, kind) && service.AdvertiseRequests[kind] != model.AdvertiseDeclined
	}
	return kind == model.LoadBalancerIP || kind == model.ExternalIP
}

// shareHash has every node pick the same backend for a new client, at those of a port's frontends that need it.
// It returns what stands in the way, if anything does.
func (h *host) shareHash(port *portPlan, claims []*claim) *model.Issue {
	for _, c := range claims {
		if !h.wantsSharedHash(port.service, c.Kind) {
			continue
		}
		if issue := h.sharedHashRefusal(port); issue != nil {
			return issue
		}
		c.SharedHash = true
		c.Scheduler = model.MaglevHash
		c.HashSourceOnly = true
		c.Backends = port.unhinted // hints would give each zone or node a table of its own
	}
	return nil
}

func (h *host) sharedHashRefusal(port *portPlan) *model.Issue {
	switch {
	case len(port.unhinted) > maxHashedEndpoints:
		return new(model.Issuef(model.InvalidService,
			"spec.sessionAffinity: with more than %d endpoints, each node picks a client's endpoint by itself; "+
				"have the routers hash on addresses alone, and set the annotation fairlead.io/scheduler to rr",
			maxHashedEndpoints))
	case h.missingSchedulers.Has(model.MaglevHash):
		return new(model.Issuef(model.SchedulerUnavailable,
			"spec.sessionAffinity: node %s cannot load the kernel module ip_vs_mh, so it may pick another endpoint "+
				"for a client than other nodes do; load the module and restart the agent, or have the routers "+
				"hash on addresses alone and set the annotation fairlead.io/scheduler to %s",
			h.settings.NodeName, h.settings.Scheduler))
	}
	return nil
}

// mayUse reports whether a Service's plan can depend on the kernel's having a scheduler.
func (s *plannedService) mayUse(scheduler model.Scheduler) bool {
	return s.Scheduler == scheduler || scheduler == model.MaglevHash && s.Affinity > 0
}
