package lab

import (
	"fmt"
	"net/netip"

	"github.com/fairlead-lb/fairlead/e2e/lab/machine"
)

// ClusterCIDR holds the pods of all nodes, as --cluster-cidr takes it.
const ClusterCIDR = "10.244.0.0/16,fd00:244::/32"

var (
	rackSubnet     = newSubnet("10.0.1.0/24", "fd00:1::/64")
	balancerSubnet = newSubnet("10.0.100.0/24", "fd00:100::/64")
	controlSubnet  = newSubnet("10.0.200.0/24", "fd00:200::/64")
	clientSubnet   = newSubnet("198.51.100.0/24", "2001:db8:c::/64")
	vipSubnet      = newSubnet("203.0.113.0/24", "2001:db8:f::/64")
)

var nodeSpecs = []nodeSpec{
	{number: 1, zone: "a"},
	{number: 2, zone: "a", bridged: true},
	{number: 3, zone: "b"},
}

func (l *Lab) buildNetwork() error {
	gateway, err := newGateway("tor", rackSubnet)
	if err != nil {
		return err
	}
	l.Router = &Router{Gateway: gateway}
	for _, spec := range nodeSpecs {
		node, err := l.Router.addNode(spec)
		if err != nil {
			return err
		}
		l.Nodes = append(l.Nodes, node)
	}
	l.Client, err = l.Router.addHost("client", clientSubnet)
	if err != nil {
		return err
	}
	l.Balancer, err = l.Router.addHost("balancer", balancerSubnet)
	if err != nil {
		return err
	}
	if err := l.routePods(); err != nil {
		return err
	}
	return l.routeAPIServer()
}

// routePods does a CNI's work between nodes.
func (l *Lab) routePods() error {
	hosts := []*Host{l.Router.Host}
	for _, node := range l.Nodes {
		hosts = append(hosts, node.Host)
	}
	for _, host := range hosts {
		for _, node := range l.Nodes {
			if host == node.Host {
				continue
			}
			for _, family := range Families {
				if err := host.AddRoute(node.PodCIDR(family), node.Addr(family)); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

// routeAPIServer joins the router to the namespace that this process started in,
// which has the API server's address or a link to it.
func (l *Lab) routeAPIServer() error {
	control, err := currentHost("control", controlSubnet.host(2), forwardingSysctls)
	if err != nil {
		return err
	}
	// A guest has an eth0 already.
	if err := l.Router.attach(control, l.Router.Name, controlSubnet); err != nil {
		return err
	}
	return l.Router.AddRoute(Single(netip.MustParseAddr(machine.Address)), control.V4)
}

// addNode makes a node in the router's rack.
func (g *Gateway) addNode(spec nodeSpec) (*Node, error) {
	node, err := newNode(spec, g.rack)
	if err != nil {
		return nil, err
	}
	port, err := g.cable(node.Name, node.Host, uplink)
	if err != nil {
		return nil, err
	}
	if err := g.plug(port, rackBridge); err != nil {
		return nil, err
	}
	g.nodes = append(g.nodes, node)
	return node, node.join(uplink, g.rack)
}

// addHost makes a host on a link of its own.
func (g *Gateway) addHost(name string, s subnet) (*Host, error) {
	host, err := newHost(name, s.host(2))
	if err != nil {
		return nil, err
	}
	return host, g.attach(host, uplink, s)
}

func (g *Gateway) attach(host *Host, link string, s subnet) error {
	if _, err := g.cable(host.Name, host, link); err != nil {
		return fmt.Errorf("attaching %s: %w", host.Name, err)
	}
	if err := g.serve(host.Name, s); err != nil {
		return err
	}
	return host.join(link, s)
}
