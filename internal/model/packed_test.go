package model

import (
	"net/netip"
	"testing"
)

func TestPackedAddrPortActsAsTheOneThatWasPacked(t *testing.T) {
	all := []netip.AddrPort{{}}
	for _, addr := range []string{"0.0.0.0", "1.0.0.255", "1.0.1.0", "::", "::ffff:1.0.1.0", "fd00::ff", "fd00:1::"} {
		for _, port := range []uint16{0, 255, 256, 65535} {
			all = append(all, netip.AddrPortFrom(netip.MustParseAddr(addr), port))
		}
	}
	for _, a := range all {
		if got := Pack(a).AddrPort(); got != a {
			t.Errorf("%s came back as %s", a, got)
		}
		for _, b := range all {
			if got, want := Pack(a).Compare(Pack(b)), a.Compare(b); got != want {
				t.Errorf("%s compared with %s gives %d, want %d", a, b, got, want)
			}
		}
	}
	if Pack(netip.AddrPort{}) != (PackedAddrPort{}) {
		t.Error("the zero values differ")
	}
}
