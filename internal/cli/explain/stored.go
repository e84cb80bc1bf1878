package explain

import (
	"net/netip"
	"slices"
	"strings"

	"github.com/fairlead-lb/fairlead/internal/diagnose"
	"github.com/fairlead-lb/fairlead/internal/model"
)

// storedFault returns the fault that the allocator has written on the Service, for one who cannot read the reports.
// A condition that holds is not taken on trust, since it stays as it is while no allocator runs.
func (w *walk) storedFault() (diagnose.Finding, bool) {
	if !w.cluster.ReportsUnknown || w.kind != model.LoadBalancerIP || !w.addr.IsValid() {
		return diagnose.Finding{}, false
	}
	finding := diagnose.Stored(model.FindCondition(w.service.Conditions, model.Announced))
	// The condition is that of the Service's worst address, which its message names.
	ofOtherAddr := slices.ContainsFunc(w.service.Ingress, func(addr netip.Addr) bool {
		return addr != w.addr && strings.Contains(finding.Cause, " "+addr.String()+": ")
	})
	outdated := finding.Reason == diagnose.NoAddress
	if finding.Status != model.ConditionFalse || finding.Reason == diagnose.NotRequested || ofOtherAddr || outdated {
		return diagnose.Finding{}, false
	}
	finding.Cause = "the allocator says that " + finding.Cause
	return finding, true
}

// storedStep stands in for the step of a link that only the reports show.
func (w *walk) storedStep(link diagnose.Link) Step {
	if s, found := w.reportedFault(link); found {
		return s
	}
	return step(NotChecked, "the agents' reports cannot be read")
}
