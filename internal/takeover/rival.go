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
)

// The ports that a proxy has by default.
const (
	kubeProxyHealth  = 10256
	kubeProxyMetrics = 10249
	kubeRouterHealth = 20244
)

// CheckNoOtherProxy returns an error that names another proxy which runs on this node, or nil.
// Without the host's process namespace only ports show it, and only beside its rules.
func (l *ProxyState) CheckNoOtherProxy() error {
	routerSeen, rival := scanProcesses("/proc")
	if rival != nil || !l.Present() {
		return rival
	}
	for _, port := range []uint16{kubeProxyHealth, kubeProxyMetrics} {
		if PortInUse(port) {
			return fmt.Errorf("kube-proxy is still running on this node, since its rules are here and port %d is in use; stop it first", port)
		}
	}
	if l.link(localroute.KubeRouterLink) != nil && !routerSeen && PortInUse(kubeRouterHealth) {
		return errors.New("kube-router is still running on this node, and its proxy's link is here; " +
			"run it with --run-service-proxy=false, and give Fairlead's Pod hostPID so that it can see that")
	}
	return nil
}

// CheckNoProxyProcess is [Leftovers.Rival] for a node whose ports say nothing, since an agent has them.
func CheckNoProxyProcess() error {
	_, rival := scanProcesses("/proc")
	return rival
}

// PortInUse reports whether something listens on a TCP port, at any address.
func PortInUse(port uint16) bool {
	listener, err := httpserve.Listen(fmt.Sprint(":", port))
	if err == nil {
		_ = listener.Close()
	}
	return errors.Is(err, syscall.EADDRINUSE)
}

func scanProcesses(proc string) (routerSeen bool, rival error) {
	// This file is another in each network namespace and, unlike ns/net, anyone may look at it.
	ours, _ := os.Stat(filepath.Join(proc, "self/net/dev"))
	dirs, _ := filepath.Glob(filepath.Join(proc, "[0-9]*"))
	for _, dir := range dirs {
		comm, _ := os.ReadFile(filepath.Join(dir, "comm")) // a process may end at any time
		name := strings.TrimSpace(string(comm))
		if name != "kube-proxy" && name != "kube-router" {
			continue
		}
		if theirs, err := os.Stat(filepath.Join(dir, "net/dev")); err != nil || !os.SameFile(ours, theirs) {
			continue
		}
		cmdline, _ := os.ReadFile(filepath.Join(dir, "cmdline"))
		switch pid := filepath.Base(dir); {
		case name == "kube-proxy":
			return false, fmt.Errorf("kube-proxy is still running on this node (process %s); stop it first", pid)
		case !slices.ContainsFunc(strings.Split(string(cmdline), "\x00"), turnsProxyOff):
			return true, fmt.Errorf("kube-router's proxy is still running on this node (process %s); run it with --run-service-proxy=false", pid)
		}
		routerSeen = true
	}
	return routerSeen, nil
}

func turnsProxyOff(arg string) bool {
	value, found := strings.CutPrefix(arg, "--run-service-proxy=")
	on, err := strconv.ParseBool(value)
	return found && err == nil && !on
}
