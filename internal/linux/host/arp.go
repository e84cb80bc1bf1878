package host

import (
	"fmt"

	"github.com/vishvananda/netlink"

	"github.com/fairlead-lb/fairlead/internal/linux/sysctl"
)

// AdviseOnARP names a veth that answers no ARP request at all, since it may answer only for its own addresses and has
// none. The value may be the operator's, or be left from another proxy or an older agent; nothing tells which.
func AdviseOnARP(tree sysctl.Tree) []Advice {
	ignore := tree.OfEachLink(sysctl.ARPIgnore)
	proxy := tree.OfEachLink(sysctl.ProxyARP)
	for _, link := range unnumberedVeths() {
		value := max(ignore[sysctl.AllLinks], ignore[link])
		// With proxy ARP, as under Calico, the pod asks for a gateway that is not the node's address.
		if !sysctl.ARPKeepsToLink(value) || proxy[link] != 0 {
			continue
		}
		return []Advice{{
			Problem: fmt.Sprintf("The veth %s has no address and arp_ignore is %d, "+
				"so a pod behind it that asks ARP for the node's address gets no answer", link, value),
			Remedy: fmt.Sprintf("set %s=%d, which hides the VIPs too", sysctl.ARPIgnore.Of(sysctl.AllLinks),
				sysctl.ARPAnyAddress),
		}}
	}
	return nil
}

func unnumberedVeths() []string {
	// Advice is a courtesy, so partial lists will do.
	links, _ := netlink.LinkList()
	addrs, _ := netlink.AddrList(nil, netlink.FAMILY_V4)
	numbered := map[int]bool{}
	for _, addr := range addrs {
		numbered[addr.LinkIndex] = true
	}
	var names []string
	for _, link := range links {
		attrs := link.Attrs()
		if link.Type() == "veth" && attrs.MasterIndex == 0 && !numbered[attrs.Index] {
			names = append(names, attrs.Name)
		}
	}
	return names
}
