package client

import (
	"net"
	"net/netip"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/fairlead-lb/fairlead/internal/expect"
)

func TestUnacknowledgedDataEndsAConnectionAsSoonAsSilenceDoes(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	expect.Equal(t, nil, err)
	defer func() { _ = listener.Close() }()
	conn, err := newDialer().dial(t.Context(), "tcp", listener.Addr().String())
	expect.Equal(t, nil, err)
	defer func() { _ = conn.Close() }()
	socket, err := conn.(*net.TCPConn).SyscallConn()
	expect.Equal(t, nil, err)

	expect.Equal(t, nil, socket.Control(func(fd uintptr) {
		milliseconds, err := unix.GetsockoptInt(int(fd), unix.IPPROTO_TCP, unix.TCP_USER_TIMEOUT)
		expect.Equal(t, nil, err)
		expect.Equal(t, 11_000, milliseconds)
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
		expect.Equal(t, true, signalled())
	}
	c.dialer.remember(at(99))
	expect.Equal(t, false, signalled())
	if got := c.ServerAddrs(); len(got) != 16 || got[0] != at(99) {
		t.Errorf("got %v, want the latest 16", got)
	}
}
