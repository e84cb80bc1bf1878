package host

import (
	"net/netip"

	"github.com/vishvananda/netlink"

	"github.com/fairlead-lb/fairlead/internal/linux/sysctl"
	"github.com/fairlead-lb/fairlead/internal/model"
)

const ipv6Forwarding = "net.ipv6.conf.all.forwarding"

var bridgeNetfilter = model.PerFamily[string]{
	"net.bridge.bridge-nf-call-iptables",
	"net.bridge.bridge-nf-call-ip6tables",
}

// Advice is a setting of the machine that Fairlead leaves to others, and that breaks Services as it stands.
type Advice struct {
	Problem, Remedy string
	// Certain says that Services fail, whatever else is true of the cluster.
	Certain bool
}

// Advise looks for such settings among those of forwarding.
func Advise(tree sysctl.Tree, addrs []netip.Addr) []Advice {
	var advice []Advice
	isOff := func(name string) bool {
		value, err := tree.Get(name)
		return err != nil || value == 0
	}
	var hasFamily model.PerFamily[bool]
	for _, addr := range addrs {
		hasFamily[model.FamilyOf(addr)] = true
	}
	if hasFamily[model.IPv6] && isOff(ipv6Forwarding) {
		// Turning it on would stop a node that relies on router advertisements from hearing them.
		advice = append(advice, Advice{
			Problem: "IPv6 forwarding is off, so IPv6 Services cannot reach pods",
			Remedy:  "set " + ipv6Forwarding + "=1",
		})
	}
	for family, name := range bridgeNetfilter {
		if hasFamily[family] && isOff(name) && hasBridgedPods() {
			advice = append(advice, Advice{
				Problem: "Bridged traffic bypasses netfilter, so a pod cannot reach a backend on its own bridge",
				Remedy:  "load the module br_netfilter and set " + name + "=1",
			})
		}
	}
	return advice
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
