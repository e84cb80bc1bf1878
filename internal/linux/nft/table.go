package nft

import (
	"context"
	"slices"

	"github.com/fairlead-lb/fairlead/internal/model"
)

// Table remembers which elements each frontend holds, so that it writes only
// differences, and an element that frontends share goes with the last of them.
type Table struct {
	kernel  Kernel
	wanted  Settings
	written Settings
	held    holdings

	loaded  bool // the kernel has the rules
	drifted bool // somebody else has changed the sets

	activated bool // a write has made the rules take new connections
	restored  bool // see [Table.TakeRestored]

	// A write can fail by timing out after it took effect. These hold until the table is written again.
	failure error
	unsure  map[Element]bool // what the failed writes were to add or remove
}

// NewTable returns a Table whose first write replaces what the kernel has.
func NewTable(kernel Kernel) *Table {
	return &Table{kernel: kernel, held: newHoldings()}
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
	return t.loaded && t.failure == nil && !t.drifted && t.written.Equal(t.wanted)
}

// Elements returns the elements of a frontend.
func (t *Table) Elements(key model.FrontendKey) []Element { return t.held.of(key) }

// Holds reports whether the kernel has exactly these elements for a frontend.
func (t *Table) Holds(key model.FrontendKey, elements []Element) bool {
	return t.loaded && t.held.are(key, elements)
}

// HoldsButForHairpins is Holds for the elements that clients depend on.
// Only a backend's connections to itself need a hairpin, and a spare one does no harm.
func (t *Table) HoldsButForHairpins(key model.FrontendKey, elements []Element) bool {
	return t.loaded && slices.Equal(withoutHairpins(t.held.of(key)), withoutHairpins(elements))
}

func withoutHairpins(elements []Element) []Element {
	return slices.DeleteFunc(slices.Clone(elements), func(e Element) bool { return e.Set.holdsHairpins() })
}

// Doubt returns the error of a failed write, if one may have changed an element on which
// a frontend's present and wanted versions agree. Any other is part of a change that still waits.
func (t *Table) Doubt(key model.FrontendKey, wanted []Element) error {
	if t.failure == nil {
		return nil
	}
	changing := t.diff(map[model.FrontendKey][]Element{key: wanted}).holders
	restriction := []Element{{Set: Restricted, Key: key}}
	for _, e := range slices.Concat(withoutHairpins(t.held.of(key)), closers(key), restriction) {
		if t.unsure[e] && changing[e] == 0 {
			return t.failure
		}
	}
	return nil
}

// SetElements gives frontends new elements in one transaction, or in none if the
// kernel has them already. After a failure each holds what it held before.
func (t *Table) SetElements(ctx context.Context, next map[model.FrontendKey][]Element) error {
	diff := t.diff(next)
	unchanged := t.loaded && len(diff.remove)+len(diff.add) == 0
	// If a change fails, the likely cause is that somebody else has touched the table.
	if unchanged || t.Current() && t.kernel.Change(diff.remove, diff.add) == nil {
		t.commit(next)
		return nil
	}
	return t.Rewrite(ctx, next)
}

// Rewrite is SetElements by writing the whole table, which makes it current.
func (t *Table) Rewrite(ctx context.Context, next map[model.FrontendKey][]Element) error {
	onlySettingsChange := t.loaded && !t.drifted && t.failure == nil && !t.written.Equal(t.wanted)
	diff := t.diff(next)
	all := diff.add
	for e := range t.held.elements() {
		if t.held.count(e)+diff.holders[e] > 0 {
			all = append(all, e)
		}
	}
	if err := t.kernel.Replace(ctx, t.wanted, all); err != nil {
		t.noteFailure(err, diff)
		return err
	}
	t.loaded = true
	t.failure = nil
	t.unsure = nil
	t.drifted = false
	t.written = t.wanted
	t.restored = t.restored || t.activated && !onlySettingsChange
	t.activated = t.activated || !t.written.Staging
	t.commit(next)
	return nil
}

// TakeRestored reports whether active rules that were missing, or may have been, are back since it last said so.
func (t *Table) TakeRestored() bool {
	restored := t.restored
	t.restored = false
	return restored
}

func (t *Table) noteFailure(err error, diff elementDiff) {
	// A table that somebody else has edited, and that cannot be repaired, is not trusted at all.
	t.loaded = t.loaded && !t.drifted
	t.failure = err
	if t.unsure == nil {
		t.unsure = map[Element]bool{}
	}
	for _, e := range slices.Concat(diff.add, diff.remove) {
		t.unsure[e] = true
	}
}

// elementDiff is what new elements for some frontends change in the sets.
type elementDiff struct {
	holders     map[Element]int // how many more each has
	remove, add []Element
}

func (t *Table) diff(next map[model.FrontendKey][]Element) elementDiff {
	var diff elementDiff
	for key, elements := range next {
		if t.held.are(key, elements) {
			continue
		}
		if diff.holders == nil {
			diff.holders = make(map[Element]int, len(next))
		}
		for _, e := range t.held.of(key) {
			diff.holders[e]--
		}
		for _, e := range elements {
			diff.holders[e]++
		}
	}
	for e, more := range diff.holders {
		switch holders := t.held.count(e); {
		case holders == 0 && more > 0:
			diff.add = append(diff.add, e)
		case holders > 0 && holders+more == 0:
			diff.remove = append(diff.remove, e)
		}
	}
	return diff
}

func (t *Table) commit(next map[model.FrontendKey][]Element) {
	for key, elements := range next {
		t.held.put(key, elements)
	}
}
