package bgp

import (
	"errors"
	"net"
	"net/netip"
	"time"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"
)

// From RFC 4861.
const (
	routerSolicitationType  = 133
	routerSolicitationSize  = 8
	routerAdvertisementType = 134
	routerAdvertisementSize = 16
	sourceLinkAddrOption    = 1
	ndpHopLimit             = 255
)

const linkLookupTimeout = 5 * time.Second

var (
	errNoRawSocket = errors.New("unnumbered BGP needs router advertisements; give the agent the capability NET_RAW")
	errFiltered    = errors.New("unnumbered BGP needs router advertisements; let them out through the node's firewall")
)

// sendRouterAdvertisement sends one, by which an unnumbered router learns its
// neighbour's address, and a solicitation for the router's own. The
// advertisement has no lifetime and no prefix, so nobody routes by it.
func sendRouterAdvertisement(linkName string) error {
	link, err := lookUpLink(linkName)
	if err != nil {
		return err
	}
	fd, err := unix.Socket(unix.AF_INET6, unix.SOCK_RAW|unix.SOCK_CLOEXEC|unix.SOCK_NONBLOCK, unix.IPPROTO_ICMPV6)
	if errors.Is(err, unix.EPERM) {
		return errNoRawSocket
	}
	if err != nil {
		return err
	}
	send := func(to netip.Addr, message []byte) error {
		return unix.Sendto(fd, message, 0, &unix.SockaddrInet6{Addr: to.As16(), ZoneId: uint32(link.Index)})
	}
	advertisement := ndpMessage(routerAdvertisementType, routerAdvertisementSize, link.HardwareAddr)
	solicitation := ndpMessage(routerSolicitationType, routerSolicitationSize, link.HardwareAddr)
	err = errors.Join(
		unix.SetsockoptInt(fd, unix.IPPROTO_IPV6, unix.IPV6_MULTICAST_HOPS, ndpHopLimit),
		unix.SetsockoptInt(fd, unix.IPPROTO_IPV6, unix.IPV6_MULTICAST_LOOP, 0),
		send(netip.IPv6LinkLocalAllNodes(), advertisement),
		send(netip.IPv6LinkLocalAllRouters(), solicitation),
		unix.Close(fd),
	)
	if errors.Is(err, unix.EPERM) {
		return errFiltered
	}
	return err
}

// ndpMessage returns a message whose fields are all zero. The kernel fills in the checksum.
func ndpMessage(icmpType byte, size int, source net.HardwareAddr) []byte {
	const ethernetAddrSize, optionSizeIn8Bytes = 6, 1
	message := make([]byte, size)
	message[0] = icmpType
	if len(source) == ethernetAddrSize {
		message = append(message, sourceLinkAddrOption, optionSizeIn8Bytes)
		message = append(message, source...)
	}
	return message
}

func lookUpLink(name string) (*netlink.LinkAttrs, error) {
	handle, err := netlink.NewHandle(unix.NETLINK_ROUTE)
	if err != nil {
		return nil, err
	}
	defer handle.Close()
	if err := handle.SetSocketTimeout(linkLookupTimeout); err != nil {
		return nil, err
	}
	link, err := handle.LinkByName(name)
	if err != nil {
		return nil, err
	}
	return link.Attrs(), nil
}
