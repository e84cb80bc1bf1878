package agent

import (
	"slices"

	"github.com/fairlead-lb/fairlead/internal/model"
)

// reportSetupProblems tells of settings that do not fit this node, and make nothing fail that would show it.
func (a *Agent) reportSetupProblems() {
	var issues []model.Issue
	if a.options.Plan.SpeakerOnly {
		issues = a.checkOtherProxy()
	} else {
		issues = slices.Concat(a.checkAPIServerAddress(), a.checkNodePortRanges())
	}
	a.problems.Set(problemSource{kind: fromSetup}, a.peers.input.Node.Object().Problems(issues...))
}

// checkAPIServerAddress finds an agent that needs its own rules to reach the API server.
func (a *Agent) checkAPIServerAddress() []model.Issue {
	service := a.planner.Service(model.APIService)
	if service == nil || len(a.apiServer) == 0 || !slices.Contains(service.ClusterIPs, a.apiServer[0].Addr()) {
		return nil
	}
	return []model.Issue{model.Issuef(model.AgentMisconfigured,
		"node %s reaches the API server at its ClusterIP, %s, so after a reboot it will serve no Service; "+
			"set --master to the API server's own address", a.options.Plan.NodeName, a.apiServer[0].Addr())}
}

// checkNodePortRanges finds ranges that were written for another node.
func (a *Agent) checkNodePortRanges() []model.Issue {
	settings := a.options.Plan
	if settings.NodePortPrimary {
		return nil
	}
	var issues []model.Issue
	for _, family := range model.Families {
		ranges := settings.NodePortRanges.Of(family)
		matched := slices.ContainsFunc(a.peers.input.Network.Addrs, ranges.Contains)
		if len(ranges) > 0 && a.planner.Primary()[family].IsValid() && !matched {
			issues = append(issues, model.Issuef(model.AgentMisconfigured,
				"node %s has no %s address in %v, so it serves no NodePort or health port in that family; "+
					"widen --nodeport-addresses, or nodePortAddresses in --config", settings.NodeName, family, ranges))
		}
	}
	return issues
}
