package nft

import (
	"context"
	"iter"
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
	unsure bool // a write failed, perhaps by timing out after it took effect
}

// NewTable returns a Table whose first write replaces what the kernel has.
func NewTable(kernel Kernel) *Table {
	return &Table{kernel: kernel, held: map[model.FrontendKey][]Element{}, holders: map[Element]int{}}
}

// Configure sets what the rules depend on. The next write or Check applies it.
func (t *Table) Configure(settings Settings) { t.wanted = settings }

// Loaded reports whether the kernel is known to have the rules.
func (t *Table) Loaded() bool { return t.loaded }

// Elements returns the elements of a frontend.
func (t *Table) Elements(key model.FrontendKey) []Element { return t.held[key] }

// Holds reports whether the kernel has exactly these elements for a frontend.
func (t *Table) Holds(key model.FrontendKey, elements []Element) bool {
	return t.loaded && slices.Equal(t.held[key], elements)
}

// SetElements gives frontends new elements in one transaction, or in none if the
// kernel has them already. After a failure each holds what it held before.
func (t *Table) SetElements(ctx context.Context, next map[model.FrontendKey][]Element) error {
	steps := map[Element]int{}
	for key, elements := range next {
		if slices.Equal(t.held[key], elements) {
			continue
		}
		for _, e := range t.held[key] {
			steps[e]--
		}
		for _, e := range elements {
			steps[e]++
		}
	}
	var remove, add []Element
	for e, step := range steps {
		if holders := t.holders[e]; holders == 0 && step > 0 {
			add = append(add, e)
		} else if holders > 0 && holders+step == 0 {
			remove = append(remove, e)
		}
	}

	if err := t.write(ctx, remove, add); err != nil {
		return err
	}
	for e, step := range steps {
		if t.holders[e] += step; t.holders[e] == 0 {
			delete(t.holders, e)
		}
	}
	for key, elements := range next {
		if t.held[key] = elements; len(elements) == 0 {
			delete(t.held, key)
		}
	}
	return nil
}

func (t *Table) write(ctx context.Context, remove, add []Element) error {
	if t.loaded && t.written.Staging == t.wanted.Staging && len(remove)+len(add) == 0 {
		return nil
	}
	// If a change fails, the likely cause is that somebody else has touched the table.
	if t.current() && t.kernel.Change(remove, add) == nil {
		return nil
	}
	return t.replace(ctx, remove, add)
}

func (t *Table) current() bool { return t.loaded && !t.unsure && t.written.Equal(t.wanted) }

func (t *Table) replace(ctx context.Context, remove, add []Element) error {
	kept := maps.Clone(t.holders)
	for _, e := range remove {
		delete(kept, e)
	}
	err := t.kernel.Replace(ctx, t.wanted, slices.AppendSeq(add, maps.Keys(kept)))
	if t.unsure = err != nil; err == nil {
		t.loaded, t.written = true, t.wanted
	}
	return err
}

// Check reports whether the rules, or what the sets say of these frontends, have
// been changed since the last look. The next Hold then writes the whole table.
func (t *Table) Check(ctx context.Context, keys []model.FrontendKey) (changed bool, err error) {
	if !t.loaded {
		return false, nil
	}
	if !t.current() {
		if err = t.replace(ctx, nil, nil); err == nil {
			return false, nil
		}
	}
	present, readErr := t.kernel.Present(t.written)
	if present && !t.unsure {
		present, readErr = t.intact(keys)
	}
	if readErr != nil {
		return false, readErr
	}
	t.loaded = present
	return !present, err
}

// Present reports whether the kernel has the rules that were last written.
func (t *Table) Present() (bool, error) { return t.kernel.Present(t.written) }

func (t *Table) intact(keys []model.FrontendKey) (bool, error) {
	for _, key := range keys {
		for e, want := range Expected(key, t.held[key]) {
			if has, err := t.kernel.Has(e); err != nil || has != want {
				return false, err
			}
		}
	}
	return true, nil
}

// Expected yields the elements worth looking up for a frontend that holds
// these, each with whether the kernel should have it.
func Expected(key model.FrontendKey, held []Element) iter.Seq2[Element, bool] {
	const mostLookups = 16 // a frontend may have many source ranges or local backends
	return func(yield func(Element, bool) bool) {
		for _, e := range held[:min(len(held), mostLookups)] {
			if !yield(e, true) {
				return
			}
		}
		for _, closer := range []Element{{Set: Refused, Key: key}, {Set: Dropped, Key: key}} {
			if !slices.Contains(held, closer) && !yield(closer, false) {
				return
			}
		}
	}
}
