package bgp

import (
	"net/netip"
	"os"
	"strconv"

	"golang.org/x/sys/unix"
)

// hangUp ends our side of the TCP connection to a router without a NOTIFICATION,
// as the end of the process would. GoBGP has no call for that, so the socket is looked up.
func hangUp(router netip.AddrPort) {
	descriptors, _ := os.ReadDir("/proc/self/fd") // without them, the exit hangs up a moment later
	for _, entry := range descriptors {
		fd, _ := strconv.Atoi(entry.Name())
		var remote netip.AddrPort
		peer, _ := unix.Getpeername(fd)
		switch peer := peer.(type) {
		case *unix.SockaddrInet4:
			remote = netip.AddrPortFrom(netip.AddrFrom4(peer.Addr), uint16(peer.Port))
		case *unix.SockaddrInet6:
			remote = netip.AddrPortFrom(netip.AddrFrom16(peer.Addr), uint16(peer.Port))
		}
		// Routers on two links may have one link-local address.
		link, _ := unix.GetsockoptString(fd, unix.SOL_SOCKET, unix.SO_BINDTODEVICE)
		if remote.IsValid() && netip.AddrPortFrom(remote.Addr().WithZone(link), remote.Port()) == router {
			_ = unix.Shutdown(fd, unix.SHUT_WR)
		}
	}
}
