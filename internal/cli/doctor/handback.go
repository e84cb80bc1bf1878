package doctor

import (
	"strings"

	"github.com/fairlead-lb/fairlead/internal/model"
	"github.com/fairlead-lb/fairlead/internal/status"
)

// checkHandBack passes on what the agent has found, since only it has the key and sees the strays.
// A node is fit without hand-back.
func checkHandBack(agent status.Status) []Finding {
	const check = "hand-back"
	var found []Finding
	for _, problem := range agent.Problems {
		if problem.Reason != model.HandBackFailed {
			continue
		}
		detail, remedy, _ := strings.Cut(strings.TrimPrefix(problem.Message, "node "+agent.Node+": "), "; ")
		found = append(found, warning(check, detail, remedy))
	}
	switch {
	case agent.HandBack == nil:
		return nil
	case agent.HandBack.On:
		return orPassed(found, check, "it is on, and no failure stands")
	case agent.HandBack.Wanted && len(found) == 0:
		return []Finding{warning(check, "it is off: "+agent.HandBack.Off,
			"after an install, give the kubelet two minutes to mount the key; otherwise check --agent-key-file")}
	}
	return orPassed(found, check, "it is off, as "+agent.HandBack.Off)
}
