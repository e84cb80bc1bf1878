package explain

import (
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/fairlead-lb/fairlead/internal/cli/report"
	"github.com/fairlead-lb/fairlead/internal/diagnose"
	"github.com/fairlead-lb/fairlead/internal/model"
)

const seeEvents = `see its Events with "kubectl describe service"`

func (w *walk) addressStep() Step {
	service, proxied := w.service, w.service.Proxied
	switch {
	case w.kind == model.LoadBalancerIP && len(service.Ingress)+len(service.Balancers) == 0:
		return stopAt(WhyNoAddress(w.inspection, service))
	case proxied == nil:
		return fault(Unknown, diagnose.NotRequested,
			"no node serves it, as it is headless, is an ExternalName, or belongs to another proxy",
			"see its spec.clusterIP, and its label service.kubernetes.io/service-proxy-name")
	case len(w.ports) == 0 && len(proxied.Issues) > 0:
		return stopAt(fromIssue(diagnose.NotServed, proxied.Issues[0]))
	case len(w.ports) == 0:
		return fault(Unknown, diagnose.NotRequested, "the nodes serve none of the addresses in its status", seeEvents)
	case w.admitsNobody():
		return stopAt(w.noClientAdmitted())
	}
	if s, found := w.portFault(); found {
		return s
	}
	if s, found := w.reportedFault(diagnose.AddressLink); found {
		return s
	}
	if finding, found := AddressProblem(service); found && w.kind == model.LoadBalancerIP {
		return degradedBy(finding)
	}
	return step(OK, "%s", w.describeAddress())
}

// AddressProblem returns the allocator's word on a Service that has an address, but not all that it asks for.
func AddressProblem(service *model.InspectedService) (diagnose.Finding, bool) {
	finding := diagnose.Stored(model.FindCondition(service.Conditions, model.AddressAssigned))
	return finding, service.LoadBalancer && len(service.Ingress) > 0 && finding.Reason == diagnose.AssignedWithProblem
}

func fromIssue(reason diagnose.Reason, issue model.Issue) diagnose.Finding {
	condition := model.Condition{Status: model.ConditionFalse, Reason: string(reason), Message: issue.Message}
	return diagnose.Stored(condition)
}

// WhyNoAddress is the finding on a LoadBalancer Service that has none. Only the allocator knows the exact cause.
func WhyNoAddress(in *model.Inspection, service *model.InspectedService) diagnose.Finding {
	missing := func(reason diagnose.Reason, cause, remedy string) diagnose.Finding {
		return diagnose.Finding{Status: model.ConditionFalse, Reason: reason, Cause: cause, Remedy: remedy}
	}
	condition := model.FindCondition(service.Conditions, model.AddressAssigned)
	leaseKnown := in.Unread[model.InspectedLease] == nil
	switch {
	case service.Class.Mistyped():
		return diagnose.MistypedClass(service.Class)
	case diagnose.IsAnothersClass(service.Class):
		return missing(diagnose.NoAddress,
			fmt.Sprintf("its loadBalancerClass %s is another controller's, which has given it no address",
				model.Quote(string(service.Class))),
			fmt.Sprintf("see that controller, or create the Service again with the class %s", model.PoolClass))
	case leaseKnown && service.Class == "" && in.Allocator == (model.AllocatorLease{}):
		return missing(NoAllocator,
			"no controller has given it an address, and no allocator of Fairlead's has made a Lease",
			"if Fairlead is to give it one, install the allocator or see its Pods; "+
				"if another controller is, see that one")
	case leaseKnown && !in.Allocator.Held(in.Now):
		return missing(NoAllocator, "it has no address, and no allocator holds the Lease "+model.AllocatorLeaseName,
			"see the allocator's Pods and their logs")
	case condition.Status == model.ConditionFalse:
		return diagnose.Stored(condition)
	case !leaseKnown:
		return missing(diagnose.NoAddress, "it has no address, and no allocator has said why",
			seeEvents+", and the allocator's Pods")
	}
	return missing(diagnose.NoAddress, "it has no address, and the allocator runs but has not said why",
		"if that lasts, see the allocator's log, and its --default-class")
}

