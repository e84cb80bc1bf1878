package localroute

import (
	"fmt"
	"slices"

	"github.com/mdlayher/netlink"
	"golang.org/x/sys/unix"

	"github.com/fairlead-lb/fairlead/internal/linux/netlinkio"
)

// PutAll implements [Kernel]. It makes the link when that is missing.
func (n *Netlink) PutAll(routes []Route) []error {
	if err := n.ensureLink(); err != nil {
		return slices.Repeat([]error{fmt.Errorf("set up the link %s: %w", LinkName, err)}, len(routes))
	}
	requests := make([]netlink.Message, len(routes))
	for i, route := range routes {
		requests[i] = putRequest(route, n.link)
	}
	results := n.batcher.Send(requests)
	for i, err := range results {
		if err != nil {
			n.link = 0
			results[i] = fmt.Errorf("add the local route to %s: %w", routes[i].VIP, err)
		}
	}
	return results
}

// putRequest asks for what [routeTo] describes. vishvananda/netlink cannot send more than one request at a time.
func putRequest(route Route, link int) netlink.Message {
	const size = 80 // enough for IPv6
	family := byte(unix.AF_INET)
	if route.VIP.Is6() {
		family = unix.AF_INET6
	}
	// struct rtmsg
	body := append(make(netlinkio.Attributes, 0, size),
		family, byte(route.VIP.BitLen()), 0, 0,
		unix.RT_TABLE_LOCAL, Protocol, unix.RT_SCOPE_HOST, unix.RTN_LOCAL,
		0, 0, 0, 0)
	body = body.With(unix.RTA_DST, route.VIP.AsSlice()).
		WithUint32(unix.RTA_PRIORITY, metric).
		WithUint32(unix.RTA_OIF, uint32(link))
	if route.Source.IsValid() {
		body = body.With(unix.RTA_PREFSRC, route.Source.AsSlice())
	}
	return netlink.Message{
		Header: netlink.Header{Type: unix.RTM_NEWROUTE, Flags: netlink.Request | netlink.Create | netlink.Replace},
		Data:   body,
	}
}
