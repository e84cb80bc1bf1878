package multimap

import (
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
)

func TestMapActsAsAMapOfSlices(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	var m Map[int, int]
	want := map[int][]int{}
	for range 2000 {
		key := random.IntN(2)
		value := random.IntN(4)
		present := random.IntN(2) == 0
		m.Put(key, value, present)
		if !present {
			want[key] = slices.DeleteFunc(want[key], func(other int) bool { return other == value })
		} else if !slices.Contains(want[key], value) {
			want[key] = append(want[key], value)
		}
		maps.DeleteFunc(want, func(_ int, values []int) bool { return len(values) == 0 })
		checkSame(t, want, &m)
	}
}

func checkSame(t *testing.T, want map[int][]int, m *Map[int, int]) {
	t.Helper()
	if keys := slices.Sorted(m.Keys()); !slices.Equal(keys, slices.Sorted(maps.Keys(want))) || m.Len() != len(want) {
		t.Fatalf("%d keys, %v, want those of %v", m.Len(), keys, want)
	}
	for key := range 2 {
		yielded := slices.Collect(m.Values(key))
		if !slices.Equal(m.Get(key), want[key]) || !slices.Equal(yielded, want[key]) || m.Count(key) != len(want[key]) {
			t.Fatalf("key %d has %v, yields %v and counts %d, want %v",
				key, m.Get(key), yielded, m.Count(key), want[key])
		}
	}
}
