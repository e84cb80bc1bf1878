// Package doctor looks at whether a node is fit for Fairlead. It needs no agent, and repairs nothing.
package doctor

import (
	"context"
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"time"

	"github.com/fairlead-lb/fairlead/internal/cli/report"
	"github.com/fairlead-lb/fairlead/internal/linux/host"
	"github.com/fairlead-lb/fairlead/internal/linux/netinfo"
	"github.com/fairlead-lb/fairlead/internal/linux/sysctl"
	"github.com/fairlead-lb/fairlead/internal/takeover"
)

// Level is how bad a finding is.
type Level string

// The levels. Only Fail makes a node unfit.
const (
	OK   Level = "ok"
	Warn Level = "warn"
	Fail Level = "fail"
)

const otherProxy = "other proxy"

// Finding is the result of one check.
type Finding struct {
	Check  string `json:"check"`
	Level  Level  `json:"level"`
	Detail string `json:"detail"`
	Remedy string `json:"remedy,omitempty"`
}

// Findings is the result of all.
type Findings struct {
	Fit      bool      `json:"fit"`
	Findings []Finding `json:"findings"`
}

// Options say what to expect of the node.
type Options struct {
	AgentRuns bool
	Ports     []uint16 // those that an agent binds by default
}

// Examine makes every check.
func Examine(ctx context.Context, opts Options) Findings {
	tree := sysctl.Find()
	privileges := outcome("privileges", "NET_ADMIN", host.CheckPrivileges())
	release := host.Release()
	all := slices.Concat([]Finding{outcome("kernel", "Linux "+release, host.CheckRelease(release)), privileges},
		modules("/lib/modules/"+release, tree), sysctls(tree, opts.AgentRuns), []Finding{nftProgram(ctx)}, forwarding(tree), []Finding{conntrack(tree)})
	if privileges.Level == OK {
		all = append(all, leftovers(ctx, opts.AgentRuns)...)
	}
	// A proxy that runs is what holds the ports.
	if !slices.ContainsFunc(all, func(f Finding) bool { return f.Check == otherProxy && f.Level == Fail }) {
		all = append(all, ports(opts)...)
	}
	return Findings{!slices.ContainsFunc(all, func(f Finding) bool { return f.Level == Fail }), all}
}

// outcome relies on our errors giving the remedy after a semicolon.
func outcome(check, good string, err error) Finding {
	if err == nil {
		return Finding{Check: check, Level: OK, Detail: good}
	}
	detail, remedy, _ := strings.Cut(err.Error(), "; ")
	return Finding{check, Fail, detail, remedy}
}

func sysctls(tree sysctl.Tree, agentRuns bool) []Finding {
	level, remedy := Warn, `run "fairlead init" as root; the DaemonSet does that itself`
	if agentRuns {
		level, remedy = Fail, "restart the agent, and find what changed it, such as a file in /etc/sysctl.d"
	}
	var found []Finding
	for _, s := range sysctl.Required() {
		// One that cannot be read belongs to a module that is not loaded, which is a finding of its own.
		if value, err := tree.Get(s.Name); err == nil && !s.Accepts(value) {
			found = append(found, Finding{"sysctls", level, fmt.Sprintf("%s is %d, and must be %d", s.Name, value, s.Value), remedy})
		}
	}
	return orElse(found, "sysctls", "as required")
}

func orElse(found []Finding, check, good string) []Finding {
	if len(found) == 0 {
		return []Finding{outcome(check, good, nil)}
	}
	return found
}

func nftProgram(ctx context.Context) Finding {
	ctx, cancel := context.WithTimeout(ctx, 20*time.Second)
	defer cancel()
	output, err := exec.CommandContext(ctx, "nft", "--version").Output()
	return nftVersion(string(output), err)
}

