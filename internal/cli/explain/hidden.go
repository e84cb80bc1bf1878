package explain

import (
	"slices"

	"github.com/fairlead-lb/fairlead/internal/diagnose"
	"github.com/fairlead-lb/fairlead/internal/model"
)

// The reports are about routes to addresses. So a Service or a port can be dead at a VIP that they show as announced,
// and they say nothing of a Service that needs no route.

func externalEntries(service *model.InspectedService) []entry {
	return slices.DeleteFunc(entriesOf(service), func(at entry) bool {
		// With no port there is no address yet, or the nodes report that as a problem.
		return len(at.ports) == 0 || at.kind != model.LoadBalancerIP && at.kind != model.ExternalIP
	})
}

// CanHideFault reports whether [HiddenFault] looks at a Service. It then needs the Service's slices.
func CanHideFault(service *model.InspectedService) bool { return len(externalEntries(service)) > 0 }

// HiddenFault finds what no report need show, at a load balancer or an external IP: source ranges that admit nobody,
// and ports with no endpoint.
func HiddenFault(service *model.InspectedService) (diagnose.Finding, bool) {
	for _, at := range externalEntries(service) {
		w := &walk{service: service, entry: at, endpoints: surveyEndpoints(service, at)}
		finding := diagnose.Finding{Status: model.ConditionFalse}
		switch {
		case w.admitsNobody():
			return w.noClientAdmitted(), true
		case w.endpoints.count(model.Ready)+w.endpoints.count(model.ServingOnly) == 0:
			finding.Reason = diagnose.NoEndpoints
			finding.Cause, finding.Remedy = w.whyNoEndpoints()
			return finding, true
		case len(w.endpoints.deadPorts) > 0:
			finding.Reason = SomeEndpointsMissing
			finding.Cause, finding.Remedy = w.whyDead(w.endpoints.deadPorts[0])
			return finding, true
		}
	}
	return diagnose.Finding{}, false
}
