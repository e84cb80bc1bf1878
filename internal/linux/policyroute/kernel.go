package policyroute

import (
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"time"

	"github.com/vishvananda/netlink"
	"go4.org/netipx"
	"golang.org/x/sys/unix"

	"github.com/fairlead-lb/fairlead/internal/linux/localroute"
	"github.com/fairlead-lb/fairlead/internal/linux/nft"
	"github.com/fairlead-lb/fairlead/internal/model"
)

const socketTimeout = 10 * time.Second

var addressFamilies = model.PerFamily[int]{unix.AF_INET, unix.AF_INET6}

// kernel serves one round, so that a dump which timed out is not left on a socket for the next.
type kernel struct {
	handle *netlink.Handle
	// filtering has the kernel dump one table, so that the VIPs' routes cost nothing.
	// In that mode the kernel refuses the library's other requests.
	filtering *netlink.Handle
}

func openKernel() (*kernel, error) {
	handle, err := netlink.NewHandle(unix.NETLINK_ROUTE)
	if err != nil {
		return nil, fmt.Errorf("open a netlink socket: %w", err)
	}
	filtering, err := netlink.NewHandle(unix.NETLINK_ROUTE)
	if err != nil {
		handle.Close()
		return nil, fmt.Errorf("open a netlink socket: %w", err)
	}
	k := &kernel{handle: handle, filtering: filtering}
	err = errors.Join(
		handle.SetSocketTimeout(socketTimeout),
		filtering.SetSocketTimeout(socketTimeout),
		filtering.SetStrictCheck(true))
	if err != nil {
		k.close()
		return nil, fmt.Errorf("set up a netlink socket: %w", err)
	}
	return k, nil
}

func (k *kernel) close() {
	k.handle.Close()
	k.filtering.Close()
}

// read leaves nftables alone unless a VRF is wanted, or has a rule.
func (k *kernel) read(wanted model.Routing) (state, error) {
	var found state
	for _, family := range model.Families {
		if err := errors.Join(k.readRules(&found, family), k.readRefusals(&found, family)); err != nil {
			return state{}, err
		}
	}
	slices.SortFunc(found.refused, netip.Prefix.Compare)
	if len(wanted.VRFs) == 0 && !slices.ContainsFunc(found.rules, func(r rule) bool { return r.mark != 0 }) {
		return found, nil
	}
	return found, k.readVRFs(&found, wanted.VRFs)
}

func (k *kernel) readRules(into *state, family model.Family) error {
	rules, err := k.handle.RuleList(addressFamilies[family])
	if errors.Is(err, unix.EAFNOSUPPORT) || errors.Is(err, unix.EOPNOTSUPP) {
		return nil
	}
	if err != nil {
		return fmt.Errorf("list the %s routing rules: %w", family, err)
	}
	for _, r := range rules {
		switch {
		case r.Protocol == localroute.Protocol:
			into.rules = append(into.rules, rule{family: family, priority: r.Priority, table: r.Table, mark: r.Mark})
		case r.Table == unix.RT_TABLE_LOCAL: // the last one counts, as any before it may be for a few packets only
			into.host.localPriority[family] = model.Some(r.Priority)
		}
	}
	return nil
}

func (k *kernel) readRefusals(into *state, family model.Family) error {
	ours := &netlink.Route{Table: refusalTable}
	routes, err := k.filtering.RouteListFiltered(addressFamilies[family], ours, netlink.RT_FILTER_TABLE)
	if errors.Is(err, unix.ENOENT) { // the table has never had a route
		return nil
	}
	if err != nil {
		return fmt.Errorf("list the %s routes of table %d: %w", family, refusalTable, err)
	}
	for _, route := range routes {
		prefix, ok := netipx.FromStdIPNet(route.Dst)
		if ok && route.Family == addressFamilies[family] && route.Protocol == localroute.Protocol {
			into.refused = append(into.refused, prefix)
		}
	}
	return nil
}

func (k *kernel) readVRFs(into *state, wanted []string) (err error) {
	into.marked, err = nft.MarkedVRFs()
	if err != nil {
		return err
	}
	names := slices.Clone(wanted)
	for _, vrf := range into.marked {
		names = append(names, vrf.Name)
	}
	into.host.vrfTables = map[string]int{}
	for _, name := range names {
		link, err := k.handle.LinkByName(name)
		if _, absent := errors.AsType[netlink.LinkNotFoundError](err); err != nil && !absent {
			return fmt.Errorf("look up the VRF %s: %w", name, err)
		}
		if vrf, ok := link.(*netlink.Vrf); ok {
			into.host.vrfTables[name] = int(vrf.Table)
		}
	}
	return nil
}

func (r rule) forNetlink() *netlink.Rule {
	out := netlink.NewRule()
	out.Family = addressFamilies[r.family]
	out.Priority = r.priority
	out.Table = r.table
	out.Protocol = localroute.Protocol
	if r.mark != 0 {
		out.Mark = r.mark
		out.Mask = new(nft.VRFMarkMask)
	} else {
		out.IifName = "lo" // which stands for the node's own packets
		out.Invert = true
	}
	return out
}

func (k *kernel) addRule(r rule) error {
	if err := k.handle.RuleAdd(r.forNetlink()); err != nil {
		return fmt.Errorf("add the %s routing rule for table %d: %w", r.family, r.table, err)
	}
	return nil
}

func (k *kernel) deleteRule(r rule) error {
	if err := k.handle.RuleDel(r.forNetlink()); err != nil && !errors.Is(err, unix.ENOENT) {
		return fmt.Errorf("delete the %s routing rule for table %d: %w", r.family, r.table, err)
	}
	return nil
}

func refusalOf(prefix netip.Prefix) *netlink.Route {
	return &netlink.Route{
		Dst:      netipx.PrefixIPNet(prefix),
		Type:     unix.RTN_UNREACHABLE,
		Table:    refusalTable,
		Protocol: localroute.Protocol,
	}
}

func (k *kernel) addRefusal(prefix netip.Prefix) error {
	if err := k.handle.RouteReplace(refusalOf(prefix)); err != nil {
		return fmt.Errorf("add the unreachable route for the aggregate %s: %w", prefix, err)
	}
	return nil
}

func (k *kernel) deleteRefusal(prefix netip.Prefix) error {
	if err := k.handle.RouteDel(refusalOf(prefix)); err != nil && !errors.Is(err, unix.ESRCH) {
		return fmt.Errorf("delete the unreachable route for %s: %w", prefix, err)
	}
	return nil
}
