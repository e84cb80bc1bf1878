package lab

import (
	"errors"
	"fmt"

	"github.com/vishvananda/netlink"
	"go4.org/netipx"
	"golang.org/x/sys/unix"
)

const (
	// VRFName is the node's VRF device.
	VRFName  = "red"
	vrfLink  = "eth2"
	vrfTable = 1001
)

var (
	vrfSubnet       = newSubnet("10.0.3.0/24", "fd00:3::/64")
	vrfClientSubnet = newSubnet("10.0.103.0/24", "fd00:103::/64")
)

// VRF is a network that one node reaches only through a VRF: a BIRD router, and a client behind it.
type VRF struct {
	Router *Router
	Client *Host
	// NodeAddrs are the node's addresses in it.
	NodeAddrs Addrs

	node *Node
}

// NewVRF builds it. The router has no session until it is configured.
func (l *Lab) NewVRF(node *Node) (*VRF, error) {
	gateway, err := newGateway(l.Name("edge"), vrfSubnet)
	if err != nil {
		return nil, err
	}
	v := &VRF{Router: &Router{Gateway: gateway}, NodeAddrs: vrfSubnet.host(hostNumber(node.Addrs)), node: node}
	v.Client, err = gateway.addHost("client3", vrfClientSubnet)
	if err != nil {
		return nil, err
	}
	port, err := gateway.cable(node.Name, node.Host, vrfLink)
	if err != nil {
		return nil, err
	}
	if err := errors.Join(gateway.plug(port, rackBridge), v.addDevice()); err != nil {
		return nil, fmt.Errorf("making the VRF on %s: %w", node.Name, err)
	}
	return v, v.Router.start()
}

func (v *VRF) addDevice() error {
	host := v.node.Host
	device := &netlink.Vrf{LinkAttrs: netlink.NewLinkAttrs(), Table: vrfTable}
	device.Name = VRFName
	if err := host.Netlink.LinkAdd(device); err != nil {
		return err
	}
	link, err := host.Netlink.LinkByName(vrfLink)
	if err != nil {
		return err
	}
	err = errors.Join(
		host.configure(VRFName),
		host.Netlink.LinkSetMaster(link, device),
		host.configure(vrfLink, vrfSubnet.assign(v.NodeAddrs)...))
	for _, family := range Families {
		err = errors.Join(err, host.Netlink.RouteAdd(&netlink.Route{
			Dst:       netipx.PrefixIPNet(everywhere(family)),
			Gw:        v.Router.Addr(family).AsSlice(),
			LinkIndex: link.Attrs().Index,
			Table:     vrfTable,
		}))
	}
	return err
}

// Remove stops the router, and takes the node's VRF away.
func (v *VRF) Remove() error {
	errs := []error{v.Router.bird.Signal(unix.SIGTERM), v.Router.bird.Wait(killTimeout)}
	for _, name := range []string{vrfLink, VRFName} {
		link, err := v.node.Netlink.LinkByName(name)
		if err == nil {
			err = v.node.Netlink.LinkDel(link)
		}
		errs = append(errs, err)
	}
	return errors.Join(errs...)
}
