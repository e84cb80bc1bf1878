package sysctl

import (
	"maps"
	"slices"
)

// The values of arp_ignore, by what a link answers for. The larger of its own value and that of all counts.
const (
	ARPAnyLocalRoute   = 0
	ARPOwnAddresses    = 1
	ARPOwnInSameSubnet = 2
	ARPAnyAddress      = 3 // of any link, but for those of host scope
	ARPNothing         = 8
)

// ARPKeepsToLink reports whether a link with that arp_ignore answers for its own addresses alone.
func ARPKeepsToLink(value int) bool { return value == ARPOwnAddresses || value == ARPOwnInSameSubnet }

// SendsARPForOtherLinks reports whether a link answers or asks in the name of other links' addresses.
func (t Tree) SendsARPForOtherLinks(link string) bool {
	const announceOwnAddress = 2
	ignore := t.inForce(ARPIgnore, link)
	return !ARPKeepsToLink(ignore) && ignore != ARPNothing || t.inForce(ARPAnnounce, link) != announceOwnAddress
}

// inForce returns the larger of a link's value and that of all. One that cannot be read counts as the default.
func (t Tree) inForce(p LinkParameter, link string) int {
	all, _ := t.Get(p.Of(AllLinks))
	own, _ := t.Get(p.Of(link))
	return max(all, own)
}

// arpIgnore keeps the node from answering for a VIP, which is a local route and no address. It takes nothing else
// away, so a pod on an unnumbered veth still finds its node. Any value that hides the VIPs is left as it is.
func arpIgnore() Setting {
	return Setting{
		Name:  ARPIgnore.Of(AllLinks),
		Value: ARPAnyAddress,
		Also:  func(value int) bool { return ARPKeepsToLink(value) || value == ARPNothing },
		write: Tree.writeARPIgnore,
	}
}

func (t Tree) writeARPIgnore() error {
	values := t.OfEachLink(ARPIgnore)
	if !slices.ContainsFunc(slices.Collect(maps.Values(values)), ARPKeepsToLink) {
		return t.set(ARPIgnore.Of(AllLinks), ARPAnyAddress)
	}
	// A 3 for all would overrule a link's stricter 1 or 2. The kernel copies the
	// default to each link that has never had an address or a value of its own.
	if values[NewLinks] == ARPAnyLocalRoute {
		if err := t.set(ARPIgnore.Of(NewLinks), ARPAnyAddress); err != nil {
			return err
		}
	}
	return t.set(ARPIgnore.Of(AllLinks), ARPOwnAddresses)
}
