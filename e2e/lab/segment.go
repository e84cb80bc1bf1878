package lab

import (
	"errors"
	"fmt"
	"net"
	"net/netip"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"
)

const (
	// SegmentLink is each node's link to the segment.
	SegmentLink = "eth1"
	// SwitchBridge is the segment's bridge. Its port to a host has that host's name.
	SwitchBridge = "switch"
)

var segmentSubnet = newSubnet("172.20.0.0/16", "fd00:20::/64")

// Segment is a VLAN with no router: a switch, the three nodes' second links, and a neighbour.
// One exists at a time.
type Segment struct {
	Switch *Host
	// Neighbour is 172.20.0.2 and fd00:20::2, and has no other link.
	Neighbour *Host

	nodes []*Node
}

// NewSegment builds the segment. The nodes end in .11 to .13 and ::11 to ::13 there too.
func (l *Lab) NewSegment() (*Segment, error) {
	s := &Segment{nodes: l.Nodes}
	var err error
	s.Switch, err = newHost("switch", Addrs{})
	if err != nil {
		return nil, err
	}
	s.Neighbour, err = newHost("neighbour", segmentSubnet.host(2))
	if err != nil {
		return nil, err
	}
	bridge := &netlink.Bridge{LinkAttrs: netlink.NewLinkAttrs(), MulticastSnooping: new(false)}
	bridge.Name = SwitchBridge
	bridge.HardwareAddr = gatewayMAC
	if err := s.Switch.Netlink.LinkAdd(bridge); err != nil {
		return nil, fmt.Errorf("adding the switch: %w", err)
	}
	if err := s.Switch.configure(SwitchBridge); err != nil {
		return nil, err
	}
	err = s.connect(s.Neighbour, uplink)
	for _, node := range l.Nodes {
		err = errors.Join(err, s.connect(node.Host, SegmentLink))
	}
	return s, err
}

func (s *Segment) connect(host *Host, link string) error {
	port, err := s.Switch.cable(host.Name, host, link)
	if err != nil {
		return err
	}
	if err := s.Switch.plug(port, SwitchBridge); err != nil {
		return err
	}
	return host.configure(link, s.Prefixes(host)...)
}

// Remove takes the nodes' links away.
func (s *Segment) Remove() error {
	var errs []error
	for _, node := range s.nodes {
		link, err := node.Netlink.LinkByName(SegmentLink)
		if err == nil {
			err = node.Netlink.LinkDel(link)
		}
		errs = append(errs, err)
	}
	return errors.Join(errs...)
}

// SetPlugged takes a node's port out of the switch, or puts it back. The node's link keeps its carrier.
func (s *Segment) SetPlugged(node *Node, plugged bool) error {
	return s.Switch.setPlugged(node.Name, SwitchBridge, plugged)
}

// SetPlugged does the same to the node's port in its rack.
func (g *Gateway) SetPlugged(node *Node, plugged bool) error {
	return g.setPlugged(node.Name, rackBridge, plugged)
}

func (h *Host) setPlugged(portName, bridge string, plugged bool) error {
	port, err := h.Netlink.LinkByName(portName)
	if err != nil {
		return err
	}
	if plugged {
		return h.plug(port, bridge)
	}
	return h.Netlink.LinkSetNoMaster(port)
}

// Prefixes returns a host's addresses on the segment, with the lengths of its subnets.
func (s *Segment) Prefixes(host *Host) []netip.Prefix {
	return segmentSubnet.assign(segmentSubnet.host(hostNumber(host.Addrs)))
}

// SegmentVIP returns the nth pair of addresses from 172.20.16.0/20 and fd00:20::1000/116, which no host has.
func SegmentVIP(n int) Addrs {
	v4 := segmentSubnet.v4.Addr().As4()
	v6 := segmentSubnet.v6.Addr().As16()
	high := byte(0x10 + n>>8)
	v4[2], v4[3] = high, byte(n)
	v6[14], v6[15] = high, byte(n)
	return Addrs{netip.AddrFrom4(v4), netip.AddrFrom16(v6)}
}

// CachedNode returns the name of the node whose MAC address the neighbour's ARP or NDP cache has for addr.
func (s *Segment) CachedNode(addr netip.Addr) (string, error) {
	mac, err := s.Neighbour.CachedMAC(addr)
	if err != nil {
		return "", err
	}
	return s.NodeWithMAC(mac.String())
}

// NodeWithMAC returns the name of the node that has a link with this address.
func (s *Segment) NodeWithMAC(mac string) (string, error) {
	for _, node := range s.nodes {
		links, err := node.Netlink.LinkList()
		if err != nil {
			return "", err
		}
		for _, link := range links {
			if link.Attrs().HardwareAddr.String() == mac {
				return node.Name, nil
			}
		}
	}
	return "", fmt.Errorf("no node has the MAC address %s", mac)
}

// CachedMAC returns what the host's ARP or NDP cache has for addr.
func (h *Host) CachedMAC(addr netip.Addr) (net.HardwareAddr, error) {
	entries, err := h.Netlink.NeighList(0, unix.AF_UNSPEC)
	if err != nil {
		return nil, err
	}
	for _, entry := range entries {
		if entry.IP.Equal(addr.AsSlice()) && len(entry.HardwareAddr) > 0 {
			return entry.HardwareAddr, nil
		}
	}
	return nil, fmt.Errorf("%s has no MAC address for %s", h.Name, addr)
}
