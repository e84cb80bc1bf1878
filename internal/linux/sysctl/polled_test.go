package sysctl

import (
	"errors"
	"io/fs"
	"os"
	"testing"
)

func TestPolledFollowsAParameterThatChangesGoesAndReturns(t *testing.T) {
	const name = "net.ipv4.vs.conntrack"
	polled := NewPolled(files{"ipv4/vs/conntrack": "10\n"}.tree(t))
	defer polled.Close()
	expectValue := func(want int) {
		t.Helper()
		if got, err := polled.Get(name); got != want || err != nil {
			t.Fatalf("got %d (%v), want %d", got, err, want)
		}
	}
	expectValue(10)
	if err := polled.Ensure([]Setting{{Name: name, Value: 1}}); err != nil {
		t.Fatal(err)
	}
	expectValue(1)

	// When a module is unloaded, its open files give nothing any more.
	if err := errors.Join(os.Truncate(polled.path(name), 0), os.Remove(polled.path(name))); err != nil {
		t.Fatal(err)
	}
	if _, err := polled.Get(name); !errors.Is(err, fs.ErrNotExist) {
		t.Fatalf("a parameter that has gone gives %v", err)
	}
	if err := polled.set(name, 2); err != nil {
		t.Fatal(err)
	}
	expectValue(2)
}
