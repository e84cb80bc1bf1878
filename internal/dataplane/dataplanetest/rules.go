package dataplanetest

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/fairlead-lb/fairlead/internal/linux/nft"
)

type rules struct{ *Kernel }

func (k rules) Replace(_ context.Context, settings nft.Settings, elements []nft.Element) error {
	return k.write(Write{Part: Rules}, func() error {
		return k.commit(&Table{settings, map[nft.Element]bool{}}, nil, elements)
	})
}

func (k rules) Change(remove, add []nft.Element) error {
	return k.write(Write{Part: Rules}, func() error {
		if k.Table == nil {
			return errors.New("there is no table")
		}
		return k.commit(&Table{k.Table.Settings, maps.Clone(k.Table.Elements)}, remove, add)
	})
}

func (k rules) Has(e nft.Element) (bool, error) { return k.State.Has(e), nil }

func (k rules) Present(nft.Settings) (bool, error) { return k.Table != nil, nil }

func (k rules) Mode() (nft.Mode, error) {
	switch {
	case k.Table == nil:
		return nft.Absent, nil
	case k.Table.Settings.Staging:
		return nft.Staging, nil
	}
	return nft.Active, nil
}

func (k rules) List() ([]nft.Element, error) {
	if k.Table == nil {
		return nil, nil
	}
	return slices.Collect(maps.Keys(k.Table.Elements)), nil
}

func (k rules) commit(next *Table, remove, add []nft.Element) error {
	for _, e := range remove {
		if !next.Elements[e] {
			return fmt.Errorf("%v is not in the table", e)
		}
		delete(next.Elements, e)
	}
	for _, e := range add {
		if other, found := next.collision(e); found {
			return fmt.Errorf("%v collides with %v", e, other)
		}
		next.Elements[e] = true
	}
	k.Table = next
	return nil
}

// collision finds a range that overlaps e's, or another value for e's key in a map.
func (t *Table) collision(e nft.Element) (nft.Element, bool) {
	if e.Set != nft.Admitted && !e.Set.IsMap() {
		return nft.Element{}, false
	}
	for other := range t.Elements {
		if other == e || other.Set != e.Set || other.Key != e.Key {
			continue
		}
		if e.Set.IsMap() || other.Range.Overlaps(e.Range) {
			return other, true
		}
	}
	return nft.Element{}, false
}