func nftVersion(output string, err error) Finding {
	const remedy = "install nftables 1.0.6 or later; the image has its own"
	version := make([]int, 3)
	if err == nil {
		_, err = fmt.Sscanf(output, "nftables v%d.%d.%d", &version[0], &version[1], &version[2])
	}
	switch {
	case err != nil:
		return Finding{"nft", Fail, "nft does not run: " + err.Error(), remedy}
	case slices.Compare(version, []int{1, 0, 6}) < 0:
		return Finding{"nft", Fail, strings.TrimSpace(output) + " is too old", remedy}
	}
	return outcome("nft", strings.TrimSpace(output), nil)
}

func forwarding(tree sysctl.Tree) []Finding {
	addrs, _ := netinfo.List() // without them there is less advice
	var found []Finding
	for _, advice := range host.Advise(tree, addrs) {
		found = append(found, Finding{"forwarding", Warn, advice.Problem, advice.Remedy})
	}
	return orElse(found, "forwarding", "no bridge setting or firewall policy is in the way")
}

func conntrack(tree sysctl.Tree) Finding {
	const (
		remedy = "raise --conntrack-max-per-core, or net.netfilter.nf_conntrack_max"
		small  = 131072
	)
	count, countErr := tree.Get("net.netfilter.nf_conntrack_count")
	size, sizeErr := tree.Get("net.netfilter.nf_conntrack_max")
	switch detail := fmt.Sprintf("%d of %d entries are in use", count, size); {
	case countErr != nil || sizeErr != nil:
		return Finding{"conntrack", Warn, "the module nf_conntrack is not loaded", `run "fairlead init" as root`}
	case size > 0 && count >= size-size/20:
		return Finding{"conntrack", Fail, detail + ", so new connections get dropped", remedy}
	case size > 0 && count >= size-size/4:
		return Finding{"conntrack", Warn, detail, remedy}
	case size > 0 && size < small:
		return Finding{"conntrack", Warn, detail + "; the table is small", "the agent grows it if it may; else raise net.netfilter.nf_conntrack_max"}
	default:
		return outcome("conntrack", detail, nil)
	}
}

func leftovers(ctx context.Context, agentRuns bool) []Finding {
	l, err := takeover.Survey(ctx)
	if err != nil {
		return []Finding{{"leftovers", Warn, err.Error(), `run "fairlead init" as root`}}
	}
	rival := l.CheckNoOtherProxy
	if agentRuns {
		rival = takeover.CheckNoProxyProcess // the ports are the agent's
	}
	all := []Finding{outcome(otherProxy, "none is seen running", rival())}
	if all[0].Level == Fail && !agentRuns {
		all[0].Remedy = "when you move this node, " + all[0].Remedy
	}
	var found []Finding
	if l.Present() && agentRuns {
		found = append(found, Finding{"leftovers", Warn, l.String(), "see the agent's log for why they are still here"})
	} else if l.Present() {
		found = append(found, Finding{"leftovers", Warn, l.String(), "the agent removes them when it takes over"})
	}
	if l.Unread != nil {
		found = append(found, Finding{"leftovers", Warn, "the legacy iptables cannot be read: " + l.Unread.Error(), takeover.Remedy})
	}
	return append(all, orElse(found, "leftovers", "nothing of another proxy")...)
}

func ports(opts Options) []Finding {
	if opts.AgentRuns {
		return []Finding{outcome("ports", "an agent runs; fairlead status names any health port that it cannot open", nil)}
	}
	var found []Finding
	for _, port := range opts.Ports {
		if takeover.PortInUse(port) {
			found = append(found, Finding{"ports", Warn, fmt.Sprintf("TCP port %d is in use", port),
				"stop what ss -ltnp shows there, or give the agent another by --healthz-bind-address or --metrics-bind-address"})
		}
	}
	return orElse(found, "ports", fmt.Sprint(opts.Ports, " are free"))
}

// Print implements [report.Report].
func (f Findings) Print(p *report.Page) {
	report.Table(p, "CHECK,RESULT,FINDING", f.Findings, func(f Finding) []string {
		if f.Level == OK {
			return []string{f.Check, string(f.Level), f.Detail}
		}
		return []string{f.Check, strings.ToUpper(string(f.Level)), f.Detail + ". Remedy: " + f.Remedy}
	})
}
