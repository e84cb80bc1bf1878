// Package takeover finds what kube-proxy or kube-router's proxy left on a node,
// and removes it once Fairlead serves. It alone runs iptables.
package takeover

import (
	"context"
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
	links, err := netinfo.ProxyLinks()
	if err != nil {
		return nil, err
	}
	addrs, err := netinfo.ProxyAddrs(links)
	if err != nil {
		return nil, err
	}
	state := &ProxyState{links: links, addrs: addrs, sets: listProxySets()}
	for _, family := range model.Families {
		if err := state.findRules(ctx, family); err != nil {
			return nil, err
		}
	}
	return state, nil
}

func (s *ProxyState) findRules(ctx context.Context, family model.Family) error {
	chains, err := nft.Chains(model.PerFamily[uint8]{unix.NFPROTO_IPV4, unix.NFPROTO_IPV6}[family])
	if err != nil {
		return err
	}
	if slices.ContainsFunc(chains, func(c nft.Chain) bool { return c.Table == proxyTable }) {
		s.tables = append(s.tables, family)
	}
	if slices.ContainsFunc(chains, func(c nft.Chain) bool { return isProxyChain(c.Table, c.Name) }) {
		s.iptables = append(s.iptables, iptables{family: family, backend: "nft"})
	}
	legacy := iptables{family: family, backend: "legacy"}
	found, err := legacy.hasLegacyChains(ctx)
	if found {
		s.iptables = append(s.iptables, legacy)
	}
	if s.Unread == nil {
		s.Unread = err
	}
	return nil
}

func (s *ProxyState) link(name string) netlink.Link {
	for _, link := range s.links {
		if link.Attrs().Name == name {
			return link
		}
	}
	return nil
}

// Present reports whether anything was found.
func (s *ProxyState) Present() bool { return s.String() != "" }

// VIPs returns the addresses that the proxy bound for IPVS.
func (s *ProxyState) VIPs() map[netip.Addr]bool {
	vips := make(map[netip.Addr]bool, len(s.addrs))
	for _, a := range s.addrs {
		addr, _ := netipx.FromStdIP(a.IP)
		vips[addr] = true
	}
	return vips
}

func (s *ProxyState) String() string {
	var parts []string
	if len(s.addrs) > 0 {
		link := s.links[s.addrs[0].LinkIndex]
		parts = append(parts, fmt.Sprintf("addresses on %s (%d)", link.Attrs().Name, len(s.addrs)))
	}
	if len(s.tables) > 0 {
		parts = append(parts, "nftables table "+proxyTable)
	}
	for _, t := range s.iptables {
		parts = append(parts, t.String()+" chains")
	}
	if len(s.sets) > 0 {
		parts = append(parts, fmt.Sprintf("ipsets (%d)", len(s.sets)))
	}
	return strings.Join(parts, ", ")
}
