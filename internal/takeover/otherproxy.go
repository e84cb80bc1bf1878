package takeover

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/fairlead-lb/fairlead/internal/httpserve"
	"github.com/fairlead-lb/fairlead/internal/linux/localroute"
	"github.com/fairlead-lb/fairlead/internal/model"
)

// kubeRouterHealthPort is its default. kube-proxy's defaults are Fairlead's own.
const kubeRouterHealthPort = 20244

// CheckNoOtherProxy returns a [model.RemediableError] that names another proxy which runs on this node, or nil.
// Without the host's process namespace only ports show it, and only beside its rules.
func (s *ProxyState) CheckNoOtherProxy() error {
	kubeRouterSeen, err := scanProcesses("/proc")
	if err != nil || !s.Present() {
		return err
	}
	for _, port := range []uint16{model.DefaultHealthzPort, model.DefaultMetricsPort} {
		if PortInUse(port) {
			return &model.RemediableError{
				Problem: fmt.Sprintf(
					"kube-proxy is still running on this node, since its rules are here and port %d is in use", port),
				Remedy: "stop it first",
			}
		}
	}
	if s.link(localroute.KubeRouterLink) != nil && !kubeRouterSeen && PortInUse(kubeRouterHealthPort) {
		return &model.RemediableError{
			Problem: "kube-router is still running on this node, and its proxy's link is here",
			Remedy:  "run it with --run-service-proxy=false, and give Fairlead's Pod hostPID so that it can see that",
		}
	}
	return nil
}

// CheckNoProxyProcess is [ProxyState.CheckNoOtherProxy] for a node whose ports say nothing, since an agent has them.
func CheckNoProxyProcess() error {
	_, err := scanProcesses("/proc")
	return err
}

// PortInUse reports whether something listens on a TCP port, at any address.
func PortInUse(port uint16) bool {
	listener, err := httpserve.Listen(fmt.Sprint(":", port))
	if err == nil {
		_ = listener.Close()
	}
	return errors.Is(err, syscall.EADDRINUSE)
}

// scanProcesses returns an error for a proxy that runs in our network namespace.
func scanProcesses(proc string) (kubeRouterSeen bool, err error) {
	// This file is another in each network namespace and, unlike ns/net, anyone may look at it.
	ours, _ := os.Stat(filepath.Join(proc, "self/net/dev"))
	dirs, _ := filepath.Glob(filepath.Join(proc, "[0-9]*"))
	for _, dir := range dirs {
		comm, _ := os.ReadFile(filepath.Join(dir, "comm")) // a process may end at any time
		name := strings.TrimSpace(string(comm))
		if name != "kube-proxy" && name != "kube-router" {
			continue
		}
		theirs, err := os.Stat(filepath.Join(dir, "net/dev"))
		if err != nil || !os.SameFile(ours, theirs) {
			continue
		}
		pid := filepath.Base(dir)
		if name == "kube-proxy" {
			return false, &model.RemediableError{
				Problem: fmt.Sprintf("kube-proxy is still running on this node (process %s)", pid),
				Remedy:  "stop it first",
			}
		}
		cmdline, _ := os.ReadFile(filepath.Join(dir, "cmdline"))
		if !slices.ContainsFunc(strings.Split(string(cmdline), "\x00"), turnsProxyOff) {
			return true, &model.RemediableError{
				Problem: fmt.Sprintf("kube-router's proxy is still running on this node (process %s)", pid),
				Remedy:  "run it with --run-service-proxy=false",
			}
		}
		kubeRouterSeen = true
	}
	return kubeRouterSeen, nil
}

func turnsProxyOff(arg string) bool {
	value, found := strings.CutPrefix(arg, "--run-service-proxy=")
	on, err := strconv.ParseBool(value)
	return found && err == nil && !on
}
