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
	if announcement.Holds() {
		delete(v.problems, service.Object) // the review of the configuration cannot see every agent's flags
	}
	summary := model.ServiceSummary{
		Name:           service.Name,
		HasAddress:     len(service.Ingress) > 0,
		AnnounceReason: string(announcement.Reason),
	}
	if ours {
		address := v.addressCondition(service)
		summary.AddressReason = address.Reason
		conditions := []model.Condition{address, v.announcedCondition(service, announcement)}
		conditions = slices.DeleteFunc(conditions, func(c model.Condition) bool { return c.Type == "" })
		v.wanted[service.Object] = model.ObjectStatus{Conditions: conditions}
		v.addProblems(service, announcement)
	}
	if announcement.Holds() || v.isFault(announcement.Reason) {
		summary.AnnouncingNodes = model.Some(announcement.Nodes)
	}
	v.summary.Services = append(v.summary.Services, summary)
}

// isFault reports whether a reason of the condition Announced is worth an Event and an alert.
func (v *review) isFault(reason diagnose.Reason) bool {
	switch reason {
	case "", diagnose.Announced, diagnose.NotRequested, diagnose.Pending:
		return false
	case diagnose.NoAddress:
		return false // the other condition has that
	case diagnose.NoAgent:
		// A node that has never reported may have the first release's agent, or another proxy.
		return len(v.Expired) > 0 && !v.ReportsUnknown
	default:
		return true
	}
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
	if v.isFault(diagnose.Reason(stored.Reason)) {
		return model.Issue{Reason: model.NotAnnounced, Message: stored.Message}, true
	}
	for _, earlier := range v.earlierProblems[service.Object] {
		if earlier.Reason == model.NotAnnounced {
			return earlier.Issue, true
		}
	}
	return model.Issue{}, false
}
