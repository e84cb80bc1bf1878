package netinfo

import (
	"fmt"
	"strings"

	"github.com/vishvananda/netlink"
	"go4.org/netipx"
	"golang.org/x/sys/unix"

	"github.com/fairlead-lb/fairlead/internal/model"
)

// PrefixesOn returns what the main table routes to a link, default routes apart.
// The pattern is a link's name, or the start of names followed by "*".
func PrefixesOn(pattern string) (model.Prefixes, error) {
	r, err := openNetlink()
	if err != nil {
		return nil, err
	}
	defer r.close()
	links, err := r.linksMatching(pattern)
	if err != nil {
		return nil, err
	}
	var prefixes model.Prefixes
	for _, family := range model.Families {
		routes, err := completeDump(func() ([]netlink.Route, error) {
			main := &netlink.Route{Table: unix.RT_TABLE_MAIN}
			return r.filtering.RouteListFiltered(addressFamilies[family], main, netlink.RT_FILTER_TABLE)
		})
		if err != nil {
			return nil, fmt.Errorf("list the %s routes: %w", family, err)
		}
		for _, route := range routes {
			if !links[route.LinkIndex] || route.Dst == nil {
				continue
			}
			if prefix, ok := netipx.FromStdIPNet(route.Dst); ok && prefix.Bits() > 0 {
				prefixes = append(prefixes, prefix)
			}
		}
	}
	return prefixes, nil
}

// linksMatching returns the links' indexes.
func (r *netlinkReader) linksMatching(pattern string) (map[int]bool, error) {
	links, err := completeDump(r.handle.LinkList)
	if err != nil {
		return nil, fmt.Errorf("list the links: %w", err)
	}
	start, wildcard := strings.CutSuffix(pattern, "*")
	matching := map[int]bool{}
	for _, link := range links {
		name := link.Attrs().Name
		if name == pattern || wildcard && strings.HasPrefix(name, start) {
			matching[link.Attrs().Index] = true
		}
	}
	return matching, nil
}
