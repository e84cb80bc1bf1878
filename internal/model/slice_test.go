package model

import "testing"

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
