// Package expect has the assertions that several packages' tests share.
package expect

import (
	"net/netip"
	"reflect"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/fairlead-lb/fairlead/internal/model"
)

// Equal reports any difference between two values, even that between an empty list and none.
func Equal[T any](t *testing.T, want, got T) {
	t.Helper()
	report(t, cmp.Diff(want, got, opaqueValues))
}

// Alike is [Equal], but takes an empty slice or map for a nil one.
func Alike[T any](t *testing.T, want, got T) {
	t.Helper()
	report(t, cmp.Diff(want, got, opaqueValues, cmpopts.EquateEmpty()))
}

// Says reports each of the words that a message lacks.
func Says(t *testing.T, message string, words ...string) {
	t.Helper()
	for _, word := range words {
		if !strings.Contains(message, word) {
			t.Errorf("%q does not say %q", message, word)
		}
	}
}

var opaqueValues = cmp.Options{
	cmpopts.EquateComparable(netip.Addr{}, netip.Prefix{}, netip.AddrPort{}, model.PackedAddrPort{}, model.Password{}),
	cmp.Comparer(func(a, b model.Endpoint) bool { return reflect.DeepEqual(a, b) }),
}

func report(t *testing.T, diff string) {
	t.Helper()
	if diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}
