// Package takeover finds what kube-proxy or kube-router's proxy left on a node,
// and removes it once Fairlead serves. It alone runs iptables.
package takeover

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/vishvananda/netlink"
	"go4.org/netipx"
	"golang.org/x/sys/unix"

	"github.com/fairlead-lb/fairlead/internal/linux/netinfo"
	"github.com/fairlead-lb/fairlead/internal/linux/nft"
	"github.com/fairlead-lb/fairlead/internal/model"
)

// proxyTable is the table of kube-proxy's nftables mode.
const proxyTable = "kube-proxy"

// ProxyState is what another proxy has on the node, besides virtual servers.
type ProxyState struct {
	links    map[int]netlink.Link
	addrs    []netlink.Addr
	tables   []model.Family // those that have proxyTable
	iptables []iptables     // those that have its chains
	sets     []string
	// Unread says which rules could not be looked at. They may hold more.
	Unread error
}

// Survey only reads, and starts no program unless the legacy iptables are in use.
func Survey(ctx context.Context) (*ProxyState, error) {
	l := &ProxyState{sets: proxySets()}
	if err := l.findAddrs(); err != nil {
		return nil, err
	}
	for _, family := range model.Families {
		chains, err := nft.Chains(model.PerFamily[uint8]{unix.NFPROTO_IPV4, unix.NFPROTO_IPV6}[family])
		if err != nil {
			return nil, err
		}
		if slices.ContainsFunc(chains, func(c nft.Chain) bool { return c.Table == proxyTable }) {
			l.tables = append(l.tables, family)
		}
		if slices.ContainsFunc(chains, func(c nft.Chain) bool { return proxyChain(c.Table, c.Name) }) {
			l.iptables = append(l.iptables, iptables{family, "nft"})
		}
		legacy := iptables{family, "legacy"}
		if found, err := legacy.hasLegacyChains(ctx); found {
			l.iptables = append(l.iptables, legacy)
		} else if l.Unread == nil {
			l.Unread = err
		}
	}
	return l, nil
}

func (l *ProxyState) findAddrs() (err error) {
	if l.links, err = netinfo.ProxyLinks(); err != nil || len(l.links) == 0 {
		return err
	}
	// A dump is interrupted by any change, such as a new pod's link.
	for range 10 {
		if l.addrs, err = netlink.AddrList(nil, netlink.FAMILY_ALL); !errors.Is(err, netlink.ErrDumpInterrupted) {
			break
		}
	}
	if err != nil {
		return fmt.Errorf("list the node's addresses: %w", err)
	}
	l.addrs = slices.DeleteFunc(l.addrs, func(a netlink.Addr) bool { return l.links[a.LinkIndex] == nil || !a.IP.IsGlobalUnicast() })
	return nil
}

func (l *ProxyState) link(name string) netlink.Link {
	for _, link := range l.links {
		if link.Attrs().Name == name {
			return link
		}
	}
	return nil
}

// Present reports whether anything was found.
func (l *ProxyState) Present() bool { return l.String() != "" }

// VIPs returns the addresses that the proxy bound for IPVS.
func (l *ProxyState) VIPs() map[netip.Addr]bool {
	vips := make(map[netip.Addr]bool, len(l.addrs))
	for _, a := range l.addrs {
		addr, _ := netipx.FromStdIP(a.IP)
		vips[addr] = true
	}
	return vips
}

func (l *ProxyState) String() string {
	var parts []string
	if len(l.addrs) > 0 {
		parts = append(parts, fmt.Sprintf("addresses on %s (%d)", l.links[l.addrs[0].LinkIndex].Attrs().Name, len(l.addrs)))
	}
	if len(l.tables) > 0 {
		parts = append(parts, "nftables table "+proxyTable)
	}
	for _, t := range l.iptables {
		parts = append(parts, t.String()+" chains")
	}
	if len(l.sets) > 0 {
		parts = append(parts, fmt.Sprintf("ipsets (%d)", len(l.sets)))
	}
	return strings.Join(parts, ", ")
}
