package localroute

import (
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"time"

	"github.com/vishvananda/netlink"
	"github.com/vishvananda/netlink/nl"
	"go4.org/netipx"
	"golang.org/x/sys/unix"

	"github.com/fairlead-lb/fairlead/internal/linux/netlinkio"
)

const (
	// LinkName is the dummy link of the routes. Calico enforces policy on IPVS
	// traffic only when it sees a link of this name.
	LinkName = "kube-ipvs0"
	// KubeRouterLink is where kube-router binds its VIPs.
	KubeRouterLink = "kube-dummy-if"
	// Protocol marks a route as Fairlead's.
	Protocol = 214
	// metric keeps our route apart from the one that the kernel makes for a real
	// address, so that neither ever replaces the other.
	metric = 1024
	// loopback is the index of that link in every network namespace.
	loopback = 1
)

// Netlink is the real [Kernel].
type Netlink struct {
	handle  *netlink.Handle
	batcher *netlinkio.Batcher
	link    int // 0 until looked up
}

// Open connects to the kernel, and writes nothing.
func Open(timeout time.Duration) (*Netlink, error) {
	handle, err := netlink.NewHandle(unix.NETLINK_ROUTE)
	if err != nil {
		return nil, err
	}
	if err := handle.SetSocketTimeout(timeout); err != nil {
		handle.Close()
		return nil, err
	}
	return &Netlink{handle: handle, batcher: netlinkio.NewBatcher(unix.NETLINK_ROUTE, timeout)}, nil
}

// Close releases the sockets.
func (n *Netlink) Close() {
	n.handle.Close()
	n.batcher.Close()
}

// List implements [Kernel].
// An earlier build could die with its routes on the loopback link. Those have no source, so they get written again.
func (n *Netlink) List() (map[netip.Addr]netip.Addr, error) {
	n.link = 0 // it may have gone with the routes
	vips := map[netip.Addr]netip.Addr{}
	ours := &netlink.Route{Table: unix.RT_TABLE_LOCAL, Protocol: Protocol}
	const filter = netlink.RT_FILTER_TABLE | netlink.RT_FILTER_PROTOCOL
	err := n.handle.RouteListFilteredIter(netlink.FAMILY_ALL, ours, filter, func(route netlink.Route) bool {
		vip, ok := netipx.FromStdIP(route.Dst.IP)
		switch {
		case !ok:
		case vip.Is4() && route.LinkIndex == loopback:
			vips[vip] = netip.Addr{}
		default:
			vips[vip], _ = netipx.FromStdIP(route.Src)
		}
		return true
	})
	if err != nil {
		return nil, fmt.Errorf("list the local routes: %w", err)
	}
	return vips, nil
}

// Put implements [Kernel]. It makes the link when that is missing.
func (n *Netlink) Put(vip, source netip.Addr) error {
	if err := n.ensureLink(); err != nil {
		return fmt.Errorf("set up the link %s: %w", LinkName, err)
	}
	route := routeTo(vip)
	route.LinkIndex = n.link
	route.Src = source.AsSlice()
	if err := n.handle.RouteReplace(route); err != nil {
		n.link = 0
		return fmt.Errorf("add the local route to %s: %w", vip, err)
	}
	return nil
}

// Delete implements [Kernel].
func (n *Netlink) Delete(vip netip.Addr) error {
	if err := n.handle.RouteDel(routeTo(vip)); err != nil && !errors.Is(err, unix.ESRCH) {
		return fmt.Errorf("delete the local route to %s: %w", vip, err)
	}
	return nil
}

// Local implements [Kernel].
func (n *Netlink) Local(vip netip.Addr) (bool, error) {
	routes, err := n.handle.RouteGet(vip.AsSlice())
	// These are the answers for no route, and for the routes that refuse.
	for _, noRoute := range []error{unix.ENETUNREACH, unix.EHOSTUNREACH, unix.EACCES, unix.EINVAL} {
		if errors.Is(err, noRoute) {
			return false, nil
		}
	}
	if err != nil {
		return false, fmt.Errorf("look up the route to %s: %w", vip, err)
	}
	return len(routes) > 0 && routes[0].Type == unix.RTN_LOCAL, nil
}

func routeTo(vip netip.Addr) *netlink.Route {
	return &netlink.Route{
		Dst: netipx.AddrIPNet(vip), Type: unix.RTN_LOCAL, Table: unix.RT_TABLE_LOCAL,
		Scope: netlink.SCOPE_HOST, Protocol: Protocol, Priority: metric,
	}
}

func (n *Netlink) ensureLink() error {
	if n.link != 0 {
		return nil
	}
	link, err := n.handle.LinkByName(LinkName)
	if _, missing := errors.AsType[netlink.LinkNotFoundError](err); missing {
		link = &netlink.Dummy{LinkAttrs: netlink.NewLinkAttrs()}
		link.Attrs().Name = LinkName
		err = n.handle.LinkAdd(link)
	}
	if err != nil {
		return err
	}
	// Not even a link-local address. A kernel without IPv6 makes none anyway.
	const none = 1
	if err := n.handle.LinkSetIP6AddrGenMode(link, none); err != nil && !errors.Is(err, unix.EAFNOSUPPORT) {
		return err
	}
	if err := n.handle.LinkSetUp(link); err != nil {
		return err
	}
	n.link = link.Attrs().Index
	return nil
}

// DeleteLink removes the link, or only the [Anchor] if another proxy keeps addresses on it.
func (n *Netlink) DeleteLink() error {
	link, err := n.handle.LinkByName(LinkName)
	if _, missing := errors.AsType[netlink.LinkNotFoundError](err); missing {
		return nil
	}
	if err != nil {
		return fmt.Errorf("look up the link %s: %w", LinkName, err)
	}
	addrs, err := n.handle.AddrList(link, nl.FAMILY_ALL)
	if err != nil {
		return fmt.Errorf("list the addresses of %s: %w", LinkName, err)
	}
	if slices.ContainsFunc(addrs, func(a netlink.Addr) bool { return !a.IP.IsLinkLocalUnicast() }) {
		return n.deleteAnchor(link)
	}
	if err := n.handle.LinkDel(link); err != nil {
		return fmt.Errorf("delete the link %s: %w", LinkName, err)
	}
	return nil
}
