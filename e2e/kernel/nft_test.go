package kernel

import (
	"net/netip"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/fairlead-lb/fairlead/e2e/lab/tools"
	"github.com/fairlead-lb/fairlead/internal/linux/nft"
	"github.com/fairlead-lb/fairlead/internal/model"
)

var ruleSettings = nft.Settings{RuleSettings: model.RuleSettings{NodePorts: model.PortRange{First: 30000, Last: 32767}}}

func noError(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// nftProgram is the name of some version of nft.
type nftProgram string

var (
	oldNft = nftProgram(tools.OldNFT.Program())
	newNft = nftProgram(tools.NewNFT.Program())
)

func nftPrograms() []nftProgram { return []nftProgram{oldNft, newNft} }

// run runs a script, as a person on the node could.
func (p nftProgram) run(t testing.TB, script string) string {
	t.Helper()
	command := exec.Command(string(p), "-f", "-")
	command.Stdin = strings.NewReader(script)
	output, err := command.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v: %s", p, err, output)
	}
	return string(output)
}

// runNft runs a script with the machine's own nft.
func runNft(t testing.TB, script string) string {
	t.Helper()
	return nftProgram("nft").run(t, script)
}

// openRules returns a handle on a kernel that has no table before and after the test.
func openRules(t testing.TB) *nft.Linux {
	rules, err := nft.Open(time.Minute)
	noError(t, err)
	noError(t, rules.Delete())
	t.Cleanup(func() {
		defer rules.Close()
		noError(t, rules.Delete())
	})
	return rules
}

func listsExactly(t testing.TB, rules *nft.Linux, want []nft.Element) {
	t.Helper()
	got, err := rules.List()
	noError(t, err)
	wanted := map[nft.Element]bool{}
	for _, e := range want {
		wanted[e] = true
	}
	unwanted := slices.IndexFunc(got, func(e nft.Element) bool { return !wanted[e] })
	if unwanted >= 0 {
		t.Fatalf("the table has %v", got[unwanted])
	}
	if len(got) != len(wanted) {
		t.Fatalf("the table has %d elements, want %d", len(got), len(wanted))
	}
}

func TestModeOfAReleasedTable(t *testing.T) {
	rules := openRules(t)
	released := func(name string) string {
		return "add table inet fairlead; delete table inet fairlead\n" + releasedScript(t, name)
	}
	for _, step := range []struct {
		name, script string
		want         nft.Mode
	}{
		{"staging", released("staging"), nft.Staging},
		{"no pod settings", released("no-pods"), nft.Active},
		{"pod settings", released("cidr-and-link"), nft.Active},
		{"one chain flushed", "flush chain inet fairlead input", nft.Absent},
		{"all flushed", "flush table inet fairlead", nft.Absent},
		{"deleted", "delete table inet fairlead", nft.Absent},
	} {
		runNft(t, step.script)
		if got, err := rules.Mode(); err != nil || got != step.want {
			t.Errorf("%s: the mode is %s, %v; want %s", step.name, got, err, step.want)
		}
	}
}

const foreignElements = `
add element inet fairlead hairpins4 { 10.244.0.1 . 10.244.0.2 }
add element inet fairlead refused4 { 192.0.2.1 . gre . 80, 192.0.2.1 . tcp . 0 }
add element inet fairlead health-ports4 { 192.0.2.1 . udp . 80 }
add element inet fairlead vips6 { * }
add element inet fairlead admitted4 { 192.0.2.1 . tcp . 80-90 . 10.0.0.0/8, 192.0.2.1 . tcp . 91 . 10.0.0.1-10.0.0.2 }
add element inet fairlead admitted4 { * }
add element inet fairlead admitted4 { 192.0.2.1 . tcp . 92 . 10.0.0.1 }
`

func TestForeignElementsAreNotListedAndReplaceRemovesThem(t *testing.T) {
	// The last of them is one that Fairlead could have written.
	plausible := nft.Element{
		Set:   nft.Admitted,
		Key:   frontendAt(model.TCP, "192.0.2.1:92"),
		Range: netip.MustParsePrefix("10.0.0.1/32"),
	}
	wanted := sourceRanges(200, 0)
	for name, before := range map[string][]nft.Element{"edited": wanted, "rebuilt": sourceRanges(200, 100)} {
		t.Run(name, func(t *testing.T) {
			rules := openRules(t)
			noError(t, rules.Replace(t.Context(), ruleSettings, before))
			runNft(t, foreignElements)
			listsExactly(t, rules, append(slices.Clone(before), plausible))

			handle := tableHeading(t)
			noError(t, rules.Replace(t.Context(), ruleSettings, wanted))
			listsExactly(t, rules, wanted)
			table := runNft(t, "list table inet fairlead")
			for _, trace := range []string{"192.0.2.1", "10.244.0.1", "*"} {
				if strings.Contains(table, trace) {
					t.Errorf("an element with %s is left", trace)
				}
			}
			if tableHeading(t) != handle {
				t.Error("Replace fell back on deleting the table")
			}
		})
	}
}

// tableHeading returns the line that has the table's handle.
func tableHeading(t *testing.T) string {
	output, err := exec.Command("nft", "--handle", "--terse", "list", "table", "inet", "fairlead").Output()
	noError(t, err)
	heading, _, _ := strings.Cut(string(output), "\n")
	return heading
}

func TestReplaceMendsASetOfAnotherShape(t *testing.T) {
	rules := openRules(t)
	runNft(t, "add table inet fairlead; add set inet fairlead admitted4 { type ipv4_addr; elements = { 10.0.0.1 }; }")
	listsExactly(t, rules, nil)
	wanted := sourceRanges(20, 0)
	noError(t, rules.Replace(t.Context(), ruleSettings, wanted))
	listsExactly(t, rules, wanted)
}
