package netinfo

import (
	"errors"
	"net/netip"
	"slices"
	"time"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"
)

// announceInterval is above the 3 seconds that RFC 4861 allows between advertisements.
const announceInterval = 5 * time.Second

// announce sends a router advertisement, by which an unnumbered router learns
// its neighbour's address, and a solicitation for the router's own. The
// advertisement has no lifetime and no prefix, so nobody routes by it.
func announce(link *netlink.LinkAttrs) error {
	const solicitation, advertisement, sourceAddressOption, oneHop = 133, 134, 1, 255
	fd, err := unix.Socket(unix.AF_INET6, unix.SOCK_RAW|unix.SOCK_CLOEXEC|unix.SOCK_NONBLOCK, unix.IPPROTO_ICMPV6)
	if err != nil {
		return err
	}
	var option []byte
	if len(link.HardwareAddr) == 6 {
		option = append([]byte{sourceAddressOption, 1}, link.HardwareAddr...)
	}
	send := func(to netip.Addr, kind byte, size int) error {
		message := slices.Concat([]byte{kind}, make([]byte, size-1), option) // the kernel fills in the checksum
		return unix.Sendto(fd, message, 0, &unix.SockaddrInet6{Addr: to.As16(), ZoneId: uint32(link.Index)})
	}
	return errors.Join(
		unix.SetsockoptInt(fd, unix.IPPROTO_IPV6, unix.IPV6_MULTICAST_HOPS, oneHop),
		unix.SetsockoptInt(fd, unix.IPPROTO_IPV6, unix.IPV6_MULTICAST_LOOP, 0),
		send(netip.IPv6LinkLocalAllNodes(), advertisement, 16),
		send(netip.IPv6LinkLocalAllRouters(), solicitation, 8),
		unix.Close(fd),
	)
}
