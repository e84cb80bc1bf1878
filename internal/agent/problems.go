package agent

import (
	"errors"
	"maps"
	"net/netip"
	"slices"
	"time"

	"go.uber.org/zap"

	"github.com/fairlead-lb/fairlead/internal/model"
)

// subject is where a problem was found. One field is set.
type subject struct {
	service    model.NamespacedName
	frontend   model.FrontendKey
	addr       netip.Addr
	healthPort uint16
	peers      bool
	sessions   bool
}

// report takes all the present problems of a subject, and tells of those that are new.
func (a *Agent) report(about subject, problems []model.Problem) {
	for _, problem := range problems {
		if !slices.Contains(a.reported[about], problem) {
			a.Log.Warn("An object has a problem", zap.Stringer("object", problem.Object),
				zap.String("reason", string(problem.Reason)), zap.String("problem", problem.Message))
			a.Events.Raise(problem)
		}
	}
	if a.reported[about] = problems; len(problems) == 0 {
		delete(a.reported, about)
	}
}

// writeProblems returns the problem of a frontend that the kernel would not take.
func (a *Agent) writeProblems(key model.FrontendKey) []model.Problem {
	failure, failing := a.failing[key]
	if !failing || errors.Is(failure.err, errReplanning) {
		return nil
	}
	f := a.planner.Frontend(key)
	if f == nil {
		a.Log.Warn("Could not remove a frontend; trying again", zap.Stringer("frontend", key), zap.Error(failure.err))
		return nil
	}
	return []model.Problem{f.Service.Problem(model.Issuef(model.ProgrammingFailed,
		"node %s cannot program %s %s and keeps trying: %v; see \"fairlead status\" and the logs on that node",
		a.config.Plan.NodeName, f.Kind, key, failure.err))}
}

// warnOfUnrecorded names the virtual servers that look like ours, but that nothing entitles us to delete.
func (a *Agent) warnOfUnrecorded(keys []model.FrontendKey) {
	keys = slices.DeleteFunc(keys, func(key model.FrontendKey) bool { return a.planner.Frontend(key) != nil })
	if len(keys) > 0 {
		a.Log.Warn("Some virtual servers have no Service, and are left alone since the ledger or their route is missing",
			zap.Int("count", len(keys)), zap.Stringers("first", keys[:min(len(keys), 10)]),
			zap.String("remedy", "delete them with ipvsadm -D, and keep /run/fairlead on the host"))
	}
}

// remind raises the standing problems again, since Events expire.
func (a *Agent) remind() {
	if a.Now().Sub(a.reminded) < 15*time.Minute {
		return
	}
	a.reminded = a.Now()
	for _, problem := range a.problems() {
		a.Events.Raise(problem)
	}
}

// problems returns those that stand, in no order.
func (a *Agent) problems() []model.Problem {
	return slices.Concat(slices.Collect(maps.Values(a.reported))...)
}
