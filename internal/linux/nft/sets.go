package nft

import (
	"fmt"
	"slices"

	"github.com/mdlayher/netlink"
	"golang.org/x/sys/unix"

	"github.com/fairlead-lb/fairlead/internal/model"
)

// maxElementsPerMessage keeps a list under the 64 KiB that an attribute can hold.
const maxElementsPerMessage = 256

// familySet is one of the two sets that the kernel has for a [Set].
type familySet struct {
	set    Set
	family model.Family
}

func allSets() []familySet {
	var sets []familySet
	for set := range setCount {
		for _, family := range model.Families {
			sets = append(sets, familySet{set, family})
		}
	}
	return sets
}

func (s familySet) name() string   { return s.set.name(s.family) }
func (s familySet) layout() layout { return layouts[s.set] }

func (e Element) familySet() familySet { return familySet{e.Set, model.FamilyOf(e.Key.Addr())} }

// SetName is the name of the element's set in the table.
func (e Element) SetName() string { return e.familySet().name() }

func encodeBySet(elements []Element) map[familySet][]rawElement {
	bySet := map[familySet][]rawElement{}
	for _, e := range elements {
		set := e.familySet()
		bySet[set] = append(bySet[set], e.encode())
	}
	return bySet
}

// setRequest returns a request about a set or its elements. Both kinds name the set by the same attribute.
func setRequest(kind int, flags netlink.HeaderFlags, set string, body attributes) netlink.Message {
	name := attributes{}.WithString(unix.NFTA_SET_NAME, set)
	return tableRequest(kind, flags, append(name, body...))
}

func flushSet(set string) netlink.Message  { return setRequest(unix.NFT_MSG_DELSETELEM, 0, set, nil) }
func deleteSet(set string) netlink.Message { return setRequest(unix.NFT_MSG_DELSET, 0, set, nil) }

func addElements(set string, elements []rawElement) []netlink.Message {
	return elementRequests(unix.NFT_MSG_NEWSETELEM, netlink.Create, set, elements)
}

func deleteElements(set string, elements []rawElement) []netlink.Message {
	return elementRequests(unix.NFT_MSG_DELSETELEM, 0, set, elements)
}

func elementRequests(kind int, flags netlink.HeaderFlags, set string, elements []rawElement) []netlink.Message {
	var requests []netlink.Message
	for chunk := range slices.Chunk(elements, maxElementsPerMessage) {
		var list attributes
		for _, e := range chunk {
			if kind != unix.NFT_MSG_NEWSETELEM {
				e.value = "" // the key alone names an element
			}
			list = list.WithNested(unix.NFTA_LIST_ELEM, e.marshal())
		}
		body := attributes{}.WithNested(unix.NFTA_SET_ELEM_LIST_ELEMENTS, list)
		requests = append(requests, setRequest(kind, flags, set, body))
	}
	return requests
}

func (e rawElement) marshal() attributes {
	var a attributes
	if e.key == "" {
		return a.WithBigEndian32(unix.NFTA_SET_ELEM_FLAGS, flagCatchAll)
	}
	add := func(kind uint16, data string) {
		if data != "" {
			a = a.WithNested(kind, attributes{}.With(unix.NFTA_DATA_VALUE, []byte(data)))
		}
	}
	add(unix.NFTA_SET_ELEM_KEY, e.key)
	add(attrKeyEnd, e.keyEnd)
	add(unix.NFTA_SET_ELEM_DATA, e.value)
	return a
}

func unmarshalElement(a attributes) rawElement {
	data := func(kind uint16) string { return string(a.Get(kind).Get(unix.NFTA_DATA_VALUE)) }
	return rawElement{key: data(unix.NFTA_SET_ELEM_KEY), keyEnd: data(attrKeyEnd), value: data(unix.NFTA_SET_ELEM_DATA)}
}

// listElements returns all that a set holds, whoever wrote it.
func (s *socket) listElements(set string) ([]rawElement, error) {
	elements, err := readStable(s, func() ([]rawElement, error) { return s.dumpElements(set) })
	if err != nil {
		return nil, fmt.Errorf("list the nftables set %s: %w", set, err)
	}
	return elements, nil
}

func (s *socket) dumpElements(set string) ([]rawElement, error) {
	parts, err := s.query(setRequest(unix.NFT_MSG_GETSETELEM, netlink.Dump, set, nil))
	if err != nil {
		return nil, err
	}
	var elements []rawElement
	for _, part := range parts {
		for _, item := range part.Get(unix.NFTA_SET_ELEM_LIST_ELEMENTS).All() {
			elements = append(elements, unmarshalElement(item))
		}
	}
	// The kernel resizes a hash set in the background. A dump that meets this repeats some elements and skips others.
	if len(members(elements)) != len(elements) {
		return nil, errInterrupted
	}
	return elements, nil
}

func members(elements []rawElement) map[rawElement]bool {
	set := make(map[rawElement]bool, len(elements))
	for _, e := range elements {
		set[e] = true
	}
	return set
}

// partition splits elements into those that are in the set and the rest.
func partition(elements []rawElement, set map[rawElement]bool) (in, out []rawElement) {
	for _, e := range elements {
		if set[e] {
			in = append(in, e)
		} else {
			out = append(out, e)
		}
	}
	return in, out
}
