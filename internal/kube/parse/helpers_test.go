package parse

import (
	"net/netip"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/fairlead-lb/fairlead/internal/model"
)

var web = named("web")

func named(name string) model.NamespacedName {
	return model.NamespacedName{Namespace: "shop", Name: name}
}

func addrs(texts ...string) (all []netip.Addr) {
	for _, text := range texts {
		all = append(all, netip.MustParseAddr(text))
	}
	return all
}

func prefixes(texts ...string) (all model.Prefixes) {
	for _, text := range texts {
		all = append(all, netip.MustParsePrefix(text))
	}
	return all
}

func same[T any](t *testing.T, want, got T) {
	t.Helper()
	netValues := cmpopts.EquateComparable(netip.Addr{}, netip.Prefix{}, netip.AddrPort{}, model.Password{})
	if diff := cmp.Diff(want, got, netValues, cmpopts.EquateEmpty()); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func says(t *testing.T, message string, words ...string) {
	t.Helper()
	for _, word := range words {
		if !strings.Contains(message, word) {
			t.Errorf("%q does not say %q", message, word)
		}
	}
}

// oneIssue wants exactly one issue that has all the words, or with no words no issue.
func oneIssue(t *testing.T, got []model.Issue, reason model.EventReason, words ...string) {
	t.Helper()
	if want := min(len(words), 1); len(got) != want {
		t.Fatalf("got the issues %q, want %d", got, want)
	}
	for _, issue := range got {
		same(t, reason, issue.Reason)
		says(t, issue.Message, words...)
	}
}
