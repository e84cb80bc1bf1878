package model

import (
	"net/netip"
	"strings"
)

// ParseAddrOrAddrPort reads an address as a person types it, with or without a port. Port 0 stands for any.
func ParseAddrOrAddrPort(text string) (netip.AddrPort, bool) {
	if addr, err := netip.ParseAddr(strings.Trim(text, "[]")); err == nil {
		return netip.AddrPortFrom(addr.Unmap(), 0), true
	}
	at, err := netip.ParseAddrPort(text)
	return netip.AddrPortFrom(at.Addr().Unmap(), at.Port()), err == nil
}
