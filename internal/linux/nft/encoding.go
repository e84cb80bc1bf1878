package nft

import (
	"slices"

	"github.com/fairlead-lb/fairlead/internal/model"
)

// layout is the one description of a set. Its declaration follows from it, and its elements' text and bytes.
type layout struct {
	key      concatenation
	value    concatenation // only a map has one
	interval bool
}

var layouts = func() [setCount]layout {
	frontend := concatenation{keyAddr{}, keyProtocol{}, keyPort{}}
	return [setCount]layout{
		VIPs:        {key: concatenation{keyAddr{}}},
		HealthPorts: {key: frontend},
		Hairpins:    {key: concatenation{keyAddr{}, keyAddr{}}},
		Internal:    {key: frontend},
		Cluster:     {key: frontend},
		Local:       {key: frontend},
		Refused:     {key: frontend},
		Dropped:     {key: frontend},
		Restricted:  {key: frontend},
		Admitted:    {key: slices.Concat(frontend, concatenation{sourceRange{}}), interval: true},
		Detours:     {key: frontend, value: concatenation{targetAddr{}, targetPort{}}},

		Intercepted:      {key: frontend},
		Vias:             {key: frontend, value: concatenation{targetAddr{}}},
		HostBackends:     {key: frontend},
		NodelessHairpins: {key: concatenation{keyAddr{}, keyAddr{}}},
		DatagramTargets:  {key: frontend, value: concatenation{targetAddr{}, targetPort{}}},
	}
}()

// concatenation is the fields of a key or a value.
type concatenation []field

func (c concatenation) text(e Element) string {
	return join(c, func(f field) string { return f.text(e) }, " . ")
}

// typeID packs the numbers of the fields' types into one, as nft does.
func (c concatenation) typeID(family model.Family) uint32 {
	const bitsPerType = 6
	id := uint32(0)
	for _, f := range c {
		id = id<<bitsPerType | f.dataType(family).id
	}
	return id
}

func (c concatenation) typeText(family model.Family) string {
	return join(c, func(f field) string { return f.dataType(family).name }, " . ")
}

func (c concatenation) size(family model.Family) int {
	size := 0
	for _, f := range c {
		size += f.dataType(family).paddedSize()
	}
	return size
}

func (c concatenation) encode(e Element) (first, last []byte) {
	family := model.FamilyOf(e.Key.Addr())
	first = make([]byte, c.size(family))
	last = make([]byte, len(first))
	offset := 0
	for _, f := range c {
		from, to := f.encode(e)
		copy(first[offset:], from)
		copy(last[offset:], to)
		offset += f.dataType(family).paddedSize()
	}
	return first, last
}

func (c concatenation) decode(e *Element, family model.Family, first, last []byte) bool {
	if len(first) != c.size(family) || len(last) != len(first) {
		return false
	}
	for _, f := range c {
		t := f.dataType(family)
		f.decode(e, first[:t.size], last[:t.size])
		first = first[t.paddedSize():]
		last = last[t.paddedSize():]
	}
	return true
}

// rawElement is an element in the kernel's bytes, whoever wrote it. They are strings so that it can be compared.
type rawElement struct {
	key    string // empty for a catch-all element
	keyEnd string // only in an interval set
	value  string // only in a map
}

// text returns the element in nft's syntax.
func (e Element) text() string {
	layout := layouts[e.Set]
	if layout.value == nil {
		return layout.key.text(e)
	}
	return layout.key.text(e) + " : " + layout.value.text(e)
}

func (e Element) encode() rawElement {
	layout := layouts[e.Set]
	first, last := layout.key.encode(e)
	value, _ := layout.value.encode(e)
	raw := rawElement{key: string(first), value: string(value)}
	if layout.interval {
		raw.keyEnd = string(last)
	}
	return raw
}

// decode returns the element of the set that has these bytes, if Fairlead could have written it.
func (s familySet) decode(raw rawElement) (Element, bool) {
	layout := s.layout()
	last := raw.key
	if layout.interval {
		last = raw.keyEnd
	}
	e := Element{Set: s.set}
	if !layout.key.decode(&e, s.family, []byte(raw.key), []byte(last)) {
		return Element{}, false
	}
	if !layout.value.decode(&e, s.family, []byte(raw.value), []byte(raw.value)) {
		return Element{}, false
	}
	// What an Element cannot express, such as a range of ports, does not come back as it was.
	return e, e.plausible() && e.encode() == raw
}

// plausible reports whether some Service could give this element.
func (e Element) plausible() bool {
	switch {
	case e.Key.Addr().Is4In6():
		return false
	case e.Set == VIPs || e.Set.holdsHairpins():
		return true
	case e.Set == HealthPorts && e.Key.Protocol != model.TCP:
		return false
	case e.Set == Admitted && !e.Range.IsValid():
		return false
	}
	return e.Key.Port() != 0 && slices.Contains(model.Protocols[:], e.Key.Protocol)
}
