package lab

import (
	"errors"
	"fmt"
	"net/netip"
	"sync"

	"github.com/vishvananda/netlink"
	"go4.org/netipx"
)

// The ports on which every pod answers, in all three protocols.
const (
	PodPort      uint16 = 8080
	OtherPodPort uint16 = 8081
)

// routedGateway is a routed pod's next hop. Only its neighbour entries make it real.
var routedGateway = Addrs{netip.MustParseAddr("169.254.1.1"), gatewayLinkLocal.Addr()}

// Pod is a host on a node that answers Ask and Download. It has no Pod object.
type Pod struct {
	*Host
	Node *Node

	server *server
	unplug func() error
}

// NewPod makes a pod with a network namespace of its own.
func (n *Node) NewPod(name string) (*Pod, error) {
	number, err := n.podNumbers.take()
	if err != nil {
		return nil, fmt.Errorf("%s: %w", n.Name, err)
	}
	host, err := newHost(name, n.podSubnet.host(number))
	if err != nil {
		return nil, err
	}
	link, err := n.cable(fmt.Sprintf("pod%d", number), host, uplink)
	if err != nil {
		return nil, err
	}
	pod := &Pod{Host: host, Node: n, server: newServer(name)}
	pod.unplug = sync.OnceValue(func() error {
		defer n.podNumbers.release(number)
		host.Netlink.Close()
		return errors.Join(n.Netlink.LinkDel(link), host.namespace.Close())
	})
	if n.Bridged {
		err = pod.bridge(link)
	} else {
		err = pod.route(link)
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("connecting pod %s: %w", name, err), pod.Remove())
	}
	return pod.listen()
}

// NewHostPod makes a pod in the node's own network. A node has room for one at a time.
func (n *Node) NewHostPod(name string) (*Pod, error) {
	host := *n.Host
	host.Name = name
	pod := &Pod{Host: &host, Node: n, server: newServer(name), unplug: func() error { return nil }}
	return pod.listen()
}

// Stop closes the pod's listeners and connections, as the end of its process would. Its network stays.
func (p *Pod) Stop() error { return p.server.stop() }

// Remove stops the pod, deletes its link and frees its addresses.
func (p *Pod) Remove() error { return errors.Join(p.Stop(), p.unplug()) }

func (p *Pod) listen() (*Pod, error) {
	for _, family := range Families {
		for _, port := range []uint16{PodPort, OtherPodPort} {
			if err := p.server.listen(p.Host, p.AddrPort(family, port)); err != nil {
				return nil, errors.Join(fmt.Errorf("pod %s: %w", p.Name, err), p.Remove())
			}
		}
	}
	return p, nil
}

func (p *Pod) bridge(port netlink.Link) error {
	if err := p.Node.plug(port, podBridge); err != nil {
		return err
	}
	if err := p.Node.Netlink.LinkSetHairpin(port, true); err != nil {
		return err
	}
	return p.join(uplink, p.Node.podSubnet)
}

func (p *Pod) route(nodeSide netlink.Link) error {
	if err := p.Node.configure(nodeSide.Attrs().Name, gatewayLinkLocal); err != nil {
		return err
	}
	if err := p.configure(uplink, Single(p.V4), Single(p.V6)); err != nil {
		return err
	}
	podSide, err := p.Netlink.LinkByName(uplink)
	if err != nil {
		return err
	}
	for _, family := range Families {
		gateway, index := routedGateway.Addr(family).AsSlice(), podSide.Attrs().Index
		err := errors.Join(
			p.Netlink.NeighAdd(&netlink.Neigh{
				LinkIndex:    index,
				IP:           gateway,
				HardwareAddr: gatewayMAC,
				State:        netlink.NUD_PERMANENT,
			}),
			p.Netlink.RouteAdd(&netlink.Route{LinkIndex: index, Gw: gateway, Flags: int(netlink.FLAG_ONLINK)}),
			p.Node.Netlink.RouteAdd(&netlink.Route{
				LinkIndex: nodeSide.Attrs().Index,
				Dst:       netipx.AddrIPNet(p.Addr(family)),
				Scope:     netlink.SCOPE_LINK,
			}),
		)
		if err != nil {
			return err
		}
	}
	return nil
}
