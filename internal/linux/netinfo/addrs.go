package netinfo

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"

	"github.com/vishvananda/netlink"
	"go4.org/netipx"
	"golang.org/x/sys/unix"

	"github.com/fairlead-lb/fairlead/internal/linux/localroute"
)

// addrTable is what one dump says of the host's own addresses.
type addrTable struct {
	all           []netip.Addr         // in the order of their links
	lastingByLink map[int][]netip.Addr // by the link's index
}

// List returns the addresses at which other hosts can reach this one, in the order of their links.
func List() ([]netip.Addr, error) {
	r, err := openNetlink()
	if err != nil {
		return nil, err
	}
	defer r.close()
	table, err := r.addrs()
	return table.all, err
}

// ProxyLinks returns, by index, the links on which other proxies bind VIPs. Those are not the node's own addresses.
func ProxyLinks() (map[int]netlink.Link, error) {
	r, err := openNetlink()
	if err != nil {
		return nil, err
	}
	defer r.close()
	return r.proxyLinks()
}

// ProxyAddrs returns the VIPs that are bound on the links which [ProxyLinks] gave.
func ProxyAddrs(proxyLinks map[int]netlink.Link) ([]netlink.Addr, error) {
	if len(proxyLinks) == 0 {
		return nil, nil
	}
	r, err := openNetlink()
	if err != nil {
		return nil, err
	}
	defer r.close()
	found, err := r.globalAddrs()
	return slices.DeleteFunc(found, func(a netlink.Addr) bool { return proxyLinks[a.LinkIndex] == nil }), err
}

func (r *netlinkReader) proxyLinks() (map[int]netlink.Link, error) {
	links := map[int]netlink.Link{}
	for _, name := range []string{localroute.LinkName, localroute.KubeRouterLink} {
		link, err := r.handle.LinkByName(name)
		if isLinkNotFound(err) {
			continue
		}
		if err != nil {
			return nil, fmt.Errorf("look up the link %s: %w", name, err)
		}
		links[link.Attrs().Index] = link
	}
	return links, nil
}

func isLinkNotFound(err error) bool {
	_, notFound := errors.AsType[netlink.LinkNotFoundError](err)
	return notFound
}

func (r *netlinkReader) globalAddrs() ([]netlink.Addr, error) {
	found, err := completeDump(func() ([]netlink.Addr, error) { return r.handle.AddrList(nil, netlink.FAMILY_ALL) })
	if err != nil {
		return nil, fmt.Errorf("list the node's addresses: %w", err)
	}
	return slices.DeleteFunc(found, func(a netlink.Addr) bool { return !a.IP.IsGlobalUnicast() }), nil
}

func (r *netlinkReader) addrs() (addrTable, error) {
	found, err := r.globalAddrs()
	if err != nil {
		return addrTable{}, err
	}
	proxyLinks, err := r.proxyLinks()
	if err != nil {
		return addrTable{}, err
	}

	slices.SortStableFunc(found, func(a, b netlink.Addr) int { return cmp.Compare(a.LinkIndex, b.LinkIndex) })
	table := addrTable{lastingByLink: map[int][]netip.Addr{}}
	seen := map[netip.Addr]bool{}
	for _, a := range found {
		if a.Flags&unix.IFA_F_TENTATIVE != 0 || proxyLinks[a.LinkIndex] != nil {
			continue
		}
		addr, _ := netipx.FromStdIP(a.IP)
		if !seen[addr] {
			seen[addr] = true
			table.all = append(table.all, addr)
		}
		// In IPv4 the bit of a temporary address marks a secondary one, which is as well left out.
		if a.Flags&unix.IFA_F_TEMPORARY == 0 {
			table.lastingByLink[a.LinkIndex] = append(table.lastingByLink[a.LinkIndex], addr)
		}
	}
	return table, nil
}

// subscribeToAddrs signals when the host's own addresses may have changed. A burst gives one signal.
// The channel is closed when ctx ends, or when changes were lost.
func subscribeToAddrs(ctx context.Context) (<-chan struct{}, error) {
	proxyLinks, err := ProxyLinks()
	if err != nil {
		return nil, err
	}
	updates := make(chan netlink.AddrUpdate, 64)
	if err := netlink.AddrSubscribe(updates, ctx.Done()); err != nil {
		return nil, fmt.Errorf("subscribe to address changes: %w", err)
	}
	changed := make(chan struct{}, 1)
	go func() {
		defer close(changed)
		for update := range updates {
			// Every pod's link brings a link-local one, and a takeover removes thousands of VIPs.
			if update.LinkAddress.IP.IsGlobalUnicast() && proxyLinks[update.LinkIndex] == nil {
				signal(changed)
			}
		}
	}()
	return changed, nil
}
