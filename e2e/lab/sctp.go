package lab

import (
	"errors"
	"net"
	"net/netip"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// Package net has no SCTP, but it takes over a one-to-one socket as if it were TCP.

func listenSCTP(at netip.AddrPort) (listener net.Listener, err error) {
	err = withSCTPSocket(at, func(fd int, file *os.File) error {
		if err := unix.Listen(fd, unix.SOMAXCONN); err != nil {
			return os.NewSyscallError("listen", err)
		}
		listener, err = net.FileListener(file)
		return err
	})
	return listener, err
}

func dialSCTP(to netip.AddrPort, settings dialSettings) (conn net.Conn, err error) {
	// Unbound, the socket would offer all of the host's addresses, which no NAT translates.
	source, err := sourceFor(to)
	if err != nil {
		return nil, err
	}
	err = withSCTPSocket(netip.AddrPortFrom(source, settings.port), func(fd int, file *os.File) error {
		if err := unix.Connect(fd, sockaddr(to)); err != nil && !errors.Is(err, unix.EINPROGRESS) {
			return os.NewSyscallError("connect", err)
		}
		if err := waitConnected(file, settings.timeout); err != nil {
			return err
		}
		conn, err = net.FileConn(file)
		return err
	})
	return conn, err
}

// withSCTPSocket lends use a socket that is bound to local.
func withSCTPSocket(local netip.AddrPort, use func(fd int, file *os.File) error) error {
	domain, level, reportICMP := unix.AF_INET, unix.SOL_IP, unix.IP_RECVERR
	if local.Addr().Is6() {
		domain, level, reportICMP = unix.AF_INET6, unix.SOL_IPV6, unix.IPV6_RECVERR
	}
	fd, err := unix.Socket(domain, unix.SOCK_STREAM|unix.SOCK_NONBLOCK|unix.SOCK_CLOEXEC, unix.IPPROTO_SCTP)
	if err != nil {
		return os.NewSyscallError("socket", err)
	}
	file := os.NewFile(uintptr(fd), "sctp")
	err = errors.Join(
		// Without it, a refusal by ICMP would look like silence.
		os.NewSyscallError("setsockopt", unix.SetsockoptInt(fd, level, reportICMP, 1)),
		os.NewSyscallError("setsockopt", unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_REUSEADDR, 1)),
		os.NewSyscallError("bind", unix.Bind(fd, sockaddr(local))),
	)
	if err == nil {
		err = use(fd, file)
	}
	return errors.Join(err, file.Close())
}

func waitConnected(file *os.File, timeout time.Duration) error {
	raw, err := file.SyscallConn()
	if err != nil {
		return err
	}
	if err := file.SetWriteDeadline(time.Now().Add(timeout)); err != nil {
		return err
	}
	var failure error
	err = raw.Write(func(fd uintptr) bool {
		var errno int
		errno, failure = unix.GetsockoptInt(int(fd), unix.SOL_SOCKET, unix.SO_ERROR)
		if errno != 0 {
			failure = unix.Errno(errno)
		}
		_, notConnected := unix.Getpeername(int(fd))
		return failure != nil || notConnected == nil
	})
	return errors.Join(err, os.NewSyscallError("connect", failure))
}

// sourceFor asks the routing table, by way of a UDP socket that sends nothing.
func sourceFor(to netip.AddrPort) (netip.Addr, error) {
	probe, err := net.DialUDP("udp", nil, net.UDPAddrFromAddrPort(to))
	if err != nil {
		return netip.Addr{}, err
	}
	source, err := netip.ParseAddrPort(probe.LocalAddr().String())
	return source.Addr(), errors.Join(err, probe.Close())
}

func sockaddr(at netip.AddrPort) unix.Sockaddr {
	if at.Addr().Is4() {
		return &unix.SockaddrInet4{Addr: at.Addr().As4(), Port: int(at.Port())}
	}
	return &unix.SockaddrInet6{Addr: at.Addr().As16(), Port: int(at.Port())}
}
