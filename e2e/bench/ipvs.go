package main

import (
	"errors"
	"fmt"
	"math"
	"net/netip"
	"unsafe"

	moby "github.com/moby/ipvs"
	"golang.org/x/sys/unix"

	"github.com/fairlead-lb/fairlead/e2e/lab"
)

// IPVS's socket options give counts. Netlink would list every entry, and so load the kernel that is being timed.
const (
	getInfo    = 1153 // IP_VS_SO_GET_INFO
	getService = 1155 // IP_VS_SO_GET_SERVICE
)

// tableInfo is struct ip_vs_getinfo of <linux/ip_vs.h>.
type tableInfo struct {
	_              [2]uint32 // the version, and the size of the connection table
	virtualServers uint32
}

// serviceEntry is struct ip_vs_service_entry.
type serviceEntry struct {
	protocol    uint16
	_           uint16
	addr        [4]byte
	port        [2]byte
	_           [34]byte // the mark, scheduler, flags, timeout and netmask
	realServers uint32
	_           [7]uint64 // the counters
}

func withSocket(node *lab.Node, use func(socket int) error) error {
	return node.Do(func() error {
		socket, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
		if err != nil {
			return err
		}
		return errors.Join(use(socket), unix.Close(socket))
	})
}

func getOption[T tableInfo | serviceEntry](socket int, option uintptr, value *T) error {
	size := uint32(unsafe.Sizeof(*value))
	_, _, errno := unix.Syscall6(unix.SYS_GETSOCKOPT, uintptr(socket), unix.IPPROTO_IP, option,
		uintptr(unsafe.Pointer(value)), uintptr(unsafe.Pointer(&size)), 0)
	if errno != 0 {
		return errno
	}
	return nil
}

// countVirtualServers counts those of IPv4.
func countVirtualServers(node *lab.Node) (int, error) {
	var info tableInfo
	err := withSocket(node, func(socket int) error { return getOption(socket, getInfo, &info) })
	return int(info.virtualServers), err
}

// countRealServersAt counts none for a virtual server that is missing.
func countRealServersAt(node *lab.Node, frontends []netip.AddrPort) (int, error) {
	count := 0
	err := withSocket(node, func(socket int) error {
		for _, at := range frontends {
			port := [2]byte{byte(at.Port() >> 8), byte(at.Port())}
			entry := serviceEntry{protocol: unix.IPPROTO_TCP, addr: at.Addr().As4(), port: port}
			err := getOption(socket, getService, &entry)
			if err != nil && !errors.Is(err, unix.ESRCH) {
				return fmt.Errorf("reading the virtual server %s: %w", at, err)
			}
			count += int(entry.realServers)
		}
		return nil
	})
	return count, err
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
