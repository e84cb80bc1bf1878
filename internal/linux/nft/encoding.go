package nft

import (
	"encoding/binary"
	"net/netip"
	"slices"
	"strconv"

	"github.com/vishvananda/netlink/nl"
	"go4.org/netipx"
	"golang.org/x/sys/unix"
)

// fields returns the element's key and value in nft's words.
func (e Element) fields() (key, value []string) {
	addr := e.Key.Addr().String()
	key = []string{addr, e.Key.Protocol.String(), strconv.Itoa(int(e.Key.Port()))}
	switch e.Set {
	case VIPs:
		return []string{addr}, nil
	case Hairpins:
		return []string{addr, addr}, nil
	case Admitted:
		return append(key, e.Range.String()), nil
	case Detours:
		return key, []string{e.Target.Addr().String(), strconv.Itoa(int(e.Target.Port()))}
	default:
		return key, nil
	}
}

// encode is the twin of [Element.fields]. Each field of a concatenation is padded to four bytes.
func (e Element) encode(into *nl.RtAttr, withValue bool) {
	add := func(kind int, fields ...[]byte) {
		into.AddRtAttr(kind|unix.NLA_F_NESTED, nil).AddRtAttr(unix.NFTA_DATA_VALUE, slices.Concat(fields...))
	}
	port := func(at netip.AddrPort) []byte { return binary.BigEndian.AppendUint32(nil, uint32(at.Port())<<16) }
	addr := e.Key.Addr().AsSlice()
	frontend := slices.Concat(addr, []byte{byte(e.Key.Protocol), 0, 0, 0}, port(e.Key.AddrPort))
	switch e.Set {
	case VIPs:
		add(unix.NFTA_SET_ELEM_KEY, addr)
	case Hairpins:
		add(unix.NFTA_SET_ELEM_KEY, addr, addr)
	case Admitted:
		add(unix.NFTA_SET_ELEM_KEY, frontend, e.Range.Addr().AsSlice())
		add(attrKeyEnd, frontend, netipx.PrefixLastIP(e.Range).AsSlice())
	default:
		add(unix.NFTA_SET_ELEM_KEY, frontend)
	}
	if e.Set == Detours && withValue {
		add(unix.NFTA_SET_ELEM_DATA, e.Target.Addr().AsSlice(), port(e.Target))
	}
}
