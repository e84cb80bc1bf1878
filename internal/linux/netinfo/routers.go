package netinfo

import (
	"cmp"
	"fmt"
	"net"
	"net/netip"
	"slices"

	"github.com/vishvananda/netlink"
	"go4.org/netipx"
	"golang.org/x/sys/unix"

	"github.com/fairlead-lb/fairlead/internal/model"
)

var addressFamilies = model.PerFamily[int]{unix.AF_INET, unix.AF_INET6}

// gateways returns the next hops of the best default route, in a VRF or outside all.
func (r *netlinkReader) gateways(family model.Family, vrf string) ([]netip.Addr, error) {
	table, err := r.tableOf(vrf)
	if err != nil {
		return nil, err
	}
	routes, err := completeDump(func() ([]netlink.Route, error) {
		const byTableAndDestination = netlink.RT_FILTER_TABLE | netlink.RT_FILTER_DST
		defaultRoute := &netlink.Route{Table: table}
		return r.filtering.RouteListFiltered(addressFamilies[family], defaultRoute, byTableAndDestination)
	})
	if err != nil {
		return nil, fmt.Errorf("list the %s routes: %w", family, err)
	}
	var gateways []netip.Addr
	for _, route := range routes { // the kernel lists the best first
		if route.Priority != routes[0].Priority {
			break
		}
		for _, hop := range append(route.MultiPath, &netlink.NexthopInfo{Gw: route.Gw, LinkIndex: route.LinkIndex}) {
			if addr, ok := r.withZone(hop.Gw, hop.LinkIndex); ok {
				gateways = append(gateways, addr)
			}
		}
	}
	if len(gateways) == 0 {
		return nil, fmt.Errorf("it has no %s default gateway; add one, or give the router's address", family)
	}
	return gateways, nil
}

func (r *netlinkReader) tableOf(vrf string) (int, error) {
	if vrf == "" {
		return unix.RT_TABLE_MAIN, nil
	}
	link, _ := r.handle.LinkByName(vrf)
	device, isVRF := link.(*netlink.Vrf)
	if !isVRF {
		return 0, fmt.Errorf("it has no VRF %s; correct spec.vrf, or narrow spec.nodeSelector", vrf)
	}
	return int(device.Table), nil
}

// withZone gives a link-local address the name of its link.
func (r *netlinkReader) withZone(ip net.IP, linkIndex int) (netip.Addr, bool) {
	addr, ok := netipx.FromStdIP(ip)
	if !addr.Is6() || !addr.IsLinkLocalUnicast() {
		return addr, ok
	}
	link, err := r.handle.LinkByIndex(linkIndex)
	if err != nil {
		return addr, false
	}
	return addr.WithZone(link.Attrs().Name), true
}

// neighbour returns the one router on a link.
func (r *netlinkReader) neighbour(linkName string) (netip.Addr, error) {
	link, err := r.handle.LinkByName(linkName)
	if err != nil {
		return netip.Addr{}, fmt.Errorf("it has no link %s; correct the name, or narrow spec.nodeSelector", linkName)
	}
	neighbours, err := completeDump(func() ([]netlink.Neigh, error) {
		return r.handle.NeighList(link.Attrs().Index, unix.AF_INET6)
	})
	if err != nil {
		return netip.Addr{}, fmt.Errorf("list the neighbours on %s: %w", linkName, err)
	}
	routers := slices.DeleteFunc(neighbours, func(entry netlink.Neigh) bool { return !isLiveRouter(entry) })
	if len(routers) != 1 {
		return netip.Addr{}, fmt.Errorf("%d routers advertise themselves on %s; "+
			"use a link to one router, and have it send router advertisements", len(routers), linkName)
	}
	addr, _ := netipx.FromStdIP(routers[0].IP)
	return addr.WithZone(linkName), nil
}

func isLiveRouter(entry netlink.Neigh) bool {
	return entry.IP.IsLinkLocalUnicast() &&
		entry.Flags&netlink.NTF_ROUTER != 0 &&
		entry.State&(netlink.NUD_FAILED|netlink.NUD_INCOMPLETE) == 0
}

// routeTo returns the address that the kernel sends to a router from, and the link that it sends on.
func (r *netlinkReader) routeTo(router netip.Addr, vrf string) (source netip.Addr, linkIndex int, err error) {
	var options netlink.RouteGetOptions
	through := cmp.Or(router.Zone(), vrf)
	if through != "" {
		link, err := r.handle.LinkByName(through)
		if err != nil {
			return netip.Addr{}, 0, fmt.Errorf("no route to %s: %w", router, err)
		}
		options.OifIndex = link.Attrs().Index
	}
	routes, err := r.handle.RouteGetWithOptions(router.AsSlice(), &options)
	if err != nil {
		return netip.Addr{}, 0, fmt.Errorf("no route to %s: %w", router, err)
	}
	if len(routes) == 0 {
		return netip.Addr{}, 0, fmt.Errorf("no route to %s", router)
	}
	source, _ = netipx.FromStdIP(routes[0].Src)
	return source, routes[0].LinkIndex, nil
}
