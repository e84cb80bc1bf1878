package nft

import (
	"net/netip"

	"github.com/mdlayher/netlink"
	"go4.org/netipx"
	"golang.org/x/sys/unix"

	"github.com/fairlead-lb/fairlead/internal/model"
)

// anonymousSetName has the kernel number the set. Within the transaction it goes by its ID.
const anonymousSetName = "__set%d"

// anonymousSet is a list in braces within a rule. The kernel deletes it with that rule.
type anonymousSet struct {
	id       uint32
	key      dataType
	flags    uint32
	elements attributes
}

func setOfBytes[T ~uint8](key dataType, values []T) anonymousSet {
	set := anonymousSet{key: key}
	for _, value := range values {
		set.add([]byte{byte(value)}, 0)
	}
	return set
}

// setOfPrefixes has an element for the first address of each range, and one for the first address of each gap.
func setOfPrefixes(family model.Family, prefixes model.Prefixes) anonymousSet {
	var builder netipx.IPSetBuilder
	for _, prefix := range prefixes {
		builder.AddPrefix(prefix)
	}
	addrs, _ := builder.IPSet() // it fails only for invalid prefixes, and leaves them out

	set := anonymousSet{key: addrTypes[family], flags: unix.NFT_SET_INTERVAL}
	lowest := model.PerFamily[netip.Addr]{netip.IPv4Unspecified(), netip.IPv6Unspecified()}[family]
	if !addrs.Contains(lowest) {
		set.add(lowest.AsSlice(), unix.NFT_SET_ELEM_INTERVAL_END)
	}
	for _, r := range addrs.Ranges() {
		set.add(r.From().AsSlice(), 0)
		gap := r.To().Next()
		if gap.IsValid() {
			set.add(gap.AsSlice(), unix.NFT_SET_ELEM_INTERVAL_END)
		}
	}
	return set
}

func (s *anonymousSet) add(key []byte, flags uint32) {
	element := rawElement{key: string(key)}.marshal()
	if flags != 0 {
		element = element.WithBigEndian32(unix.NFTA_SET_ELEM_FLAGS, flags)
	}
	s.elements = s.elements.WithNested(unix.NFTA_LIST_ELEM, element)
}

// requests make the set and fill it. They must come before the rule.
func (s anonymousSet) requests() []netlink.Message {
	declaration := attributes{}.
		WithBigEndian32(unix.NFTA_SET_ID, s.id).
		WithBigEndian32(unix.NFTA_SET_FLAGS, unix.NFT_SET_ANONYMOUS|unix.NFT_SET_CONSTANT|s.flags).
		WithBigEndian32(unix.NFTA_SET_KEY_TYPE, s.key.id).
		WithBigEndian32(unix.NFTA_SET_KEY_LEN, uint32(s.key.size)).
		With(unix.NFTA_SET_USERDATA, setNotes())
	elements := attributes{}.
		WithBigEndian32(unix.NFTA_SET_ELEM_LIST_SET_ID, s.id).
		WithNested(unix.NFTA_SET_ELEM_LIST_ELEMENTS, s.elements)
	return []netlink.Message{
		setRequest(unix.NFT_MSG_NEWSET, netlink.Create, anonymousSetName, declaration),
		setRequest(unix.NFT_MSG_NEWSETELEM, netlink.Create, anonymousSetName, elements),
	}
}
