// Package multimap is a map for keys that can have several values, and nearly always have one.
package multimap

import (
	"iter"
	"maps"
	"slices"
)

// Map takes hardly more room than a plain map, where a map of slices would take twice as much.
// The zero value is empty. Values keep the order in which they were added.
type Map[K, V comparable] struct {
	first map[K]V
	rest  map[K][]V
}

// Len counts the keys.
func (m *Map[K, V]) Len() int { return len(m.first) }

// Keys yields each key that has a value.
func (m *Map[K, V]) Keys() iter.Seq[K] { return maps.Keys(m.first) }

// Count counts the values of a key.
func (m *Map[K, V]) Count(key K) int {
	if _, found := m.first[key]; !found {
		return 0
	}
	return 1 + len(m.rest[key])
}

// Get returns the values of a key, in a new slice.
func (m *Map[K, V]) Get(key K) []V {
	first, found := m.first[key]
	if !found {
		return nil
	}
	return append([]V{first}, m.rest[key]...)
}

// Values yields the values of a key, and copies none.
func (m *Map[K, V]) Values(key K) iter.Seq[V] {
	return func(yield func(V) bool) {
		first, found := m.first[key]
		if found && yield(first) {
			slices.Values(m.rest[key])(yield)
		}
	}
}

// Put adds a value, or removes it.
func (m *Map[K, V]) Put(key K, value V, present bool) {
	if present {
		m.Add(key, value)
	} else {
		m.Remove(key, value)
	}
}

// Add does nothing if the key has the value already.
func (m *Map[K, V]) Add(key K, value V) {
	if m.first == nil {
		m.first = map[K]V{}
		m.rest = map[K][]V{}
	}
	switch first, found := m.first[key]; {
	case !found:
		m.first[key] = value
	case first != value && !slices.Contains(m.rest[key], value):
		m.rest[key] = append(m.rest[key], value)
	}
}

// Remove does nothing if the key lacks the value.
func (m *Map[K, V]) Remove(key K, value V) {
	values := slices.DeleteFunc(m.Get(key), func(other V) bool { return other == value })
	delete(m.first, key)
	delete(m.rest, key)
	if len(values) > 0 {
		m.first[key] = values[0]
	}
	if len(values) > 1 {
		m.rest[key] = values[1:]
	}
}
