package explain

import (
	"slices"

	"github.com/fairlead-lb/fairlead/internal/model"
	"github.com/fairlead-lb/fairlead/internal/plan"
)

// planSharers plans the Services that have an address in common with one, as every agent does.
func (e *Explainer) planSharers(service *model.InspectedService) *plan.Planner {
	planner := plan.New(model.PlanSettings{})
	addrs := model.AddrSet{}
	for _, addr := range service.Proxied.Addrs() {
		addrs.Add(addr)
	}
	for _, other := range e.inspection.Services {
		if other.Proxied != nil && slices.ContainsFunc(other.Proxied.Addrs(), addrs.Has) {
			planner.SetService(other.Name, model.ServiceState{Service: other.Proxied})
		}
	}
	planner.ReplanAll()
	return planner
}

// conflicts returns the problem of a Service that loses a frontend to another.
func (e *Explainer) conflicts(service *model.InspectedService, key model.FrontendKey) []model.Problem {
	if e.planners[service] == nil {
		e.planners[service] = e.planSharers(service)
	}
	ofAllLosers := e.planners[service].Conflicts(key)
	return slices.DeleteFunc(ofAllLosers, func(p model.Problem) bool { return !isOf(p, service) })
}

// Problem is something to correct in a Service or its slices.
type Problem struct {
	Reason  model.EventReason `json:"reason"`
	Message string            `json:"message"`
}

// problemsOf returns those that the nodes report. A report has only a sample, and then the
// objects themselves show the problems that depend on no flag and no node.
func (e *Explainer) problemsOf(service *model.InspectedService) (problems []Problem, complete bool) {
	problems = []Problem{}
	seen := map[model.Issue]bool{}
	add := func(issues ...model.Issue) {
		for _, issue := range issues {
			if !seen[issue] {
				seen[issue] = true
				problems = append(problems, Problem(issue))
			}
		}
	}
	complete = len(e.cluster.Current) > 0
	for _, r := range e.cluster.Current {
		if e.node != "" && r.Node != e.node {
			continue
		}
		complete = complete && r.ProblemCount <= len(r.Problems)
		for _, problem := range r.Problems {
			if isOf(problem, service) {
				add(problem.Issue)
			}
		}
	}
	if !complete && service.Proxied != nil {
		add(service.Proxied.Issues...)
		for _, slice := range service.Slices {
			add(slice.Issues...)
		}
	}
	return problems, complete
}
