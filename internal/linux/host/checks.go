package host

import (
	"errors"
	"fmt"
	"net/netip"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"

	"github.com/fairlead-lb/fairlead/internal/linux/nft"
	"github.com/fairlead-lb/fairlead/internal/linux/sysctl"
	"github.com/fairlead-lb/fairlead/internal/model"
)

// Release returns the kernel's version.
func Release() string {
	var name unix.Utsname
	_ = unix.Uname(&name) // it fails only for a bad pointer
	return unix.ByteSliceToString(name.Release[:])
}

// CheckRelease requires 5.9. Before it, IPVS stalls a reused source port for a
// second, and nftables cannot refuse a packet in prerouting.
func CheckRelease(release string) error {
	var major, minor int
	if _, err := fmt.Sscanf(release, "%d.%d", &major, &minor); err == nil && (major < 5 || major == 5 && minor < 9) {
		return fmt.Errorf("this kernel is Linux %s; upgrade the node to 5.9 or later", release)
	}
	return nil
}

// CheckPrivileges requires NET_ADMIN.
func CheckPrivileges() error {
	var sets [2]unix.CapUserData
	if err := unix.Capget(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &sets[0]); err != nil {
		return fmt.Errorf("read the process's capabilities: %w", err)
	}
	if sets[0].Effective&(1<<unix.CAP_NET_ADMIN) == 0 {
		return errors.New("the capability NET_ADMIN is missing; run as root, or add it to the container's securityContext")
	}
	return nil
}

// Advice is a setting of the machine that Fairlead leaves to others, and that breaks Services as it stands.
type Advice struct{ Problem, Remedy string }

// Advise looks for such settings.
func Advise(tree sysctl.Tree, addrs []netip.Addr) []Advice {
	advice := firewallAdvice()
	off := func(name string) bool {
		value, err := tree.Get(name)
		return err != nil || value == 0
	}
	var has model.PerFamily[bool]
	for _, addr := range addrs {
		has[model.FamilyOf(addr)] = true
	}
	if name := "net.ipv6.conf.all.forwarding"; has[model.IPv6] && off(name) {
		// Turning it on would stop a node that relies on router advertisements from hearing them.
		advice = append(advice, Advice{"IPv6 forwarding is off, so IPv6 Services cannot reach pods", "set " + name + "=1"})
	}
	for family, name := range [...]string{"net.bridge.bridge-nf-call-iptables", "net.bridge.bridge-nf-call-ip6tables"} {
		if has[family] && off(name) && hasBridgedPods() {
			advice = append(advice, Advice{
				"Bridged traffic bypasses netfilter, so a pod cannot reach a backend on its own bridge",
				"load the module br_netfilter and set " + name + "=1",
			})
		}
	}
	return advice
}

// firewallAdvice names each chain that drops forwarded packets by default. IPVS
// sends a request past such a chain, but not the backend's reply, and an accept
// in our own table would not overrule it.
func firewallAdvice() []Advice {
	var advice []Advice
	chains, _ := nft.Chains(unix.NFPROTO_UNSPEC) // advice is a courtesy, so a partial list will do
	for _, chain := range chains {
		if chain.DropsForwarded {
			advice = append(advice, Advice{
				fmt.Sprintf("The chain %s of table %s drops forwarded packets by default, and backends' replies must pass it", chain.Name, chain.Table),
				"unless it accepts the pods' traffic already, add the rule: ct state established,related accept",
			})
		}
	}
	return advice
}

// HasIPv6 reports whether the kernel can hold IPv6 routes.
func HasIPv6() bool {
	disabled, err := sysctl.Find().Get("net.ipv6.conf.default.disable_ipv6")
	return err == nil && disabled == 0
}

func hasBridgedPods() bool {
	links, _ := netlink.LinkList() // advice is a courtesy, so a partial list will do
	bridges := map[int]bool{}
	for _, link := range links {
		bridges[link.Attrs().Index] = link.Type() == "bridge"
	}
	for _, link := range links {
		if link.Type() == "veth" && bridges[link.Attrs().MasterIndex] {
			return true
		}
	}
	return false
}
