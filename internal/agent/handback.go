package agent

import (
	"context"

	"github.com/fairlead-lb/fairlead/internal/model"
)

// SetHandBackProblems takes all that is wrong with hand-back, each with its remedy.
// They cost no route: the node serves new connections all the same.
func (a *Agent) SetHandBackProblems(ctx context.Context, problems []string) error {
	_, err := query(ctx, a, func() struct{} {
		var issues []model.Issue
		for _, problem := range problems {
			issues = append(issues, model.Issuef(model.HandBackFailed, "node %s: %s", a.options.Plan.NodeName, problem))
		}
		a.problems.Set(problemSource{kind: fromHandBack}, a.peers.input.Node.Object().Problems(issues...))
		return struct{}{}
	})
	return err
}
