package plan

import "slices"

// Set is a set of comparable values.
type Set[T comparable] map[T]struct{}

// Add puts an item into the set.
func (s Set[T]) Add(item T) { s[item] = struct{}{} }

// Has reports whether the item is in the set.
func (s Set[T]) Has(item T) bool {
	_, found := s[item]
	return found
}

// Put adds an item, or removes it.
func (s Set[T]) Put(item T, present bool) {
	if present {
		s.Add(item)
	} else {
		delete(s, item)
	}
}

// index finds the values stored under a key. Most keys have one, so each has a
// slice rather than a map.
type index[K, V comparable] map[K][]V

// put adds the value, or removes it.
func (x index[K, V]) put(key K, value V, present bool) {
	values := x[key]
	switch i := slices.Index(values, value); {
	case present && i < 0:
		x[key] = append(values, value)
	case !present && i >= 0 && len(values) == 1:
		delete(x, key)
	case !present && i >= 0:
		x[key] = slices.Delete(values, i, i+1)
	}
}
