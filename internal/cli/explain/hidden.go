package explain

import (
	"net/netip"
	"slices"

	"github.com/fairlead-lb/fairlead/internal/diagnose"
	"github.com/fairlead-lb/fairlead/internal/model"
)

// The reports are about addresses, so a Service can be dead at a VIP that they show as announced.

// SharedVIPs is the load balancer IPs and external IPs that several Services have.
type SharedVIPs map[netip.Addr]bool

// FindSharedVIPs needs no slices.
func FindSharedVIPs(services []*model.InspectedService) SharedVIPs {
	shared := SharedVIPs{}
	owners := map[netip.Addr]*model.InspectedService{}
	for _, service := range services {
		for _, at := range atVIPs(service) {
			if owner, taken := owners[at.addr]; taken && owner != service {
				shared[at.addr] = true
			}
			owners[at.addr] = service
		}
	}
	return shared
}

func atVIPs(service *model.InspectedService) []entry {
	return slices.DeleteFunc(entriesOf(service), func(at entry) bool {
		return !at.addr.IsValid() || at.kind == model.ClusterIP
	})
}

// Has reports whether a Service has one of them.
func (s SharedVIPs) Has(service *model.InspectedService) bool {
	return slices.ContainsFunc(atVIPs(service), func(at entry) bool { return s[at.addr] })
}

// HiddenFault finds what no report shows: source ranges that admit nobody, and a shared VIP at which the Service has
// no endpoint of its own. A Service that has a shared VIP must have its slices.
func HiddenFault(service *model.InspectedService, shared SharedVIPs) (diagnose.Finding, bool) {
	for _, at := range atVIPs(service) {
		w := &walk{service: service, entry: at, endpoints: surveyEndpoints(service, at)}
		switch {
		case len(at.ports) == 0: // the nodes report that as a problem
		case w.admitsNobody():
			return w.noClientAdmitted(), true
		case shared[at.addr] && w.endpoints.count(model.Ready)+w.endpoints.count(model.ServingOnly) == 0:
			finding := diagnose.Finding{Status: model.ConditionFalse, Reason: diagnose.NoEndpoints}
			finding.Cause, finding.Remedy = w.whyNoEndpoints()
			return finding, true
		}
	}
	return diagnose.Finding{}, false
}
