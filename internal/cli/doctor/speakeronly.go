package doctor

import (
	"slices"

	"github.com/fairlead-lb/fairlead/internal/linux/host"
	"github.com/fairlead-lb/fairlead/internal/linux/sysctl"
	"github.com/fairlead-lb/fairlead/internal/model"
	"github.com/fairlead-lb/fairlead/internal/status"
)

// ExamineForSpeaker makes the checks for an agent that forwards nothing. It looks at neither IPVS nor nftables.
func ExamineForSpeaker(opts Options, proxy status.OtherProxy) Findings {
	tree := sysctl.Find()
	return conclude(slices.Concat(
		[]Finding{outcome("privileges", "NET_ADMIN", host.CheckPrivileges()), checkProxyHealth(proxy)},
		checkNodeForwards(tree),
		findingsOf("arp", host.AdviseOnProxysARP(tree)),
		checkOwnProxy(),
		checkStateDir(opts.AgentRuns),
		checkSpeakerPorts(opts),
		[]Finding{checkOtherSpeaker(opts)},
		checkLayer2(opts.Agent),
	))
}

func checkProxyHealth(proxy status.OtherProxy) Finding {
	switch {
	case proxy.Failure != "":
		return failure(otherProxyCheck, proxy.String(),
			"see that proxy's log, or set --other-proxy-healthz to its address, or to empty if it has none")
	case !proxy.Healthz.IsValid():
		return warning(otherProxyCheck, proxy.String(), "have it serve a /healthz, and name that")
	}
	return passed(otherProxyCheck, proxy.String())
}

// checkNodeForwards only warns, since no Service may have the family.
func checkNodeForwards(tree sysctl.Tree) []Finding {
	const check = "forwarding"
	var found []Finding
	for _, family := range model.Families {
		if tree.CheckForwarding(family) != nil && (family == model.IPv4 || host.HasIPv6()) {
			found = append(found, warning(check, "it is off, so the node announces no "+family.String()+" address",
				"set "+sysctl.Forwarding[family]+"=1"))
		}
	}
	return orPassed(found, check, "it is on")
}

func checkOwnProxy() []Finding {
	const check = "leftovers"
	return orPassed(findingsOf(check, host.AdviseOnOwnProxy()), check, "nothing of Fairlead's own proxy")
}

func checkSpeakerPorts(opts Options) []Finding {
	if opts.AgentRuns {
		return []Finding{passed("ports", "an agent runs")}
	}
	return checkPorts(opts)
}
