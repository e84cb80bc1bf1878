package doctor

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"

	"github.com/fairlead-lb/fairlead/internal/linux/host"
	"github.com/fairlead-lb/fairlead/internal/linux/sysctl"
	"github.com/fairlead-lb/fairlead/internal/model"
)

// checkHost looks at the settings that Fairlead leaves to the host's owner.
func checkHost(tree sysctl.Tree, agentRuns bool) []Finding {
	found := checkFirewall()
	found = append(found, findingsOf("arp", host.AdviseOnARP(tree))...)
	found = append(found, findingsOf("modules", host.AdviseOnModules(os.DirFS("/"), host.Release()))...)
	if remediable, ok := errors.AsType[*model.RemediableError](host.CheckSCTP()); ok {
		found = append(found, warning("sctp", remediable.Problem, remediable.Remedy))
	}
	if !host.HasIPv6() {
		found = append(found, passed("ipv6", "no link has it, so the node serves IPv4 alone"))
	}
	return append(found, checkStateDir(agentRuns)...)
}

func checkStateDir(agentRuns bool) []Finding {
	// With no agent, it may be yet to be made, or not mounted here.
	_, err := os.Stat(host.StateDir)
	if !agentRuns && (err != nil || host.CheckPrivileges() != nil) {
		return nil
	}
	return orPassed(findingsOf("state", host.AdviseOnStateDir()), "state", host.StateDir+" is writable")
}

func checkFirewall() []Finding {
	advice, err := host.AdviseOnFirewall(host.DestinationsInKernel)
	if errors.Is(err, unix.EPERM) {
		return nil // the privileges have a finding of their own
	}
	if err != nil {
		return []Finding{warning("firewall", err.Error(), runInit)}
	}
	found := findingsOf("firewall", advice)
	if host.HasLegacyFirewall() {
		found = append(found, warning("firewall", "the chains of iptables-legacy were not read",
			"see in iptables-legacy -S that none drops the Services' packets"))
	}
	return orPassed(found, "firewall", "no chain was found to drop the Services' packets")
}

func findingsOf(check string, all []host.Advice) []Finding {
	var found []Finding
	for _, advice := range all {
		if advice.Certain {
			found = append(found, failure(check, advice.Problem, advice.Remedy))
		} else {
			found = append(found, warning(check, advice.Problem, advice.Remedy))
		}
	}
	return found
}
