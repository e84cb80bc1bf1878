package lab

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/netip"
	"slices"
	"time"

	"github.com/vishvananda/netlink"
	"go4.org/netipx"
	"golang.org/x/sys/unix"
)

const rackBridge = "rack"

// ecmpSysctls hash on addresses, protocol and ports. Policy 1 promises the same,
// but over veth it takes the sending socket's hash, which changes on retransmission.
var ecmpSysctls = sysctls{
	"net.ipv4.fib_multipath_hash_policy": "3",
	"net.ipv6.fib_multipath_hash_policy": "3",
	"net.ipv4.fib_multipath_hash_fields": "0x37",
	"net.ipv6.fib_multipath_hash_fields": "0x37",
}

// Gateway is the kernel of a top-of-rack router, whichever daemon fills its
// table. It drops in silence what it has no route for.
type Gateway struct {
	*Host
	rack  subnet
	nodes []*Node
}

func newGateway(name string, rack subnet) (*Gateway, error) {
	host, err := newHost(name, rack.gateway(), forwardingSysctls, ecmpSysctls)
	if err != nil {
		return nil, err
	}
	if err := host.addBridge(rackBridge, rack); err != nil {
		return nil, err
	}
	return &Gateway{Host: host, rack: rack}, host.blackhole(everywhere(IPv4), everywhere(IPv6))
}

func learned(route netlink.Route) bool {
	return route.Protocol == unix.RTPROT_BIRD || route.Protocol == unix.RTPROT_BGP
}

// Weights returns the weight of each next hop that BGP has put in the kernel for
// exactly this address. A next hop is a node's name, or else its address or link.
func (g *Gateway) Weights(vip netip.Addr) (map[string]int, error) {
	family := unix.AF_INET6
	if FamilyOf(vip) == IPv4 {
		family = unix.AF_INET
	}
	filter := &netlink.Route{Dst: netipx.AddrIPNet(vip)}
	routes, err := g.Netlink.RouteListFiltered(family, filter, netlink.RT_FILTER_DST)
	weights := map[string]int{}
	for _, route := range routes {
		for _, hop := range append(route.MultiPath, &netlink.NexthopInfo{Gw: route.Gw, Via: route.Via}) {
			if via, ok := hop.Via.(*netlink.Via); ok {
				hop.Gw = via.Addr
			}
			if hop.Gw != nil && learned(route) {
				weights[g.nodeName(hop.Gw)] = hop.Hops + 1
			}
		}
	}
	return weights, err
}

// KernelRoutes returns the sorted next hops of Weights.
func (g *Gateway) KernelRoutes(vip netip.Addr) ([]string, error) {
	weights, err := g.Weights(vip)
	return slices.Sorted(maps.Keys(weights)), err
}

// WaitRoutes waits until the kernel sends vip to exactly the named nodes.
// With no name it waits until the route is gone.
func (g *Gateway) WaitRoutes(timeout time.Duration, vip netip.Addr, nodes ...string) error {
	return waitRoutes(timeout, g.Name+"'s kernel", g.KernelRoutes, vip, nodes)
}

func waitRoutes(
	timeout time.Duration, table string, read func(netip.Addr) ([]string, error), vip netip.Addr, nodes []string,
) error {
	want := slices.Sorted(slices.Values(nodes))
	return Eventually(timeout, func() error {
		got, err := read(vip)
		if err == nil && !slices.Equal(got, want) {
			return fmt.Errorf("%s routes %s to %v, want %v", table, vip, got, want)
		}
		return err
	})
}

// RouteChange is a change to a host route that BGP made in the kernel.
type RouteChange struct {
	VIP     netip.Addr
	Deleted bool
	At      time.Time
}

// WatchRoutes calls changed, from a goroutine, for every change until ctx ends. It misses none that polling would.
func (g *Gateway) WatchRoutes(ctx context.Context, changed func(RouteChange)) error {
	updates := make(chan netlink.RouteUpdate, 1024)
	err := netlink.RouteSubscribeWithOptions(updates, ctx.Done(), netlink.RouteSubscribeOptions{
		Namespace: &g.namespace, ReceiveBufferSize: 16 << 20, ReceiveBufferForceSize: true,
	})
	if err != nil {
		return errors.Join(errors.New("watching the routes"), err)
	}
	go func() {
		for update := range updates {
			if vip, _ := netipx.FromStdIP(update.Dst.IP); learned(update.Route) {
				changed(RouteChange{vip, update.Type == unix.RTM_DELROUTE, time.Now()})
			}
		}
	}()
	return nil
}

func (g *Gateway) nodeName(hop net.IP) string {
	if hop.IsLinkLocalUnicast() {
		return "link-local"
	}
	for _, node := range g.nodes {
		if hop.Equal(node.V4.AsSlice()) || hop.Equal(node.V6.AsSlice()) {
			return node.Name
		}
	}
	return hop.String()
}

// Silence makes a node's link carry nothing, though it stays up, and returns the function that ends that.
func (g *Gateway) Silence(node *Node) (restore func() error, err error) {
	port, err := g.Netlink.LinkByName(node.Name)
	if err != nil {
		return nil, err
	}
	// Off the bridge, the port would still take frames for the router, and answer ARP.
	err = errors.Join(g.SetSysctl("net.ipv4.conf."+node.Name+".arp_ignore", "8"),
		g.Netlink.LinkSetHardwareAddr(port, net.HardwareAddr{2, 0, 0, 0, 0, 1}), g.Netlink.LinkSetNoMaster(port))
	return func() error {
		return errors.Join(g.Netlink.LinkSetHardwareAddr(port, gatewayMAC), g.plug(port, rackBridge))
	}, err
}
