package parse

import (
	"net/netip"
	"testing"

	"github.com/fairlead-lb/fairlead/internal/expect"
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

// oneIssue wants exactly one issue that has all the words, or with no words no issue.
func oneIssue(t *testing.T, got []model.Issue, reason model.EventReason, words ...string) {
	t.Helper()
	if want := min(len(words), 1); len(got) != want {
		t.Fatalf("got the issues %q, want %d", got, want)
	}
	for _, issue := range got {
		expect.Alike(t, reason, issue.Reason)
		expect.Says(t, issue.Message, words...)
	}
}
