package e2e

import (
	"encoding/binary"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"

	"github.com/fairlead-lb/fairlead/e2e/lab"
)

// ipvsWriteCommands are the commands of linux/ip_vs.h that change an entry or its counters.
var ipvsWriteCommands = map[byte]string{
	1: "add a virtual server", 2: "set a virtual server", 3: "delete a virtual server",
	5: "add a real server", 6: "set a real server", 7: "delete a real server",
	16: "zero the IPVS counters", 17: "flush IPVS",
}

var routeWriteCommands = map[uint16]string{unix.RTM_NEWROUTE: "put a route", unix.RTM_DELROUTE: "delete a route"}

// writeTap has the kernel copy every netlink message of a node, by means of an nlmon link. Nothing else shows
// all writes: IPVS has no notifications, and there is none for an IPv4 route that is replaced by its like.
type writeTap struct {
	test
	socket     int
	ipvsFamily uint16
}

// kernelWrites counts requests by what they ask for.
type kernelWrites map[string]int

func (t test) tapWrites(node *lab.Node) *writeTap {
	t.Helper()
	t.alter(node.Host, "ip link add nlmon0 up type nlmon", "ip link delete nlmon0")
	link, err := node.Netlink.LinkByName("nlmon0")
	t.Must(err)
	family, err := netlink.GenlFamilyGet("IPVS")
	t.Must(err)

	tap := &writeTap{test: t, ipvsFamily: family.ID}
	t.Must(node.Do(func() (err error) {
		tap.socket, err = unix.Socket(unix.AF_PACKET, unix.SOCK_RAW|unix.SOCK_NONBLOCK|unix.SOCK_CLOEXEC, 0)
		return err
	}))
	t.Defer(func() error { return unix.Close(tap.socket) })
	t.Must(unix.SetsockoptInt(tap.socket, unix.SOL_SOCKET, unix.SO_RCVBUFFORCE, 128<<20))
	everyProtocol := &unix.SockaddrLinklayer{Ifindex: link.Attrs().Index, Protocol: swapOrder(unix.ETH_P_ALL)}
	t.Must(unix.Bind(tap.socket, everyProtocol))
	return tap
}

// swapOrder converts between the host's byte order and the network's.
func swapOrder(n uint16) uint16 {
	return binary.NativeEndian.Uint16(binary.BigEndian.AppendUint16(nil, n))
}

// take returns the writes since the last call. It ends the test if it may have missed one.
func (tap *writeTap) take() kernelWrites {
	tap.Helper()
	// Reading these resets them.
	stats, err := unix.GetsockoptTpacketStats(tap.socket, unix.SOL_PACKET, unix.PACKET_STATISTICS)
	tap.Must(err)
	if stats.Drops > 0 {
		tap.Fatalf("the tap lost %d of %d netlink messages", stats.Drops, stats.Packets)
	}
	writes := kernelWrites{}
	buffer := make([]byte, 1<<20)
	for range stats.Packets {
		size, from, err := unix.Recvfrom(tap.socket, buffer, 0)
		tap.Must(err)
		link, ok := from.(*unix.SockaddrLinklayer)
		if !ok {
			tap.Fatalf("the tap got a message from %v, which is no link", from)
		}
		tap.count(writes, swapOrder(link.Protocol), buffer[:size])
	}
	return writes
}

func (tap *writeTap) count(writes kernelWrites, protocol uint16, packet []byte) {
	for len(packet) >= unix.NLMSG_HDRLEN {
		var header unix.NlMsghdr
		_, err := binary.Decode(packet, binary.NativeEndian, &header)
		tap.Must(err)
		// The kernel stops here too. ip sends zeros after some requests.
		size := int(header.Len)
		if size < unix.NLMSG_HDRLEN || size > len(packet) {
			return
		}
		if write, ok := tap.writeOf(protocol, header, packet[unix.NLMSG_HDRLEN:size]); ok {
			writes[write]++
		}
		aligned := (size + unix.NLMSG_ALIGNTO - 1) &^ (unix.NLMSG_ALIGNTO - 1)
		packet = packet[min(aligned, len(packet)):]
	}
}

func (tap *writeTap) writeOf(protocol uint16, header unix.NlMsghdr, body []byte) (write string, ok bool) {
	switch {
	case header.Flags&unix.NLM_F_REQUEST == 0:
		// An answer or a notification.
	case protocol == unix.NETLINK_ROUTE:
		write, ok = routeWriteCommands[header.Type]
	case protocol == unix.NETLINK_GENERIC && header.Type == tap.ipvsFamily && len(body) > 0:
		write, ok = ipvsWriteCommands[body[0]]
	}
	return write, ok
}
