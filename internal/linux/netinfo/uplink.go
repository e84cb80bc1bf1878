// Package netinfo finds the node's routers in the kernel's routes and neighbours.
package netinfo

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"time"

	"github.com/vishvananda/netlink"
	"go4.org/netipx"
	"golang.org/x/sys/unix"

	"github.com/fairlead-lb/fairlead/internal/model"
)

// Netlink is the real network of a peering.Resolver. One goroutine uses it.
type Netlink struct {
	handle    *netlink.Handle
	announced map[string]time.Time
}

// Open connects to the kernel.
func Open() (*Netlink, error) {
	handle, err := netlink.NewHandle(unix.NETLINK_ROUTE)
	if err != nil {
		return nil, err
	}
	// With strict checking the kernel filters a dump, so the VIPs' routes cost nothing.
	if err := errors.Join(handle.SetSocketTimeout(10*time.Second), handle.SetStrictCheck(true)); err != nil {
		handle.Close()
		return nil, err
	}
	return &Netlink{handle, map[string]time.Time{}}, nil
}

// Close releases the socket.
func (n *Netlink) Close() { n.handle.Close() }

// Gateways returns the next hops of the best default route.
func (n *Netlink) Gateways(family model.Family) ([]netip.Addr, error) {
	routes, err := n.handle.RouteListFiltered(model.PerFamily[int]{unix.AF_INET, unix.AF_INET6}[family],
		&netlink.Route{Table: unix.RT_TABLE_MAIN}, netlink.RT_FILTER_TABLE|netlink.RT_FILTER_DST)
	if err != nil {
		return nil, err
	}
	var gateways []netip.Addr
	for _, route := range routes { // the kernel lists the best first
		if route.Priority != routes[0].Priority {
			break
		}
		for _, hop := range append(route.MultiPath, &netlink.NexthopInfo{Gw: route.Gw, LinkIndex: route.LinkIndex}) {
			if addr, ok := n.scoped(hop.Gw, hop.LinkIndex); ok {
				gateways = append(gateways, addr)
			}
		}
	}
	if len(gateways) == 0 {
		return nil, fmt.Errorf("it has no %s default gateway; add one, or give the router's address", family)
	}
	return gateways, nil
}

func (n *Netlink) scoped(ip net.IP, index int) (netip.Addr, bool) {
	addr, ok := netipx.FromStdIP(ip)
	if !addr.Is6() || !addr.IsLinkLocalUnicast() {
		return addr, ok
	}
	link, err := n.handle.LinkByIndex(index)
	if err != nil {
		return addr, false
	}
	return addr.WithZone(link.Attrs().Name), true
}

// Neighbour returns the one router on a link. It also makes this node known there.
func (n *Netlink) Neighbour(name string) (netip.Addr, error) {
	link, err := n.handle.LinkByName(name)
	if err != nil {
		return netip.Addr{}, fmt.Errorf("it has no link %s; correct the name, or narrow spec.nodeSelector", name)
	}
	if time.Since(n.announced[name]) > announceInterval {
		if err := announce(link.Attrs()); errors.Is(err, unix.EPERM) {
			return netip.Addr{}, errors.New("unnumbered BGP needs router advertisements; give the agent the capability NET_RAW")
		} else if err == nil { // else the link is not ready yet
			n.announced[name] = time.Now()
		}
	}
	neighbours, err := netlink.NeighList(link.Attrs().Index, unix.AF_INET6)
	if err != nil {
		return netip.Addr{}, err
	}
	neighbours = slices.DeleteFunc(neighbours, func(entry netlink.Neigh) bool {
		return !entry.IP.IsLinkLocalUnicast() || entry.Flags&netlink.NTF_ROUTER == 0 || entry.State&(netlink.NUD_FAILED|netlink.NUD_INCOMPLETE) != 0
	})
	if len(neighbours) != 1 {
		return netip.Addr{}, fmt.Errorf("%d routers advertise themselves on %s; use a link to one router, and have it send router advertisements",
			len(neighbours), name)
	}
	addr, _ := netipx.FromStdIP(neighbours[0].IP)
	return addr.WithZone(name), nil
}

// Toward returns the address that the kernel sends to a router from, and the lasting addresses of that link.
func (n *Netlink) Toward(router netip.Addr) (source netip.Addr, addrs []netip.Addr, err error) {
	routes, err := netlink.RouteGetWithOptions(router.AsSlice(), &netlink.RouteGetOptions{Oif: router.Zone()})
	if err != nil || len(routes) == 0 {
		return source, nil, fmt.Errorf("no route to %s: %w", router, err)
	}
	source, _ = netipx.FromStdIP(routes[0].Src)
	found, err := netlink.AddrList(&netlink.Device{LinkAttrs: netlink.LinkAttrs{Index: routes[0].LinkIndex}}, netlink.FAMILY_ALL)
	for _, a := range found {
		// In IPv4 the bit of a temporary address marks a secondary one, which is as well left out.
		if addr, _ := netipx.FromStdIP(a.IP); addr.IsGlobalUnicast() && a.Flags&(unix.IFA_F_TENTATIVE|unix.IFA_F_TEMPORARY) == 0 {
			addrs = append(addrs, addr)
		}
	}
	return source, addrs, err
}
