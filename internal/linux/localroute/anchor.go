package localroute

import (
	"errors"
	"fmt"
	"net/netip"

	"github.com/vishvananda/netlink"
	"go4.org/netipx"
	"golang.org/x/sys/unix"
)

// Anchor is the address that stays on the link when another proxy's have gone. The kernel deletes a link's IPv4 routes
// along with its last IPv4 address, and they cannot wait on another link: Calico would take the VIPs for the host's.
//
// It is link-local, so that nothing takes it for a VIP or for one of the node's addresses.
var Anchor = netip.MustParseAddr("169.254.214.2")

// anchorAddr has the host's scope, so that the kernel never picks it as a source.
func anchorAddr() *netlink.Addr {
	return &netlink.Addr{IPNet: netipx.AddrIPNet(Anchor), Scope: unix.RT_SCOPE_HOST}
}

// AddAnchor puts the [Anchor] on the link, unless it is there. It is safe beside any use of a [Netlink].
func AddAnchor(link netlink.Link) error {
	if err := netlink.AddrReplace(link, anchorAddr()); err != nil {
		return fmt.Errorf("add %s to %s: %w", Anchor, LinkName, err)
	}
	// With the kernel's own route to it, pods would reach the host's ports at an address that no policy knows.
	delivery := &netlink.Route{
		Dst: netipx.AddrIPNet(Anchor), LinkIndex: link.Attrs().Index,
		Type: unix.RTN_LOCAL, Table: unix.RT_TABLE_LOCAL, Scope: netlink.SCOPE_HOST,
	}
	if err := netlink.RouteDel(delivery); err != nil && !errors.Is(err, unix.ESRCH) {
		return fmt.Errorf("delete the local route to %s: %w", Anchor, err)
	}
	return nil
}

func (n *Netlink) deleteAnchor(link netlink.Link) error {
	if err := n.handle.AddrDel(link, anchorAddr()); err != nil && !errors.Is(err, unix.EADDRNOTAVAIL) {
		return fmt.Errorf("remove %s from %s: %w", Anchor, LinkName, err)
	}
	return nil
}
