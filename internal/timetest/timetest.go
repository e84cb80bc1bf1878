// Package timetest runs a test on the clock of testing/synctest.
package timetest

import (
	"runtime"
	"testing"
	"testing/synctest"
)

// Test is synctest.Test on one processor. Go 1.26 gives all the timers of a
// bubble one context in the race detector, which crashes when two fire at once
// (go.dev/issue/78156). Races are still found: the detector goes by order, not by overlap.
func Test(t *testing.T, test func(*testing.T)) {
	t.Helper()
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	synctest.Test(t, test)
}
