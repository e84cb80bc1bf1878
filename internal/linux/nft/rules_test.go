package nft

import (
	"flag"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/fairlead-lb/fairlead/internal/model"
)

func TestSourcePortsAreTheWiderSideOfTheNodePorts(t *testing.T) {
	for _, c := range []struct {
		first, last uint16
		want        string
	}{
		{30000, 32767, "32768-65535"},
		{30000, 40000, "1024-29999"},
		{2048, 65535, "1024-2047"},
		{1, 64511, "64512-65535"},
		{80, 443, "1024-65535"}, // never a privileged port
	} {
		var settings Settings
		settings.NodePorts = model.PortRange{First: c.first, Last: c.last}
		if got := settings.sourcePorts().String(); got != c.want {
			t.Errorf("beside %s: got %s, want %s", settings.NodePorts, got, c.want)
		}
	}
}

// kindsOfSettings are named after their files in testdata.
func kindsOfSettings() map[string]Settings {
	ipv4 := model.Prefixes{cidr("10.1.0.0/16")}
	dualStack := model.Prefixes{cidr("10.1.0.0/16"), cidr("fd00::/48")}
	with := func(rules model.RuleSettings) Settings {
		rules.NodePorts = model.PortRange{First: 30000, Last: 32767}
		return Settings{RuleSettings: rules}
	}
	staging := with(model.RuleSettings{PodCIDRs: dualStack})
	staging.Staging = true
	floating := with(model.RuleSettings{PodCIDRs: dualStack})
	floating.IPv6Source = model.FixedSource{Addr: netip.MustParseAddr("2001:db8::11"), ExceptLinks: []int{1, 7}}
	return map[string]Settings{
		"floating-vip":     floating,
		"hand-back":        with(model.RuleSettings{PodCIDRs: dualStack, HandBack: true}),
		"no-pods":          with(model.RuleSettings{}),
		"ipv4-cidrs":       with(model.RuleSettings{PodCIDRs: append(ipv4, cidr("10.3.0.0/16"))}),
		"ipv6-cidr":        with(model.RuleSettings{PodCIDRs: model.Prefixes{cidr("fd00::/48")}}),
		"dual-stack-cidrs": with(model.RuleSettings{PodCIDRs: dualStack}),
		"bridge":           with(model.RuleSettings{PodLink: "cni0"}),
		"link-prefix":      with(model.RuleSettings{PodLink: "cali*"}),
		"cidr-and-link":    with(model.RuleSettings{PodCIDRs: ipv4, PodLink: "cni0"}),
		"masquerade-all":   with(model.RuleSettings{PodCIDRs: ipv4, MasqueradeAll: true}),
		"high-node-ports":  {RuleSettings: model.RuleSettings{NodePorts: model.PortRange{First: 30000, Last: 40000}}},
		"staging":          staging,
	}
}

var rewrite = flag.Bool("update", false, "rewrite the rules in testdata")

// The files in testdata show a change to the rules as nft would read it.
func TestRulesAreAsDocumented(t *testing.T) {
	for name, settings := range kindsOfSettings() {
		t.Run(name, func(t *testing.T) {
			got, err := Script(settings, nil)
			if err != nil {
				t.Fatal(err)
			}
			path := filepath.Join("testdata", name+".nft")
			if *rewrite {
				if err := os.WriteFile(path, []byte(got), 0o644); err != nil {
					t.Fatal(err)
				}
			}
			want, err := os.ReadFile(path)
			if err != nil {
				t.Fatal(err)
			}
			if diff := cmp.Diff(string(want), got); diff != "" {
				t.Errorf("(-documented +now); -update rewrites the file:\n%s", diff)
			}
		})
	}
}

// Mode relies on this.
func TestAllSettingsFillTheSameChains(t *testing.T) {
	filled := func(settings Settings) (names []chainName) {
		for _, c := range settings.chains() {
			if len(c.rules) == 0 {
				t.Errorf("with %+v the chain %s is empty", settings, c.name)
			}
			names = append(names, c.name)
		}
		return names
	}
	for name, settings := range kindsOfSettings() {
		plain := Settings{RuleSettings: model.RuleSettings{HandBack: settings.HandBack}}
		if diff := cmp.Diff(filled(plain), filled(settings)); diff != "" {
			t.Errorf("%s (-default +got):\n%s", name, diff)
		}
	}
}

func TestEveryLookupHasTheTypesOfItsSet(t *testing.T) {
	check := func(key tuple, set familySet) {
		fits := slices.EqualFunc(key, set.layout().key, func(s selector, f field) bool {
			return s.dataType() == f.dataType(set.family)
		})
		if !fits {
			t.Errorf("%s does not fit the set %s", key.text(), set.name())
		}
	}
	for _, c := range kindsOfSettings()["dual-stack-cidrs"].chains() {
		for _, p := range slices.Concat(c.rules...) {
			switch p := p.(type) {
			case lookup:
				check(p.key, p.set)
			case dnatByMap:
				check(p.key, p.targets)
			case setDestAddr:
				if via, isMapped := p.to.(mapped); isMapped {
					check(via.key, via.targets)
				}
			}
		}
	}
}
