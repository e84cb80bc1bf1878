package allocator

import (
	"slices"

	"github.com/fairlead-lb/fairlead/internal/diagnose"
	"github.com/fairlead-lb/fairlead/internal/model"
)

// addService sums up any LoadBalancer Service for the metrics. Only one that asks for Fairlead gets conditions.
func (v *review) addService(service *model.ObservedService) {
	ours := service.Class.Allocated() || service.Class.Mistyped()
	if !ours {
		v.wanted[service.Object] = model.ObjectStatus{} // it may have been ours
	}
	if !service.LoadBalancer {
		return
	}
	announcement := v.Service(service)
	summary := summarize(service, announcement)
	if ours {
		address := v.addressCondition(service)
		summary.AddressReason = address.Reason
		conditions := []model.Condition{address, v.announcedCondition(service, announcement)}
		conditions = slices.DeleteFunc(conditions, func(c model.Condition) bool { return c.Type == "" })
		v.wanted[service.Object] = model.ObjectStatus{Conditions: conditions}
		v.addProblems(service, announcement)
	}
	if !v.hasReports() {
		summary.AnnouncingNodes = model.Optional[int]{}
	}
	v.summary.Services = append(v.summary.Services, summary)
}

// hasReports is false while no agent has ever written one, as under the first release's agents or roles.
// That says nothing of the VIPs, and must page nobody.
func (v *review) hasReports() bool { return len(v.Reports) > 0 }

func summarize(service *model.ObservedService, announcement diagnose.Announcement) model.ServiceSummary {
	summary := model.ServiceSummary{
		Name:           service.Name,
		HasAddress:     len(service.Ingress) > 0,
		AnnounceReason: string(announcement.Reason),
	}
	if expected(announcement.Reason) {
		summary.AnnouncingNodes = model.Some(announcement.Nodes)
	}
	return summary
}

// expected reports whether a Service with that reason has an address that Fairlead is to announce.
func expected(reason diagnose.Reason) bool {
	return reason != diagnose.NoAddress && reason != diagnose.NotRequested
}

// addressCondition is the present one, if any, until the allocator has decided on the addresses that are seen here.
func (v *review) addressCondition(service *model.ObservedService) model.Condition {
	if service.Class.Mistyped() {
		return diagnose.MistypedClass(service.Class).Condition(model.AddressAssigned, service.Generation)
	}
	assignment := v.decisions.assignments[service.Name]
	if assignment == nil || assignment.UID != service.UID || !slices.Equal(assignment.Addrs, service.Ingress) {
		return model.FindCondition(service.Conditions, model.AddressAssigned)
	}
	return diagnose.Address(service.Class, *assignment).Condition(model.AddressAssigned, service.Generation)
}

func (v *review) announcedCondition(service *model.ObservedService, a diagnose.Announcement) model.Condition {
	present := model.FindCondition(service.Conditions, model.Announced)
	if a.Reason == diagnose.NoAgent && v.awaitsReports {
		return present
	}
	condition := a.Condition(model.Announced, service.Generation)
	if a.Holds() {
		condition.Message = diagnose.SteadyMessage(a.Nodes, present.Message)
	}
	return condition
}

func (v *review) addProblems(service *model.ObservedService, announcement diagnose.Announcement) {
	problems := v.problems[service.Object]
	explained := len(problems) > 0 // by the review of the configuration
	if issue, found := v.notAnnounced(service, announcement); found && !explained {
		problems = append(problems, service.Problems(issue)...)
	}
	if service.Class.Mistyped() {
		issue := model.Issue{Reason: model.UnknownClass, Message: diagnose.MistypedClass(service.Class).Message()}
		problems = append(problems, service.Problems(issue)...)
	}
	if len(problems) > 0 {
		v.problems[service.Object] = problems
	}
}

// notAnnounced follows the stored condition, so that its Event is as steady. Once raised, it stands until
// the Service is announced: another cause, such as a lost address, is no end.
func (v *review) notAnnounced(service *model.ObservedService, a diagnose.Announcement) (model.Issue, bool) {
	if a.Holds() || a.Reason == diagnose.NotRequested {
		return model.Issue{}, false
	}
	stored := model.FindCondition(service.Conditions, model.Announced)
	reason := diagnose.Reason(stored.Reason)
	faulty := stored.Type != "" && stored.Status != model.ConditionTrue && expected(reason)
	if faulty && reason != diagnose.Pending && v.hasReports() {
		return model.Issue{Reason: model.NotAnnounced, Message: stored.Message}, true
	}
	for _, earlier := range v.earlierProblems[service.Object] {
		if earlier.Reason == model.NotAnnounced {
			return earlier.Issue, true
		}
	}
	return model.Issue{}, false
}
