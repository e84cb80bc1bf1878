package l2

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"time"

	rawnetlink "github.com/mdlayher/netlink"
	"github.com/vishvananda/netlink"
	"go4.org/netipx"
	"golang.org/x/sys/unix"

	"github.com/fairlead-lb/fairlead/internal/model"
)

// burstTime lets changes that come together, such as those of a new pod, share one listing.
const burstTime = 200 * time.Millisecond

// Link is one of the host's links.
type Link struct {
	Index int
	Name  string
	MAC   model.MAC
	// Ethernet says that it has neighbours which ask by ARP and NDP.
	Ethernet bool
	// Up says that it has a carrier.
	Up bool
	// Master is the bond or bridge that it is a port of, if any.
	Master string
	// VRF is the one that it is in, if any.
	VRF string
	// Addrs are its addresses, with the lengths of their subnets.
	Addrs []netip.Prefix
}

// Holds reports whether addr is in one of the link's subnets.
func (l Link) Holds(addr netip.Addr) bool {
	for _, prefix := range l.Addrs {
		if !prefix.IsSingleIP() && prefix.Contains(addr) {
			return true
		}
	}
	return false
}

// Addr returns an address of the link in a family, if it has one. A link-local one comes first, as it never floats.
func (l Link) Addr(family model.Family) netip.Addr {
	var first netip.Addr
	for _, prefix := range l.Addrs {
		switch addr := prefix.Addr(); {
		case model.FamilyOf(addr) != family:
		case addr.Is6() && addr.IsLinkLocalUnicast():
			return addr
		case !first.IsValid():
			first = addr
		}
	}
	return first
}

func listLinks() ([]Link, error) {
	handle, err := netlink.NewHandle(unix.NETLINK_ROUTE)
	if err != nil {
		return nil, fmt.Errorf("open a netlink socket: %w", err)
	}
	defer handle.Close()
	if err := handle.SetSocketTimeout(10 * time.Second); err != nil {
		return nil, fmt.Errorf("set up a netlink socket: %w", err)
	}
	found, err := handle.LinkList()
	if err != nil {
		return nil, fmt.Errorf("list the node's links: %w", err)
	}
	addrs, err := handle.AddrList(nil, netlink.FAMILY_ALL)
	if err != nil {
		return nil, fmt.Errorf("list the node's addresses: %w", err)
	}
	return describeLinks(found, addrs), nil
}

func describeLinks(found []netlink.Link, addrs []netlink.Addr) []Link {
	prefixes := map[int][]netip.Prefix{}
	for _, addr := range addrs {
		prefix, ok := netipx.FromStdIPNet(addr.IPNet)
		if ok && addr.Flags&unix.IFA_F_TENTATIVE == 0 && addr.Scope != unix.RT_SCOPE_HOST {
			prefixes[addr.LinkIndex] = append(prefixes[addr.LinkIndex], prefix)
		}
	}
	masters := map[int]string{}
	vrfs := map[int]string{}
	for _, link := range found {
		if link.Type() == "vrf" {
			vrfs[link.Attrs().Index] = link.Attrs().Name
		} else {
			masters[link.Attrs().Index] = link.Attrs().Name
		}
	}

	var links []Link
	for _, kernel := range found {
		attrs := kernel.Attrs()
		link := Link{
			Index:  attrs.Index,
			Name:   attrs.Name,
			Up:     attrs.RawFlags&unix.IFF_RUNNING != 0,
			Master: masters[attrs.MasterIndex],
			VRF:    vrfs[attrs.MasterIndex],
			Addrs:  prefixes[attrs.Index],
		}
		hasMAC := copy(link.MAC[:], attrs.HardwareAddr) == len(link.MAC)
		link.Ethernet = hasMAC && attrs.EncapType == "ether" && attrs.RawFlags&unix.IFF_NOARP == 0
		links = append(links, link)
	}
	return links
}

// WatchLinks hands publish the links, and again whenever they may have changed, until ctx ends or that fails.
func WatchLinks(ctx context.Context, publish func([]Link)) error {
	groups := uint32(unix.RTMGRP_LINK | unix.RTMGRP_IPV4_IFADDR | unix.RTMGRP_IPV6_IFADDR)
	for ctx.Err() == nil {
		// Only the first event matters. A new subscription for each spares reading the rest, and cannot overflow.
		events, err := rawnetlink.Dial(unix.NETLINK_ROUTE, &rawnetlink.Config{Groups: groups})
		if err != nil {
			return fmt.Errorf("subscribe to changes of links: %w", err)
		}
		err = publishAndWait(ctx, events, publish)
		_ = events.Close()
		if err != nil {
			return err
		}
		select {
		case <-ctx.Done():
		case <-time.After(burstTime):
		}
	}
	return nil
}

func publishAndWait(ctx context.Context, events *rawnetlink.Conn, publish func([]Link)) error {
	links, err := listLinks()
	if errors.Is(err, netlink.ErrDumpInterrupted) {
		return nil
	}
	if err != nil {
		return err
	}
	publish(links)
	defer context.AfterFunc(ctx, func() { _ = events.SetReadDeadline(time.Now()) })()
	_, _ = events.Receive() // a failure is as good a reason to list them again
	return nil
}
