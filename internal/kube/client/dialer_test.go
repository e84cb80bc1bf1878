package client

import (
	"net/netip"
	"testing"
)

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
