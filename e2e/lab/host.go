package lab

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"strings"

	"github.com/vishvananda/netlink"
	"github.com/vishvananda/netns"
	"golang.org/x/sys/unix"
)

// Host is a network namespace with an address of each family.
type Host struct {
	Name string
	Addrs
	// Netlink reaches the host's links, routes and conntrack table.
	Netlink *netlink.Handle

	namespace netns.NsHandle
	// runDir is what the host's processes see as /run.
	runDir string
}

type sysctls map[string]string

// hostSysctls override what a new namespace inherits from the machine.
var hostSysctls = sysctls{
	"net.ipv4.ip_forward":                  "0",
	"net.ipv4.conf.all.rp_filter":          "0",
	"net.ipv4.conf.default.rp_filter":      "0",
	"net.ipv4.conf.all.send_redirects":     "0",
	"net.ipv4.conf.default.send_redirects": "0",
	"net.ipv6.conf.all.accept_dad":         "0",
	"net.ipv6.conf.default.accept_dad":     "0",
	"net.bridge.bridge-nf-call-iptables":   "0",
	"net.bridge.bridge-nf-call-ip6tables":  "0",
	// A refusal that a rate limit swallowed would look like a drop.
	"net.ipv4.icmp_ratemask": "0",
	"net.ipv6.icmp.ratemask": "\n",
}

var forwardingSysctls = sysctls{
	"net.ipv4.ip_forward":          "1",
	"net.ipv6.conf.all.forwarding": "1",
}

func newHost(name string, addrs Addrs, settings ...sysctls) (*Host, error) {
	var host *Host
	err := onSpareThread(func() (err error) {
		err = unix.Unshare(unix.CLONE_NEWNET)
		if err == nil {
			host, err = currentHost(name, addrs, settings...)
		}
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("making host %s: %w", name, err)
	}
	return host, nil
}

// currentHost makes a host of the calling thread's namespace.
func currentHost(name string, addrs Addrs, settings ...sysctls) (*Host, error) {
	h := &Host{Name: name, Addrs: addrs, runDir: workPath("run", name)}
	var err error
	h.namespace, err = netns.Get()
	if err != nil {
		return nil, err
	}
	h.Netlink, err = netlink.NewHandle(unix.NETLINK_ROUTE, unix.NETLINK_NETFILTER)
	if err != nil {
		return nil, err
	}
	for _, group := range append([]sysctls{hostSysctls}, settings...) {
		for key, value := range group {
			err := writeSysctl(key, value)
			// A kernel without br_netfilter passes no bridged traffic through netfilter.
			needless := strings.HasPrefix(key, "net.bridge.") && errors.Is(err, os.ErrNotExist)
			if err != nil && !needless {
				return nil, err
			}
		}
	}
	return h, h.configure("lo")
}

// Do calls fn in the host's network namespace. Sockets that fn opens stay in it;
// goroutines that fn starts are not in it.
func (h *Host) Do(fn func() error) error {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	home, err := netns.Get()
	if err != nil {
		return err
	}
	if err := netns.Set(h.namespace); err != nil {
		return errors.Join(fmt.Errorf("entering %s: %w", h.Name, err), home.Close())
	}
	// Deferred, because fn may end its goroutine with t.Fatal.
	defer func() {
		if err := errors.Join(netns.Set(home), home.Close()); err != nil {
			panic(fmt.Sprintf("a thread is stuck in %s: %v", h.Name, err))
		}
	}()
	return fn()
}

// Sysctl reads a setting such as net.ipv4.ip_forward.
func (h *Host) Sysctl(key string) (string, error) {
	var value []byte
	err := h.Do(func() (err error) {
		value, err = os.ReadFile(sysctlPath(key))
		return err
	})
	return strings.TrimSpace(string(value)), err
}

// SetSysctl changes a setting under net. The others are shared with the machine, and refused.
func (h *Host) SetSysctl(key, value string) error {
	if !strings.HasPrefix(key, "net.") {
		return fmt.Errorf("%s is not a setting of a network namespace", key)
	}
	return h.Do(func() error { return writeSysctl(key, value) })
}

func writeSysctl(key, value string) error {
	return os.WriteFile(sysctlPath(key), []byte(value), 0)
}

func sysctlPath(key string) string { return "/proc/sys/" + strings.ReplaceAll(key, ".", "/") }

// onSpareThread calls fn on a thread that ends afterwards, so fn may change it for good.
func onSpareThread(fn func() error) error {
	result := make(chan error)
	go func() {
		runtime.LockOSThread()
		if unix.Gettid() != unix.Getpid() {
			result <- fn()
			return
		}
		// The main thread never ends, and /proc/self shows it. Holding it forces another.
		defer runtime.UnlockOSThread()
		result <- onSpareThread(fn)
	}()
	return <-result
}
