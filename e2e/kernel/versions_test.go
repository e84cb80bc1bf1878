package kernel

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/fairlead-lb/fairlead/internal/linux/nft"
	"github.com/fairlead-lb/fairlead/internal/model"
)

// releasedScript returns what commit bd6843e gave to nft in order to declare the table.
func releasedScript(t *testing.T, name string) string {
	script, err := os.ReadFile(filepath.Join("testdata", "released", name+".nft"))
	noError(t, err)
	return string(script)
}

func TestUpgradeAndRollbackKeepTheTableAndItsElements(t *testing.T) {
	rules := openRules(t)
	elements := someOfEachKind()
	oldNft.run(t, releasedScript(t, "ipv4-cidrs"))
	inLaterSet := func(e nft.Element) bool { return e.Set == nft.Vias }
	noError(t, rules.Change(nil, slices.DeleteFunc(slices.Clone(elements), inLaterSet)))
	heading := tableHeading(t)
	noError(t, rules.Replace(t.Context(), ruleSettings, elements))
	if tableHeading(t) != heading {
		t.Error("the upgrade deleted the table")
	}
	listsExactly(t, rules, elements)

	// The release declares its sets over those that this build has made, and fails if they differ.
	noError(t, rules.Delete())
	noError(t, rules.Replace(t.Context(), ruleSettings, elements))
	oldNft.run(t, "flush table inet fairlead\n"+releasedScript(t, "ipv4-cidrs"))
	listsExactly(t, rules, elements)
	newNft.run(t, "list ruleset")
}

func TestAnotherTablesSetsDoNotMatter(t *testing.T) {
	rules := openRules(t)
	newNft.run(t, "add table ip host; add set ip host s { type ipv4_addr; }; add table ip6 doomed")
	t.Cleanup(func() { newNft.run(t, "delete table ip host") })

	noError(t, nft.Try(ruleSettings))
	noError(t, rules.Replace(t.Context(), ruleSettings, someOfEachKind()))
	listsExactly(t, rules, someOfEachKind())
	for range 2 {
		noError(t, rules.Delete())
		noError(t, nft.DeleteTable(model.IPv6, "doomed"))
	}
	if got := newNft.run(t, "list tables"); got != "table ip host\n" {
		t.Errorf("the tables are:\n%s", got)
	}
}

func TestTrialChangesNothingAndNamesWhatTheKernelRefuses(t *testing.T) {
	rules := openRules(t)
	noError(t, rules.Replace(t.Context(), ruleSettings, someOfEachKind()))
	before := runNft(t, "list ruleset")
	for name, settings := range kindsOfSettings() {
		if err := nft.Try(settings); err != nil {
			t.Errorf("%s: %v", name, err)
		}
	}

	impossible := ruleSettings
	impossible.PodLink = strings.Repeat("long", 5)
	for _, err := range []error{nft.Try(impossible), rules.Replace(t.Context(), impossible, sourceRanges(20, 0))} {
		const want = `nftables refused "add rule inet fairlead prerouting iifname`
		if err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
	if diff := cmp.Diff(before, runNft(t, "list ruleset")); diff != "" {
		t.Errorf("(-before +after):\n%s", diff)
	}
}

// The elements fill more than the 64 KiB of one attribute.
func TestRecreatingALargeTable(t *testing.T) {
	rules := openRules(t)
	runNft(t, "add table inet fairlead; add set inet fairlead vips6 { type ipv4_addr; }")
	elements := slices.Concat(sourceRanges(2000, 0), someOfEachKind())
	noError(t, rules.Replace(t.Context(), ruleSettings, elements))
	listsExactly(t, rules, elements)
}
