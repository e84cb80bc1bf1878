package nft

import (
	"regexp"
	"slices"
	"strings"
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
		settings := Settings{RuleSettings: model.RuleSettings{NodePorts: model.PortRange{First: c.first, Last: c.last}}}
		if got := settings.sourcePorts().String(); got != c.want {
			t.Errorf("beside %s: got %s, want %s", settings.NodePorts, got, c.want)
		}
	}
}

// modes are the ways to tell pods apart. Each lists the matches that the rules
// should use for a pod, and the rules that masquerade others on their way to a ClusterIP.
var modes = map[string]struct {
	settings        Settings
	fromPod, others []string
}{
	"none": {},
	"IPv4 CIDRs": {
		Settings{RuleSettings: model.RuleSettings{PodCIDRs: model.Prefixes{cidr("10.1.0.0/16"), cidr("10.3.0.0/16")}}},
		[]string{"ip saddr { 10.1.0.0/16, 10.3.0.0/16 }"},
		[]string{"ip saddr != { 10.1.0.0/16, 10.3.0.0/16 } goto masq"},
	},
	"dual-stack CIDRs": {
		Settings{RuleSettings: model.RuleSettings{PodCIDRs: model.Prefixes{cidr("10.1.0.0/16"), cidr("fd00::/48")}}},
		[]string{"ip saddr { 10.1.0.0/16 }", "ip6 saddr { fd00::/48 }"},
		[]string{"ip saddr != { 10.1.0.0/16 } goto masq", "ip6 saddr != { fd00::/48 } goto masq"},
	},
	"bridge":         {Settings{RuleSettings: model.RuleSettings{PodLink: "cni0"}}, []string{`iifname "cni0"`, `iifname "cni0"`}, []string{`iifname != "cni0" goto masq`}},
	"link prefix":    {Settings{RuleSettings: model.RuleSettings{PodLink: "cali*"}}, []string{`iifname "cali*"`, `iifname "cali*"`}, []string{`iifname != "cali*" goto masq`}},
	"masquerade all": {Settings{RuleSettings: model.RuleSettings{MasqueradeAll: true}}, nil, []string{"goto masq"}},
}

// A rule with a misspelt placeholder is left out in silence, and its set then goes unused.
func TestRulesAreCompleteInEveryMode(t *testing.T) {
	var declared []string
	for set := range setCount {
		declared = append(declared, "@"+set.name(model.IPv4), "@"+set.name(model.IPv6))
	}
	slices.Sort(declared)
	for name, mode := range modes {
		t.Run(name, func(t *testing.T) {
			var names, rules []string
			for _, c := range mode.settings.chains() {
				names, rules = append(names, c.Name), append(rules, c.rules...)
			}
			text := strings.Join(rules, "\n")
			if strings.ContainsAny(text, "<>") {
				t.Errorf("a placeholder is left in:\n%s", text)
			}
			used := regexp.MustCompile(`@\S+`).FindAllString(text, -1)
			slices.Sort(used)
			if diff := cmp.Diff(declared, slices.Compact(used)); diff != "" {
				t.Errorf("sets (-declared +used):\n%s", diff)
			}
			for _, target := range regexp.MustCompile(`(?:goto|jump) (\S+)`).FindAllStringSubmatch(text, -1) {
				if !slices.Contains(names, target[1]) {
					t.Errorf("%q leads to no chain", target[0])
				}
			}
		})
	}
}

func TestPodsAreToldApartOnlyWhereTheModeCan(t *testing.T) {
	for name, mode := range modes {
		t.Run(name, func(t *testing.T) {
			var fromPod, others []string
			for _, c := range mode.settings.chains() {
				for _, rule := range c.rules {
					switch {
					case c.Name == "prerouting" && strings.Contains(rule, "@detours"):
						match, _, _ := strings.Cut(rule, " meta l4proto")
						fromPod = append(fromPod, match)
					case c.Name == "to-internal" && !strings.Contains(rule, "@hairpins"):
						others = append(others, rule)
					}
				}
			}
			if diff := cmp.Diff(mode.fromPod, fromPod); diff != "" {
				t.Errorf("who takes a detour (-want +got):\n%s", diff)
			}
			if diff := cmp.Diff(mode.others, others); diff != "" {
				t.Errorf("who is masqueraded (-want +got):\n%s", diff)
			}
		})
	}
}
