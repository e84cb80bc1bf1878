package nft

import (
	"context"
	"maps"
	"slices"

	"github.com/fairlead-lb/fairlead/internal/model"
)

// Table remembers which elements each frontend holds, so that it writes only
// differences, and an element that frontends share goes with the last of them.
type Table struct {
	kernel  Kernel
	wanted  Settings
	written Settings
	held    map[model.FrontendKey][]Element
	holders map[Element]int

	loaded bool // the kernel has the rules
	// stale is set when a write fails, perhaps after it took effect, or somebody else changes the sets.
	stale bool
	// doubtful are the frontends whose elements that may have changed. The kernel has what the others hold.
	doubtful map[model.FrontendKey]bool
}

// NewTable returns a Table whose first write replaces what the kernel has.
func NewTable(kernel Kernel) *Table {
	return &Table{
		kernel:   kernel,
		held:     map[model.FrontendKey][]Element{},
		holders:  map[Element]int{},
		doubtful: map[model.FrontendKey]bool{},
	}
}

// Configure sets what the rules depend on. The table is not current until it is written again.
func (t *Table) Configure(settings Settings) { t.wanted = settings }

// Mode returns what the table is known to do with new connections.
func (t *Table) Mode() Mode {
	switch {
	case !t.loaded:
		return Absent
	case t.written.Staging:
		return Staging
	}
	return Active
}

// Current reports whether the kernel is known to have the wanted rules, and all that was set.
func (t *Table) Current() bool {
	return t.loaded && !t.stale && t.written.Equal(t.wanted)
}

// Elements returns the elements of a frontend.
func (t *Table) Elements(key model.FrontendKey) []Element { return t.held[key] }

// Holds reports whether the kernel is known to have exactly these elements for a frontend.
func (t *Table) Holds(key model.FrontendKey, elements []Element) bool {
	return t.loaded && !t.doubtful[key] && slices.Equal(t.held[key], elements)
}

// SetElements gives frontends new elements in one transaction, or in none if the
// kernel has them already. After a failure each holds what it held before.
func (t *Table) SetElements(ctx context.Context, next map[model.FrontendKey][]Element) error {
	diff := t.diff(next)
	unchanged := t.loaded && !t.doubtsAny(next) && len(diff.remove)+len(diff.add) == 0
	// If a change fails, the likely cause is that somebody else has touched the table.
	if unchanged || t.Current() && t.kernel.Change(diff.remove, diff.add) == nil {
		t.commit(next, diff)
		return nil
	}
	return t.Rewrite(ctx, next)
}

func (t *Table) doubtsAny(frontends map[model.FrontendKey][]Element) bool {
	for key := range frontends {
		if t.doubtful[key] {
			return true
		}
	}
	return false
}

// Rewrite is SetElements by writing the whole table, which makes it current.
func (t *Table) Rewrite(ctx context.Context, next map[model.FrontendKey][]Element) error {
	diff := t.diff(next)
	kept := maps.Clone(t.holders)
	for _, e := range diff.remove {
		delete(kept, e)
	}
	if err := t.kernel.Replace(ctx, t.wanted, slices.AppendSeq(diff.add, maps.Keys(kept))); err != nil {
		t.stale = true
		for key, elements := range next {
			if !slices.Equal(t.held[key], elements) {
				t.doubtful[key] = true
			}
		}
		return err
	}
	t.loaded = true
	t.stale = false
	t.doubtful = map[model.FrontendKey]bool{}
	t.written = t.wanted
	t.commit(next, diff)
	return nil
}

// elementDiff is what new elements for some frontends change in the sets.
type elementDiff struct {
	holders     map[Element]int // how many more each has
	remove, add []Element
}

func (t *Table) diff(next map[model.FrontendKey][]Element) elementDiff {
	diff := elementDiff{holders: map[Element]int{}}
	for key, elements := range next {
		if slices.Equal(t.held[key], elements) {
			continue
		}
		for _, e := range t.held[key] {
			diff.holders[e]--
		}
		for _, e := range elements {
			diff.holders[e]++
		}
	}
	for e, more := range diff.holders {
		switch holders := t.holders[e]; {
		case holders == 0 && more > 0:
			diff.add = append(diff.add, e)
		case holders > 0 && holders+more == 0:
			diff.remove = append(diff.remove, e)
		}
	}
	return diff
}

func (t *Table) commit(next map[model.FrontendKey][]Element, diff elementDiff) {
	for e, more := range diff.holders {
		t.holders[e] += more
		if t.holders[e] == 0 {
			delete(t.holders, e)
		}
	}
	for key, elements := range next {
		if len(elements) == 0 {
			delete(t.held, key)
		} else {
			t.held[key] = elements
		}
	}
}
