package doctor

import (
	"context"
	"fmt"

	"github.com/fairlead-lb/fairlead/internal/takeover"
)

const otherProxyCheck = "other proxy"

func checkPreviousProxy(ctx context.Context, agentRuns bool) []Finding {
	state, err := takeover.Survey(ctx)
	if err != nil {
		return []Finding{warning("leftovers", err.Error(), runInit)}
	}
	return append([]Finding{checkNoOtherProxy(state, agentRuns)}, checkLeftovers(state, agentRuns)...)
}

func checkNoOtherProxy(state *takeover.ProxyState, agentRuns bool) Finding {
	const noneRuns = "none is seen running"
	if agentRuns {
		return outcome(otherProxyCheck, noneRuns, takeover.CheckNoProxyProcess()) // the ports are the agent's
	}
	finding := outcome(otherProxyCheck, noneRuns, state.CheckNoOtherProxy())
	if finding.Level == Fail {
		finding.Remedy = "when you move this node, " + finding.Remedy
	}
	return finding
}

func checkLeftovers(state *takeover.ProxyState, agentRuns bool) []Finding {
	var found []Finding
	if state.Present() {
		remedy := "the agent removes them when it takes over"
		if agentRuns {
			remedy = "see the agent's log for why they are still here"
		}
		found = append(found, warning("leftovers", state.String(), remedy))
	}
	if state.Unread != nil {
		detail := "the legacy iptables cannot be read: " + state.Unread.Error()
		found = append(found, warning("leftovers", detail, takeover.Remedy))
	}
	return orPassed(found, "leftovers", "nothing of another proxy")
}

func checkPorts(opts Options) []Finding {
	if opts.AgentRuns {
		return []Finding{passed("ports", "an agent runs; fairlead status names any health port that it cannot open")}
	}
	const remedy = "stop what ss -ltnp shows there, " +
		"or give the agent another by --healthz-bind-address or --metrics-bind-address"
	var found []Finding
	for _, port := range opts.Ports {
		if takeover.PortInUse(port) {
			found = append(found, warning("ports", fmt.Sprintf("TCP port %d is in use", port), remedy))
		}
	}
	return orPassed(found, "ports", fmt.Sprint(opts.Ports, " are free"))
}
