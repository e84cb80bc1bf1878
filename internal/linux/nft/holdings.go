package nft

import (
	"iter"
	"maps"
	"slices"

	"github.com/fairlead-lb/fairlead/internal/model"
)

// holdings is the elements that each key holds.
type holdings struct {
	// sole has the keys whose only element is the key itself in one set.
	// Most are such, and this takes a fifth of the room.
	sole    map[model.FrontendKey]Set
	others  map[model.FrontendKey][]Element
	holders map[Element]int // among the others
}

func newHoldings() holdings {
	return holdings{
		sole:    map[model.FrontendKey]Set{},
		others:  map[model.FrontendKey][]Element{},
		holders: map[Element]int{},
	}
}

func (h holdings) of(key model.FrontendKey) []Element {
	if set, isSole := h.sole[key]; isSole {
		return []Element{{Set: set, Key: key}}
	}
	return h.others[key]
}

func (h holdings) are(key model.FrontendKey, elements []Element) bool {
	if set, isSole := h.sole[key]; isSole {
		return len(elements) == 1 && elements[0] == Element{Set: set, Key: key}
	}
	return slices.Equal(h.others[key], elements)
}

// count returns how many times an element is held.
func (h holdings) count(e Element) int {
	if h.heldAsSole(e) {
		return h.holders[e] + 1
	}
	return h.holders[e]
}

func (h holdings) heldAsSole(e Element) bool {
	set, isSole := h.sole[e.Key]
	return isSole && e == Element{Set: set, Key: e.Key}
}

func (h holdings) put(key model.FrontendKey, elements []Element) {
	if h.are(key, elements) {
		return
	}
	for _, e := range h.others[key] {
		h.holders[e]--
		if h.holders[e] == 0 {
			delete(h.holders, e)
		}
	}
	delete(h.sole, key)
	delete(h.others, key)

	switch {
	case len(elements) == 0:
	case len(elements) == 1 && elements[0] == Element{Set: elements[0].Set, Key: key}:
		h.sole[key] = elements[0].Set
	default:
		h.others[key] = elements
		for _, e := range elements {
			h.holders[e]++
		}
	}
}

func (h holdings) keys() []model.FrontendKey {
	return slices.AppendSeq(slices.Collect(maps.Keys(h.sole)), maps.Keys(h.others))
}

// elements yields each one that is held, once.
func (h holdings) elements() iter.Seq[Element] {
	return func(yield func(Element) bool) {
		for key, set := range h.sole {
			if !yield(Element{Set: set, Key: key}) {
				return
			}
		}
		for e := range h.holders {
			if !h.heldAsSole(e) && !yield(e) {
				return
			}
		}
	}
}
