package model

import (
	"fmt"
	"testing"
)

func TestNamesHasWholeNamesOnly(t *testing.T) {
	names := Names("").With("east-1").With("west")
	for name, want := range map[string]bool{"east-1": true, "west": true, "east": false, "est": false, "": false} {
		if names.Has(name) != want {
			t.Errorf("%q has %q: want %t", names, name, want)
		}
	}
	if !Names("").With("").Has("") {
		t.Error("an empty name is lost")
	}
}

func TestEqualStatesAreSharedInABoundedCache(t *testing.T) {
	var cache stateCache
	for i := range 2*maxSharedStates + 1 {
		state := EndpointState{Node: fmt.Sprint("node", i), Ready: true}
		shared := cache.intern(state)
		if *shared != state || cache.intern(state) != shared {
			t.Fatalf("%+v is not shared, or became %+v", state, *shared)
		}
		if len(cache.states) > maxSharedStates {
			t.Fatalf("the cache holds %d states", len(cache.states))
		}
	}
}
