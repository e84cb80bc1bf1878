package host

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"time"

	"go.uber.org/zap"

	"github.com/fairlead-lb/fairlead/internal/linux/ipvs"
	"github.com/fairlead-lb/fairlead/internal/linux/netinfo"
	"github.com/fairlead-lb/fairlead/internal/linux/sysctl"
	"github.com/fairlead-lb/fairlead/internal/model"
)

// modules are loaded ahead of need because their sysctls exist only afterwards.
// Most kernels load the rest themselves, the schedulers among them.
var modules = []string{"nf_conntrack", "nf_tables", "ip_vs"}

// Init is the privileged step: it loads the modules and sets the required sysctls.
func Init(ctx context.Context, log *zap.Logger) error {
	if err := CheckRelease(Release()); err != nil {
		return err
	}
	if err := CheckPrivileges(); err != nil {
		return err
	}
	// A failure matters only if IPVS is missing afterwards: it may be built in or loaded already.
	output, loadErr := exec.CommandContext(ctx, "modprobe", append([]string{"-a"}, modules...)...).CombinedOutput()
	servers, err := ipvs.Open(time.Minute)
	if err != nil {
		if lines := strings.Split(strings.TrimSpace(string(output)), "\n"); len(output) > 0 {
			loadErr = errors.New(lines[len(lines)-1])
		}
		remedy := "install the kernel's modules, and in a Pod mount /lib/modules and run privileged"
		if !mayLoadModules() {
			remedy = "it needs ip_vs and ip_vs_rr, and this process lacks the capability SYS_MODULE: " +
				"run it privileged, or " + loadAtBoot
		}
		return fmt.Errorf("this kernel has no IPVS and the module ip_vs did not load (%w); %s",
			cmp.Or(loadErr, err), remedy)
	}
	servers.Close()
	loadWhatTheKernelWillNot(ctx, log)
	if err := sysctl.Find().Ensure(sysctl.Required()); err != nil {
		return fmt.Errorf("%w; run as root, or in a privileged container", firstError(err))
	}
	return nil
}

// loadWhatTheKernelWillNot only warns of a failure, since the agent may have another default scheduler.
func loadWhatTheKernelWillNot(ctx context.Context, log *zap.Logger) {
	root := os.DirFS("/")
	if AdviseOnModules(root, Release()) == nil {
		return
	}
	_ = exec.CommandContext(ctx, "modprobe", append([]string{"-a"}, wantedModules...)...).Run() // the next look tells
	for _, advice := range AdviseOnModules(root, Release()) {
		log.Warn(advice.Problem, zap.String("remedy", advice.Remedy))
	}
}

// Prepare sets the sysctls and the timeouts. Only the required sysctls are worth failing for.
func (n *Host) Prepare(timeouts model.IPVSTimeouts, conntrack model.ConntrackSettings, log *zap.Logger) error {
	tree := sysctl.Find()
	if err := tree.Ensure(sysctl.Required()); err != nil {
		return fmt.Errorf("%w; run \"fairlead init\" as root first", firstError(err))
	}
	if err := n.Servers.SetTimeouts(timeouts); err != nil {
		return err
	}
	if err := tree.Ensure(sysctl.Conntrack(conntrack, runtime.NumCPU())); err != nil {
		log.Warn("Could not tune conntrack", zap.Error(err),
			zap.String("remedy", "in a Pod mount the host's /proc/sys/net at /host/proc/sys/net, "+
				"or set these values on the host"))
	}
	_ = ProxiedMarker.Set(true) // the advice below names a directory that cannot be written
	addrs, _ := netinfo.List()  // the watcher reports a failure
	for _, advice := range slices.Concat(Advise(tree, addrs), AdviseOnARP(tree), AdviseOnStateDir()) {
		log.Warn(advice.Problem, zap.String("remedy", advice.Remedy))
	}
	return nil
}

// firstError keeps the first of several errors that have one cause.
func firstError(err error) error {
	first, _, _ := strings.Cut(err.Error(), "\n")
	return errors.New(first)
}
