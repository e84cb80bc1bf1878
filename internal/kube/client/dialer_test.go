package client

import (
	"net"
	"net/netip"
	"testing"

	"golang.org/x/sys/unix"
)

func TestUnacknowledgedDataEndsAConnectionAsSoonAsSilenceDoes(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	same(t, nil, err)
	defer func() { _ = listener.Close() }()
	conn, err := newDialer().dial(t.Context(), "tcp", listener.Addr().String())
	same(t, nil, err)
	defer func() { _ = conn.Close() }()
	socket, err := conn.(*net.TCPConn).SyscallConn()
	same(t, nil, err)

	same(t, nil, socket.Control(func(fd uintptr) {
		milliseconds, err := unix.GetsockoptInt(int(fd), unix.IPPROTO_TCP, unix.TCP_USER_TIMEOUT)
		same(t, nil, err)
		same(t, 11_000, milliseconds)
	}))
}

func TestOnlyRecentServerAddressesAreKept(t *testing.T) {
	at := func(port uint16) netip.AddrPort { return netip.AddrPortFrom(netip.MustParseAddr("192.0.2.1"), port) }
	c := &Client{dialer: newDialer()}
	signalled := func() bool {
		select {
		case <-c.ServerAddrsChanged():
			return true
		default:
			return false
		}
	}
	for port := range uint16(100) {
		c.dialer.remember(at(port))
		same(t, true, signalled())
	}
	c.dialer.remember(at(99))
	same(t, false, signalled())
	if got := c.ServerAddrs(); len(got) != 16 || got[0] != at(99) {
		t.Errorf("got %v, want the latest 16", got)
	}
}
