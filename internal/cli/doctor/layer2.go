package doctor

import (
	"fmt"

	"github.com/fairlead-lb/fairlead/internal/model"
	"github.com/fairlead-lb/fairlead/internal/status"
)

// checkLayer2 passes on what the agent has found. It says nothing on a node with no layer 2 VIP.
func checkLayer2(agent status.Status) []Finding {
	const check = "layer 2"
	found := agentsWarnings(agent, check, model.Layer2Failed)
	for _, link := range agent.Layer2 {
		if link.OtherNodes == 0 {
			found = append(found, warning(check, fmt.Sprintf("no other node is heard on %s", link.Link),
				"unless it is the only node there, see to its switch port, and that all agents have the same key"))
		}
	}
	if len(agent.Layer2) == 0 {
		return found
	}
	return orPassed(found, check, "other nodes are heard on each link, and no failure stands")
}
