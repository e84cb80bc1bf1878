package doctor

import (
	"github.com/fairlead-lb/fairlead/internal/model"
	"github.com/fairlead-lb/fairlead/internal/status"
)

// checkHandBack passes on what the agent has found, since only it has the key and sees the strays.
// A node is fit without hand-back.
func checkHandBack(agent status.Status) []Finding {
	const check = "hand-back"
	found := agentsWarnings(agent, check, model.HandBackFailed)
	switch {
	case agent.HandBack == nil:
		return nil
	case agent.HandBack.On:
		return orPassed(found, check, "it is on, and no failure stands")
	case agent.HandBack.Wanted && len(found) == 0:
		return []Finding{warning(check, "it is off: "+agent.HandBack.Off,
			"check --agent-key-file, and that the manifests' Secret fairlead-agent-key exists")}
	}
	return orPassed(found, check, "it is off, as "+agent.HandBack.Off)
}
