package explain

import (
	"fmt"
	"slices"

	"github.com/fairlead-lb/fairlead/internal/cli/report"
	"github.com/fairlead-lb/fairlead/internal/diagnose"
	"github.com/fairlead-lb/fairlead/internal/model"
)

func (w *walk) kernelStep() Step {
	if w.stored {
		return w.storedStep(diagnose.KernelLink)
	}
	if unread := w.inspection.Unread[model.InspectedReports]; unread != nil {
		return fault(Unknown, diagnose.NoAgent, unread.Problem, unread.Remedy)
	}
	if s, found := w.reportedFault(diagnose.KernelLink); found {
		return s
	}
	reports, silent := w.candidates()
	if len(reports) == 0 {
		return stopAt(w.cluster.NoAgentOn(silent))
	}
	var faults []diagnose.Finding
	var serving, otherProxies []string
	for _, r := range reports {
		if finding, faulty := w.kernelFault(r); faulty {
			faults = append(faults, finding)
		} else if r.SpeakerOnly {
			otherProxies = append(otherProxies, r.Node)
		} else {
			serving = append(serving, r.Node)
		}
	}
	silent = slices.DeleteFunc(silent, func(node string) bool { return !w.isLocal() && !NeedsAgent(w.cluster, node) })
	switch {
	case len(faults) == len(reports) && !w.announced.Holds():
		return stopAt(faults[0])
	case len(faults) > 0:
		return degradedBy(faults[0])
	case len(silent) > 0:
		return degradedBy(w.cluster.NoAgentOn(silent))
	case len(serving) == 0:
		return step(NotChecked, "another proxy forwards on %s, and passes its health check", report.Some(otherProxies))
	case len(otherProxies) > 0:
		return step(OK, "programmed on %s; another proxy forwards on %s",
			report.Some(serving), report.Some(otherProxies))
	}
	return step(OK, "programmed on %s", report.Some(serving))
}

// kernelFault says why a node does not serve the address, or may not.
func (w *walk) kernelFault(r *model.NodeReport) (diagnose.Finding, bool) {
	finding := diagnose.Finding{
		Status: model.ConditionFalse,
		Reason: diagnose.NodesNotServing,
		Remedy: fmt.Sprintf(`run "kubectl fairlead explain %s --node %s"`, w.service.Name, r.Node),
	}
	if w.node != "" {
		finding.Remedy = `run "fairlead explain" and "fairlead doctor" in that node's agent`
	}
	outcome, reported := r.OutcomeOf(w.addr)
	link, _ := diagnose.Classify(outcome.Code)
	i := slices.IndexFunc(r.Problems, func(p model.Problem) bool {
		return p.Reason == model.ProgrammingFailed && isOf(p, w.service)
	})
	switch {
	case reported && !outcome.Advertised() && (link == diagnose.KernelLink || link == diagnose.AddressLink):
		return w.onNode(r), true
	case i >= 0:
		finding.Cause = fromIssue(finding.Reason, r.Problems[i].Issue).Cause
		return finding, true
	case r.OutOfSync != "" && !outcome.Advertised() && link != diagnose.SessionLink:
		// Only a node that serves the address comes as far as its sessions.
		finding.Status = model.ConditionUnknown
		finding.Cause = fmt.Sprintf("%s is not in sync: %s", r.Node, r.OutOfSync)
		return finding, true
	}
	return diagnose.Finding{}, false
}

// NeedsAgent reports whether it is a fault that a node is silent. One that has never reported
// needs no agent if it runs Windows, or if the agents are only speakers, which may run on a few nodes.
func NeedsAgent(c *diagnose.Cluster, node string) bool {
	if c.Reports[node] != nil {
		return true
	}
	isProxy := func(r *model.NodeReport) bool { return !r.SpeakerOnly }
	onlySpeakers := len(c.Current) > 0 && !slices.ContainsFunc(c.Current, isProxy)
	return !onlySpeakers && c.Nodes[node].Get("kubernetes.io/os") != "windows"
}
