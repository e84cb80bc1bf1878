package cluster

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"slices"
	"strings"

	"github.com/vishvananda/netlink"

	"github.com/fairlead-lb/fairlead/e2e/lab"
	"github.com/fairlead-lb/fairlead/e2e/lab/machine"
	"github.com/fairlead-lb/fairlead/e2e/lab/tools"
)

var (
	router = lab.Addrs{V4: netip.MustParseAddr("10.0.1.1"), V6: netip.MustParseAddr("fd00:1::1")}
	client = lab.Addrs{V4: netip.MustParseAddr("198.51.100.2"), V6: netip.MustParseAddr("2001:db8:c::2")}
)

// routerSysctls have the router spread flows by their ports too, and route between the nodes' pods.
var routerSysctls = map[string]string{
	"ipv4/ip_forward":                  "1",
	"ipv4/fib_multipath_hash_policy":   "1",
	"ipv4/conf/all/send_redirects":     "0",
	"ipv4/conf/default/send_redirects": "0",
	"ipv4/conf/all/rp_filter":          "0",
	"ipv4/conf/default/rp_filter":      "0",
	"ipv6/conf/all/forwarding":         "1",
	"ipv6/fib_multipath_hash_policy":   "1",
}

// settings is what the templates see.
type settings struct {
	*Cluster
	Router, Client           lab.Addrs
	APIAddress, Version      string
	ServiceRanges, PodRanges string
	// Node is set in a template of one node.
	Node *Node
}

func (c *Cluster) settings() settings {
	s := settings{
		Cluster:       c,
		Router:        router,
		Client:        client,
		APIAddress:    machine.Address,
		Version:       tools.KubernetesVersion,
		ServiceRanges: "10.96.0.0/16",
		PodRanges:     "10.244.0.0/16",
	}
	if c.DualStack {
		s.ServiceRanges += ",fd00:96::/112"
		s.PodRanges += ",fd00:244::/56"
	}
	return s
}

func (c *Cluster) startRouter(ctx context.Context) error {
	for key, value := range routerSysctls {
		if err := os.WriteFile("/proc/sys/net/"+key, []byte(value), 0); err != nil {
			return err
		}
	}
	if err := errors.Join(c.render("network.batch"), c.render("bird.conf")); err != nil {
		return err
	}
	if err := c.run(ctx, "ip", "-batch", c.Path("network.batch")); err != nil {
		return err
	}
	return c.serve("bird", "bird", "-f", "-c", "bird.conf", "-s", "bird.sock")
}

// RouterSocket returns the path of BIRD's control socket.
func (c *Cluster) RouterSocket() string { return c.Path("bird.sock") }

// ConfigureRouter has BIRD read its configuration from that file, now and at each "birdc configure". It needs birdc.
func (c *Cluster) ConfigureRouter(ctx context.Context, path string) error {
	own := c.Path("bird.conf")
	if err := errors.Join(os.Remove(own), os.Symlink(path, own)); err != nil {
		return err
	}
	reply, err := tools.Output(c.Command(ctx, "birdc", "-s", c.RouterSocket(), "configure"))
	// birdc exits with 0 for a file that BIRD refuses.
	if err == nil && !strings.Contains(reply, "Reconfigur") {
		return fmt.Errorf("BIRD refused %s: %s", path, reply)
	}
	return err
}

// removeNetwork deletes every link but the loopback, and with them the routes.
func (c *Cluster) removeNetwork() error {
	links, err := netlink.LinkList()
	if err != nil {
		return err
	}
	for _, link := range links {
		if link.Type() == "bridge" || link.Type() == "tuntap" {
			err = errors.Join(err, netlink.LinkDel(link))
		}
	}
	return err
}

// NextHops returns the sorted names of the nodes to which the router's kernel sends an IPv4 VIP.
func (c *Cluster) NextHops(vip netip.Addr) ([]string, error) {
	wanted := &netlink.Route{Dst: netlink.NewIPNet(vip.AsSlice())}
	routes, err := netlink.RouteListFiltered(netlink.FAMILY_V4, wanted, netlink.RT_FILTER_DST)
	var gateways []net.IP
	for _, route := range routes {
		gateways = append(gateways, route.Gw)
		for _, hop := range route.MultiPath {
			gateways = append(gateways, hop.Gw)
		}
	}
	var names []string
	for _, node := range c.Nodes {
		if slices.ContainsFunc(gateways, net.IP(node.Addrs.V4.AsSlice()).Equal) {
			names = append(names, node.Name)
		}
	}
	return names, err
}
