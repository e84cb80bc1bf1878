package lab

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"time"

	"github.com/vishvananda/netlink"
	"go4.org/netipx"
	"golang.org/x/sys/unix"
)

const (
	// uplink is the name of each host's link towards its gateway.
	uplink = "eth0"
	// routeMetric wins over BIRD's 32. Zero would not: IPv6 reads it as 1024.
	routeMetric = 1
	linkTimeout = 10 * time.Second
)

var (
	// gatewayMAC is on the gateway's side of every link. A bridge without an
	// address of its own would change it as ports come and go.
	gatewayMAC = net.HardwareAddr{0xee, 0xee, 0xee, 0xee, 0xee, 0xee}
	// gatewayLinkLocal saves waiting for the kernel's own, without which it solicits no neighbour.
	gatewayLinkLocal = netip.MustParsePrefix("fe80::1/64")
)

// AddRoute sends the host's traffic for prefix to a neighbour, and replaces its
// earlier choice. On the router it overrides what BGP says of that prefix.
func (h *Host) AddRoute(prefix netip.Prefix, via netip.Addr) error {
	route := &netlink.Route{Dst: netipx.PrefixIPNet(prefix), Gw: via.AsSlice(), Priority: routeMetric}
	if err := h.Netlink.RouteReplace(route); err != nil {
		return fmt.Errorf("%s: routing %s via %s: %w", h.Name, prefix, via, err)
	}
	return nil
}

// DeleteRoute undoes AddRoute. The route may be gone already.
func (h *Host) DeleteRoute(prefix netip.Prefix) error {
	err := h.Netlink.RouteDel(&netlink.Route{Dst: netipx.PrefixIPNet(prefix), Priority: routeMetric})
	if err != nil && !errors.Is(err, unix.ESRCH) {
		return fmt.Errorf("%s: deleting the route to %s: %w", h.Name, prefix, err)
	}
	return nil
}

// everywhere returns the prefix of a default route.
func everywhere(family Family) netip.Prefix {
	return newSubnet("0.0.0.0/0", "::/0").prefix(family)
}

// join gives the host's link its addresses in s, and routes everything to the gateway of s.
func (h *Host) join(link string, s subnet) error {
	if err := h.configure(link, s.assign(h.Addrs)...); err != nil {
		return err
	}
	for _, family := range Families {
		if err := h.AddRoute(everywhere(family), s.gateway().Addr(family)); err != nil {
			return err
		}
	}
	return nil
}

// serve makes the host the gateway of s on link.
func (h *Host) serve(link string, s subnet) error {
	return h.configure(link, append(s.assign(s.gateway()), gatewayLinkLocal)...)
}

// configure brings a link up and adds addresses to it.
func (h *Host) configure(name string, addresses ...netip.Prefix) error {
	link, err := h.Netlink.LinkByName(name)
	if err != nil {
		return fmt.Errorf("%s: finding %s: %w", h.Name, name, err)
	}
	if err := h.Netlink.LinkSetUp(link); err != nil {
		return fmt.Errorf("%s: bringing %s up: %w", h.Name, name, err)
	}
	for _, address := range addresses {
		addr := &netlink.Addr{IPNet: netipx.PrefixIPNet(address), Flags: unix.IFA_F_NODAD}
		if err := h.Netlink.AddrAdd(link, addr); err != nil {
			return fmt.Errorf("%s: adding %s to %s: %w", h.Name, address, name, err)
		}
	}
	return nil
}

// addBridge adds a bridge on which the host is the gateway of s.
func (h *Host) addBridge(name string, s subnet) error {
	bridge := &netlink.Bridge{LinkAttrs: netlink.NewLinkAttrs(), MulticastSnooping: new(false)}
	bridge.Name, bridge.HardwareAddr = name, gatewayMAC
	if err := h.Netlink.LinkAdd(bridge); err != nil {
		return fmt.Errorf("%s: adding %s: %w", h.Name, name, err)
	}
	return h.serve(name, s)
}

// cable joins a new link of the host to a new link of peer, and waits until both carry packets.
func (h *Host) cable(name string, peer *Host, peerName string) (netlink.Link, error) {
	veth := netlink.NewVeth(netlink.NewLinkAttrs())
	veth.Name, veth.HardwareAddr = name, gatewayMAC
	veth.PeerName, veth.PeerNamespace = peerName, netlink.NsFd(peer.namespace)
	if err := h.Netlink.LinkAdd(veth); err != nil {
		return nil, fmt.Errorf("%s: adding %s: %w", h.Name, name, err)
	}
	if err := h.configure(name); err != nil {
		return nil, err
	}
	if err := peer.configure(peerName); err != nil {
		return nil, err
	}
	if err := h.waitForCarrier(name); err != nil {
		return nil, err
	}
	return veth, peer.waitForCarrier(peerName)
}

// plug makes port a port of the named bridge.
func (h *Host) plug(port netlink.Link, bridgeName string) error {
	bridge, err := h.Netlink.LinkByName(bridgeName)
	if err != nil {
		return fmt.Errorf("%s: finding %s: %w", h.Name, bridgeName, err)
	}
	if err := h.Netlink.LinkSetMaster(port, bridge); err != nil {
		return fmt.Errorf("%s: adding a port to %s: %w", h.Name, bridgeName, err)
	}
	return h.waitForCarrier(bridgeName)
}

// waitForCarrier is needed because the kernel notices a carrier up to a second late.
func (h *Host) waitForCarrier(name string) error {
	return Eventually(linkTimeout, func() error {
		link, err := h.Netlink.LinkByName(name)
		if err == nil && link.Attrs().OperState != netlink.OperUp {
			return fmt.Errorf("%s: %s is %s", h.Name, name, link.Attrs().OperState)
		}
		return err
	})
}

// blackhole drops in silence what no longer prefix claims.
func (h *Host) blackhole(prefixes ...netip.Prefix) error {
	for _, prefix := range prefixes {
		route := &netlink.Route{Dst: netipx.PrefixIPNet(prefix), Type: unix.RTN_BLACKHOLE}
		if err := h.Netlink.RouteAdd(route); err != nil {
			return fmt.Errorf("%s: adding a black hole for %s: %w", h.Name, prefix, err)
		}
	}
	return nil
}
