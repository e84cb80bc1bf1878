package firewall

import (
	"bytes"
	"cmp"
	"slices"

	"github.com/mdlayher/netlink"
	"golang.org/x/sys/unix"
)

// Numbers that package unix lacks.
const (
	attrKeyEnd   = 10
	flagCatchAll = 2
)

// set is a set or a map. Its elements are read only for a key of which something is known, since a list
// of blocked clients may be long.
type set struct {
	keyLength  uint32
	isInterval bool
	elements   []element
	isRead     bool
}

// element is a range of keys. A catch-all has none.
type element struct {
	first, last []byte
	verdict     verdict
	endsRange   bool
}

func (r *Ruleset) setOf(name object) *set {
	s := r.sets[name]
	if s != nil {
		return s
	}
	s = &set{}
	for _, reply := range r.query(unix.NFT_MSG_GETSET, 0, name) {
		s.keyLength = reply.number(unix.NFTA_SET_KEY_LEN)
		s.isInterval = reply.number(unix.NFTA_SET_FLAGS)&unix.NFT_SET_INTERVAL != 0
	}
	r.sets[name] = s
	return s
}

func (r *Ruleset) elementsOf(name object) []element {
	s := r.setOf(name)
	if s.isRead {
		return s.elements
	}
	var bounds []element
	for _, reply := range r.query(unix.NFT_MSG_GETSETELEM, netlink.Dump, name) {
		for _, item := range reply.list(unix.NFTA_SET_ELEM_LIST_ELEMENTS) {
			flags := item.number(unix.NFTA_SET_ELEM_FLAGS)
			e := element{
				first:     item.value(unix.NFTA_SET_ELEM_KEY),
				last:      item.value(attrKeyEnd),
				verdict:   parseVerdict(item.nested(unix.NFTA_SET_ELEM_DATA)),
				endsRange: flags&unix.NFT_SET_ELEM_INTERVAL_END != 0,
			}
			switch {
			case e.last != nil || flags&flagCatchAll != 0:
				s.elements = append(s.elements, e)
			case s.isInterval:
				bounds = append(bounds, e)
			default:
				e.last = e.first
				s.elements = append(s.elements, e)
			}
		}
	}
	s.elements = append(s.elements, joinBounds(bounds)...)
	s.isRead = true
	return s.elements
}

// joinBounds makes ranges of the kernel's pairs of a first key and the key after the last.
func joinBounds(bounds []element) []element {
	slices.SortFunc(bounds, func(a, b element) int {
		endsFirst := cmp.Compare(answerOf(b.endsRange), answerOf(a.endsRange))
		return cmp.Or(bytes.Compare(a.first, b.first), endsFirst)
	})
	var ranges []element
	for i, e := range bounds {
		if e.endsRange {
			continue
		}
		e.last = bytes.Repeat([]byte{0xff}, len(e.first))
		if i+1 < len(bounds) {
			e.last = keyBefore(bounds[i+1].first)
		}
		ranges = append(ranges, e)
	}
	return ranges
}

func keyBefore(key []byte) []byte {
	before := slices.Clone(key)
	for i := len(before) - 1; i >= 0; i-- {
		before[i]--
		if before[i] != 0xff {
			break
		}
	}
	return before
}

// find says whether the key is among the elements, and returns the verdicts of those that it may be.
func find(elements []element, key cells) (found answer, verdicts []verdict) {
	var catchAll *element
	for i, e := range elements {
		if e.first == nil {
			catchAll = &elements[i]
			continue
		}
		switch key.within(e.first, e.last) {
		case yes:
			return yes, []verdict{e.verdict}
		case maybe:
			found = maybe
			if !slices.Contains(verdicts, e.verdict) {
				verdicts = append(verdicts, e.verdict)
			}
		case no:
		}
	}
	if catchAll != nil {
		return yes, append(verdicts, catchAll.verdict)
	}
	return found, verdicts
}
