// Package doctor looks at whether a node is fit for Fairlead. It needs no agent, and repairs nothing.
package doctor

import (
	"context"
	"net/netip"
	"slices"

	"github.com/fairlead-lb/fairlead/internal/linux/host"
	"github.com/fairlead-lb/fairlead/internal/linux/sysctl"
	"github.com/fairlead-lb/fairlead/internal/status"
)

// Options say what to expect of the node.
type Options struct {
	AgentRuns    bool
	Agent        status.Status // what it says, if it runs
	AgentRouters []netip.Addr  // those with which its sessions are up
	Ports        []uint16      // those that an agent binds by default
}

// Examine makes every check.
func Examine(ctx context.Context, opts Options) Findings {
	tree := sysctl.Find()
	release := host.Release()
	privileges := outcome("privileges", "NET_ADMIN", host.CheckPrivileges())

	all := []Finding{outcome("kernel", "Linux "+release, host.CheckRelease(release)), privileges}
	all = append(all, checkModules("/lib/modules/"+release, tree))
	all = append(all, checkSysctls(tree, opts.AgentRuns)...)
	all = append(all, checkNFT(ctx))
	all = append(all, checkForwarding(tree)...)
	all = append(all, checkHost(tree, opts.AgentRuns)...)
	all = append(all, checkConntrack(tree))
	if privileges.Level == OK {
		all = append(all, checkPreviousProxy(ctx, opts.AgentRuns)...)
	}
	// A proxy that runs is what holds the ports.
	proxyRuns := slices.ContainsFunc(all, func(f Finding) bool { return f.Check == otherProxyCheck && f.Level == Fail })
	if !proxyRuns {
		all = append(all, checkPorts(opts)...)
	}
	all = append(all, checkOtherSpeaker(opts))
	all = append(all, checkHandBack(opts.Agent)...)
	all = append(all, checkLayer2(opts.Agent)...)
	return conclude(all)
}

func conclude(all []Finding) Findings {
	unfit := slices.ContainsFunc(all, func(f Finding) bool { return f.Level == Fail })
	return Findings{Fit: !unfit, Findings: all}
}
