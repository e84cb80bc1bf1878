package nft

import (
	"iter"
	"slices"

	"github.com/fairlead-lb/fairlead/internal/model"
)

// Drift is what somebody else has changed in the table.
type Drift struct {
	Found bool
	// Frontends are those whose elements are wrong. If the rules have gone, the mode is Absent and none is listed.
	Frontends []model.FrontendKey
}

// Check looks at the rules, and at what the sets say of a sample of frontends.
// If that shows a change, it finds all that is affected, and the table is no longer current.
func (t *Table) Check(sample []model.FrontendKey) (Drift, error) {
	if !t.loaded || t.drifted {
		return Drift{}, nil
	}
	present, err := t.kernel.Present(t.written)
	switch {
	case err != nil:
		return Drift{}, err
	case !present:
		t.loaded = false
		return Drift{Found: true}, nil
	}
	for _, key := range sample {
		intact, err := matches(t.kernel, t.expected(key))
		if err != nil {
			return Drift{}, err
		}
		if !intact {
			return t.findDrift(key)
		}
	}
	return Drift{}, nil
}

// expected leaves out the elements that a failed write may have changed.
func (t *Table) expected(key model.FrontendKey) iter.Seq2[Element, bool] {
	return func(yield func(Element, bool) bool) {
		for e, want := range Expected(key, t.held.of(key)) {
			if !t.unsure[e] && !yield(e, want) {
				return
			}
		}
	}
}

// findDrift finds all the frontends that are affected along with one.
func (t *Table) findDrift(first model.FrontendKey) (Drift, error) {
	t.drifted = true
	drift := Drift{Found: true}
	listed, err := t.kernel.List()
	if err != nil {
		drift.Frontends = append(drift.Frontends, first) // writing the table repairs the others too
		return drift, err
	}
	present := make(map[Element]bool, len(listed))
	for _, e := range listed {
		present[e] = true
	}
	missing := func(e Element) bool { return !present[e] && !t.unsure[e] }
	stray := func(e Element) bool { return present[e] && t.held.count(e) == 0 && !t.unsure[e] }
	for _, key := range t.held.keys() {
		if slices.ContainsFunc(t.held.of(key), missing) || slices.ContainsFunc(closers(key), stray) {
			drift.Frontends = append(drift.Frontends, key)
		}
	}
	return drift, nil
}

// closers returns the elements that turn a frontend's new connections away.
func closers(key model.FrontendKey) []Element {
	return []Element{{Set: Refused, Key: key}, {Set: Dropped, Key: key}}
}

// Closes reports whether a frontend holds one of those.
func (t *Table) Closes(key model.FrontendKey) bool {
	return slices.ContainsFunc(closers(key), func(e Element) bool { return t.held.count(e) > 0 })
}

// Expected yields the elements worth looking up for a frontend that holds
// these, each with whether the kernel should have it.
func Expected(key model.FrontendKey, held []Element) iter.Seq2[Element, bool] {
	const maxLookups = 16 // a frontend may have many source ranges or local backends
	return func(yield func(Element, bool) bool) {
		for _, e := range held[:min(len(held), maxLookups)] {
			if !yield(e, true) {
				return
			}
		}
		if key.Port() == 0 {
			return // it stands for a VIP
		}
		for _, closer := range closers(key) {
			if !slices.Contains(held, closer) && !yield(closer, false) {
				return
			}
		}
	}
}

// Admits reports whether a table that another process wrote treats a frontend's
// clients as it should. Its source ranges and local backends may be out of date.
func Admits(kernel Kernel, f *model.Frontend) (bool, error) {
	held := slices.DeleteFunc(ElementsOf(f), func(e Element) bool {
		return !slices.Contains([]Set{classOf(f), Restricted, Intercepted, Vias}, e.Set)
	})
	if f.Binding == model.VIP {
		held = append(held, Guard(f.Key.Addr()))
	}
	return matches(kernel, func(yield func(Element, bool) bool) {
		for e, want := range Expected(f.Key, held) {
			// One that has no endpoint to offer may be closed in any way.
			if (want || f.Verdict == model.Accept) && !yield(e, want) {
				return
			}
		}
	})
}

func matches(kernel Kernel, expected iter.Seq2[Element, bool]) (bool, error) {
	for e, want := range expected {
		has, err := kernel.Has(e)
		if err != nil || has != want {
			return false, err
		}
	}
	return true, nil
}
