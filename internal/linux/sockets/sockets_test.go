package sockets

import (
	"net"
	"net/netip"
	"slices"
	"testing"
)

func TestKernelsSocketsAreFound(t *testing.T) {
	for _, loopback := range []string{"127.0.0.1:0", "[::1]:0"} {
		listener, err := net.Listen("tcp", loopback)
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = listener.Close() })
		conn, err := net.Dial("tcp", listener.Addr().String())
		if err != nil {
			t.Fatal(err)
		}
		server := netip.MustParseAddrPort(listener.Addr().String())
		client := netip.MustParseAddrPort(conn.LocalAddr().String())
		isClient := func(s TCP) bool { return s.IsLive() && s.Local == client && s.Remote == server && s.Inode != 0 }

		found, err := WithPort(server.Port())
		listens := slices.ContainsFunc(found, func(s TCP) bool { return s.ListensAt(server) })
		if err != nil || !listens || !slices.ContainsFunc(found, isClient) {
			t.Errorf("%s to %s: got %+v, %v", client, server, found, err)
		}

		_ = conn.Close()
		found, err = WithPort(server.Port())
		if err != nil || slices.ContainsFunc(found, func(s TCP) bool { return s.IsLive() && s.Local == client }) {
			t.Errorf("after the close: got %+v, %v", found, err)
		}
	}
}
