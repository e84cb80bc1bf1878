package doctor

import (
	"strings"

	"github.com/fairlead-lb/fairlead/internal/model"
	"github.com/fairlead-lb/fairlead/internal/status"
)

// agentsWarnings makes a warning of each of the agent's standing problems that has this reason.
func agentsWarnings(agent status.Status, check string, reason model.EventReason) []Finding {
	var found []Finding
	for _, problem := range agent.Problems {
		if problem.Reason != reason {
			continue
		}
		detail, remedy, _ := strings.Cut(strings.TrimPrefix(problem.Message, "node "+agent.Node+": "), "; ")
		found = append(found, warning(check, detail, remedy))
	}
	return found
}
