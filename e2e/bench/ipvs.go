package main

import (
	"encoding/binary"
	"fmt"
	"math"
	"net/netip"
	"unsafe"

	moby "github.com/moby/ipvs"
	"golang.org/x/sys/unix"

	"github.com/fairlead-lb/fairlead/e2e/lab"
)

// getService is IP_VS_SO_GET_SERVICE. It gives a count, where netlink would list every real server, and so load the
// kernel that is being timed.
const getService = 1155

// serviceEntry is struct ip_vs_service_entry of <linux/ip_vs.h>.
type serviceEntry struct {
	protocol    uint16
	_           uint16
	addr        [4]byte
	port        [2]byte
	_           [34]byte // the mark, scheduler, flags, timeout and netmask
	realServers uint32
	_           [7]uint64 // the counters
}

// countRealServersAt counts none for a virtual server that is missing.
func countRealServersAt(node *lab.Node, frontends []netip.AddrPort) (int, error) {
	var socket int
	err := node.Do(func() (err error) {
		socket, err = unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
		return err
	})
	if err != nil {
		return 0, err
	}
	defer func() { _ = unix.Close(socket) }() // nothing is written to it
	count := 0
	for _, at := range frontends {
		entry := serviceEntry{protocol: unix.IPPROTO_TCP, addr: at.Addr().As4()}
		binary.BigEndian.PutUint16(entry.port[:], at.Port())
		size := uint32(unsafe.Sizeof(entry))
		_, _, errno := unix.Syscall6(unix.SYS_GETSOCKOPT, uintptr(socket), unix.IPPROTO_IP, getService,
			uintptr(unsafe.Pointer(&entry)), uintptr(unsafe.Pointer(&size)), 0)
		if errno != 0 && errno != unix.ESRCH {
			return 0, fmt.Errorf("reading the virtual server %s: %w", at, errno)
		}
		count += int(entry.realServers)
	}
	return count, nil
}

func openIPVS(host *lab.Host) (*moby.Handle, error) {
	var handle *moby.Handle
	err := host.Do(func() (err error) {
		handle, err = moby.New("")
		return err
	})
	return handle, err
}

func virtualServer(at netip.AddrPort) *moby.Service {
	return &moby.Service{
		AddressFamily: unix.AF_INET,
		Netmask:       math.MaxUint32,
		Address:       at.Addr().AsSlice(),
		Protocol:      unix.IPPROTO_TCP,
		Port:          at.Port(),
		SchedName:     "rr",
	}
}