// missingFamily is a note on a dual-stack Service whose chains are all of one family, as it has no other address.
func missingFamily(service *model.InspectedService) (note string, missing bool) {
	if service.Proxied == nil || len(service.Ingress) == 0 {
		return "", false
	}
	for _, clusterIP := range service.Proxied.ClusterIPs {
		family := model.FamilyOf(clusterIP)
		if slices.ContainsFunc(service.Ingress, func(addr netip.Addr) bool { return model.FamilyOf(addr) == family }) {
			continue
		}
		note = fmt.Sprintf("it has no %s load balancer IP", family)
		if condition := model.FindCondition(service.Conditions, model.AddressAssigned); condition.Message != "" {
			note += "; the allocator says: " + condition.Message
		}
		return note, true
	}
	return "", false
}

// isGuarded reports whether source ranges apply.
func (w *walk) isGuarded() bool {
	return w.kind == model.LoadBalancerIP && w.balancer == "" && w.service.Proxied.Sources.Restricted
}

func (w *walk) admitsNobody() bool {
	return w.isGuarded() && len(w.service.Proxied.Sources.Ranges.Of(w.family)) == 0
}

func (w *walk) noClientAdmitted() diagnose.Finding {
	return diagnose.Finding{
		Status: model.ConditionFalse,
		Reason: InvalidService,
		Cause:  fmt.Sprintf("spec.loadBalancerSourceRanges admits no %s client", w.family),
		Remedy: "add a range of that family",
	}
}

// portFault finds the ports that another Service has, or that the nodes refuse.
func (w *walk) portFault() (Step, bool) {
	var faults []diagnose.Finding
	for _, port := range w.ports {
		key := w.key(port)
		if !key.Addr().IsValid() {
			continue // each node has its own
		}
		if conflicts := w.conflicts(w.service, key); len(conflicts) > 0 {
			faults = append(faults, fromIssue(PortConflict, conflicts[0].Issue))
		} else if issue, refused := w.refusal(key); refused {
			faults = append(faults, fromIssue(diagnose.NotServed, issue))
		}
	}
	switch len(faults) {
	case 0:
		return Step{}, false
	case len(w.ports):
		return stopAt(faults[0]), true
	}
	return degradedBy(faults[0]), true
}

// refusal returns the nodes' words on a frontend, if every one that has a part refuses it.
func (w *walk) refusal(key model.FrontendKey) (issue model.Issue, refused bool) {
	reports, _ := w.candidates()
	for _, r := range reports {
		i := slices.IndexFunc(r.Problems, func(p model.Problem) bool {
			refuses := p.Reason == model.AddressRefused || p.Reason == model.PortConflict
			return refuses && isOf(p, w.service) && slices.Contains(strings.Fields(p.Message), key.String())
		})
		if i < 0 {
			return issue, false
		}
		issue = r.Problems[i].Issue
	}
	return issue, len(reports) > 0
}

func isOf(problem model.Problem, service *model.InspectedService) bool {
	return problem.Object.Kind == model.ServiceObject && problem.Object.Name == service.Name
}

func (w *walk) describeAddress() string {
	var ports []string
	for _, port := range w.ports {
		ports = append(ports, fmt.Sprintf("%d/%s%s", w.key(port).Port(), port.Protocol, w.describeTarget(port)))
	}
	text := fmt.Sprintf("%s %s", w.kind, w.addr)
	switch {
	case w.balancer != "":
		text = "the external load balancer " + w.balancer
	case !w.addr.IsValid():
		text = fmt.Sprintf("the nodes' own %s addresses", w.family)
	case w.ofNode:
		text = fmt.Sprintf("%s, which is a node's own", w.addr)
	}
	text += ", at " + report.Some(ports)
	if clients := w.admitted(); clients != "" {
		text += ", only for clients in " + clients
	}
	return text
}

// describeTarget goes by the slices, as the nodes do. A named targetPort can have another number in each.
func (w *walk) describeTarget(port model.Port) string {
	numbers := w.endpoints.targets[port.Name]
	if len(numbers) == 0 {
		return ""
	}
	var texts []string
	for _, number := range slices.Sorted(maps.Keys(numbers)) {
		texts = append(texts, strconv.Itoa(int(number)))
	}
	return " -> " + strings.Join(texts, " or ")
}

// admitted names the source ranges. It is empty if none apply.
func (w *walk) admitted() string {
	if !w.isGuarded() {
		return ""
	}
	return report.Some(report.Texts(w.service.Proxied.Sources.Ranges.Of(w.family)))
}
