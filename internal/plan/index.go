package plan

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
