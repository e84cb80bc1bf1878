package model

import (
	"net/netip"
	"testing"

	"pgregory.net/rapid"
)

func drawAddrPort(t *rapid.T) netip.AddrPort {
	addr := rapid.SampledFrom([]netip.Addr{
		{}, netip.IPv4Unspecified(), netip.IPv6Unspecified(),
		netip.MustParseAddr("10.0.0.255"), netip.MustParseAddr("10.0.1.0"), netip.MustParseAddr("::ffff:10.0.1.0"),
		netip.MustParseAddr("fd00::ff"), netip.MustParseAddr("fd00:1::"),
	}).Draw(t, "address")
	return netip.AddrPortFrom(addr, rapid.SampledFrom([]uint16{0, 255, 256, 65535}).Draw(t, "port"))
}

func TestPackedAddrPortActsAsTheOneThatWasPacked(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		a := drawAddrPort(t)
		b := drawAddrPort(t)
		if got := Pack(a).AddrPort(); got != a {
			t.Errorf("%s came back as %s", a, got)
		}
		if got, want := Pack(a).Compare(Pack(b)), a.Compare(b); got != want {
			t.Errorf("%s compared with %s gives %d, want %d", a, b, got, want)
		}
	})
	if Pack(netip.AddrPort{}) != (PackedAddrPort{}) {
		t.Error("the zero values differ")
	}
}
