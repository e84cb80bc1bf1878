package doctor

import (
	"fmt"

	"github.com/fairlead-lb/fairlead/internal/linux/host"
	"github.com/fairlead-lb/fairlead/internal/linux/netinfo"
	"github.com/fairlead-lb/fairlead/internal/linux/sysctl"
)

const (
	runInit            = `run "fairlead init" as root`
	runInitOrDaemonSet = runInit + "; the DaemonSet does that itself"
)

func checkSysctls(tree sysctl.Tree, agentRuns bool) []Finding {
	var found []Finding
	for _, setting := range sysctl.Required() {
		value, err := tree.Get(setting.Name)
		// One that cannot be read belongs to a module that is not loaded, which is a finding of its own.
		if err != nil || setting.Accepts(value) {
			continue
		}
		detail := fmt.Sprintf("%s is %d, and must be %d", setting.Name, value, setting.Value)
		if agentRuns {
			found = append(found, failure("sysctls", detail, "the agent sets it again each second; "+
				"if it stays wrong, see the agent's log, and find what changes it, such as a file in /etc/sysctl.d"))
		} else {
			found = append(found, warning("sysctls", detail, runInitOrDaemonSet))
		}
	}
	return orPassed(found, "sysctls", "as required")
}

func checkForwarding(tree sysctl.Tree) []Finding {
	addrs, _ := netinfo.List() // without them there is less advice
	found := findingsOf("forwarding", host.Advise(tree, addrs))
	return orPassed(found, "forwarding", "no setting of forwarding or bridges is in the way")
}

func checkConntrack(tree sysctl.Tree) Finding {
	const (
		remedy  = "raise --conntrack-max-per-core, or net.netfilter.nf_conntrack_max"
		minSize = 131072
	)
	count, countErr := tree.Get("net.netfilter.nf_conntrack_count")
	size, sizeErr := tree.Get("net.netfilter.nf_conntrack_max")
	detail := fmt.Sprintf("%d of %d entries are in use", count, size)
	switch {
	case countErr != nil || sizeErr != nil:
		return warning("conntrack", "the module nf_conntrack is not loaded", runInit)
	case size > 0 && count >= size-size/20:
		return failure("conntrack", detail+", so new connections get dropped", remedy)
	case size > 0 && count >= size-size/4:
		return warning("conntrack", detail, remedy)
	case size > 0 && size < minSize:
		return warning("conntrack", detail+"; the table is small",
			"the agent grows it if it may; else raise net.netfilter.nf_conntrack_max")
	}
	return passed("conntrack", detail)
}
