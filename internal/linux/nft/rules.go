package nft

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"sigs.k8s.io/knftables"

	"github.com/fairlead-lb/fairlead/internal/model"
)

// Settings are all that the rules depend on.
type Settings struct {
	model.RuleSettings
	// Staging leaves new connections to a previous proxy's DNAT rules.
	Staging bool
}

// Equal reports whether both give the same rules.
func (s Settings) Equal(other Settings) bool {
	return slices.Equal(s.PodCIDRs, other.PodCIDRs) && s.PodLink == other.PodLink &&
		s.MasqueradeAll == other.MasqueradeAll && s.NodePorts == other.NodePorts && s.Staging == other.Staging
}

type chain struct {
	knftables.Chain
	rules []string
}

const (
	transports = "meta l4proto { tcp, udp, sctp }"
	strayReset = "ct state invalid tcp flags & rst == rst <frontend> @internal<v> drop"
)

// chains returns the whole ruleset. docs/packet-path.md walks through it.
func (s Settings) chains() []chain {
	const nat, filter = knftables.NATType, knftables.FilterType
	return []chain{
		// Ahead of other NAT, so that neither a hostPort nor a proxy's leftovers can take a frontend.
		s.base("prerouting", nat, knftables.PreroutingHook, "-110", s.entry("<from pod> <detour>")...),
		s.base("output", nat, knftables.OutputHook, "-110", s.entry("<detour>")...),
		s.regular("arrive",
			"<frontend> @refused<v> goto refuse",
			"<frontend> @dropped<v> drop",
			// A DNAT to the same address changes nothing, but ends NAT for the connection.
			"<ip> daddr @vips<v> dnat <ip> to <ip> daddr",
			"<frontend> @cluster<v> dnat <ip> to <ip> daddr",
			"<frontend> @local<v> dnat <ip> to <ip> daddr"),

		// A reply that conntrack calls invalid reaches a detoured client from the
		// ClusterIP, and IPVS would pass the client's reset on to the backend.
		s.base("stray-input", filter, knftables.InputHook, "90", strayReset),
		s.base("stray-output", filter, knftables.OutputHook, "-105", strayReset),

		// After IPVS: whatever it left is on its way to the host's own sockets.
		s.base("input", filter, knftables.InputHook, "110",
			"<ip> daddr @vips<v> goto guard"),
		s.regular("guard",
			"ct direction reply accept",
			"icmp type { destination-unreachable, time-exceeded, parameter-problem, echo-request } accept",
			"icmpv6 type { destination-unreachable, packet-too-big, time-exceeded, parameter-problem, echo-request } accept",
			"<frontend> @health-ports<v> accept",
			"goto refuse"),
		s.regular("refuse",
			"meta l4proto tcp reject with tcp reset", // unlike ICMP, never rate limited
			"reject"),

		s.base("postrouting", nat, knftables.PostroutingHook, "90",
			`oif "lo" accept`,
			"<original> @cluster<v> goto masq",
			"<original> @internal<v> goto to-internal",
			"<original> @local<v> goto to-local"),
		s.regular("to-internal", s.toInternal()...),
		s.regular("to-local",
			"<hairpin> goto masq",
			"fib saddr type local goto masq",
			// A pod that came by a node's address may be on another node, and a
			// backend elsewhere would then answer it directly.
			"<from pod> ct original <ip> daddr != @vips<v> <ip> daddr . <ip> daddr != @hairpins<v> goto masq"),
		s.regular("masq",
			fmt.Sprintf("%s masquerade to :%s fully-random", transports, s.sourcePorts())),
	}
}

func (s Settings) entry(detour string) []string {
	if s.Staging {
		return []string{"<outsider> drop"}
	}
	return []string{"<outsider> drop", detour, "jump arrive"}
}

func (s Settings) toInternal() []string {
	if s.MasqueradeAll {
		return []string{"goto masq"}
	}
	return []string{"<hairpin> goto masq", "<not from pod> goto masq"}
}

// sourcePorts is the wider stretch of unprivileged ports beside the NodePorts.
// A reply to a source port among those would be taken for a new client.
func (s Settings) sourcePorts() model.PortRange {
	const lowest = 1024
	below, above := int(s.NodePorts.First)-lowest, math.MaxUint16-int(s.NodePorts.Last)
	if above >= below {
		return model.PortRange{First: max(s.NodePorts.Last+1, lowest), Last: math.MaxUint16}
	}
	return model.PortRange{First: lowest, Last: s.NodePorts.First - 1}
}

func (s Settings) base(name string, kind knftables.BaseChainType, hook knftables.BaseChainHook,
	priority knftables.BaseChainPriority, templates ...string,
) chain {
	c := s.regular(name, templates...)
	c.Type, c.Hook, c.Priority = &kind, &hook, &priority
	return c
}

// regular makes a chain. A rule with placeholders is written once for each
// family, unless it asks about pods and nothing tells them apart in that family.
func (s Settings) regular(name string, templates ...string) chain {
	c := chain{Chain: knftables.Chain{Name: name}}
	for _, template := range templates {
		var rules []string
		for _, family := range model.Families {
			if rule := s.expand(template, family); !strings.Contains(rule, "pod>") {
				rules = append(rules, rule)
			}
		}
		c.rules = append(c.rules, slices.Compact(rules)...)
	}
	return c
}

func (s Settings) expand(rule string, family model.Family) string {
	for _, words := range s.placeholders(family) {
		rule = strings.ReplaceAll(rule, words[0], words[1])
	}
	return rule
}

// placeholders lists each placeholder before those that it uses.
func (s Settings) placeholders(family model.Family) [][2]string {
	var pods [][2]string
	if cidrs := s.PodCIDRs.Of(family); len(cidrs) > 0 {
		list := "{ " + strings.ReplaceAll(strings.Trim(fmt.Sprint(cidrs), "[]"), " ", ", ") + " }"
		pods = [][2]string{{"<from pod>", "<ip> saddr " + list}, {"<not from pod>", "<ip> saddr != " + list}}
	} else if s.PodLink != "" {
		link := `"` + s.PodLink + `"`
		pods = [][2]string{{"<from pod>", "iifname " + link}, {"<not from pod>", "iifname != " + link}}
	}
	return append(pods, [][2]string{
		// nft 1.0.6 cannot put meta l4proto into a concatenation of ranges.
		{"<outsider>", "<frontend> @restricted<v> <ip> daddr . <protocol> . th dport . <ip> saddr != @admitted<v>"},
		{"<detour>", transports + " dnat <ip> to <frontend> map @detours<v>"},
		{"<hairpin>", "<ip> saddr . <ip> daddr @hairpins<v>"},
		{"<frontend>", "<ip> daddr . meta l4proto . th dport"},
		{"<original>", transports + " ct original <ip> daddr . meta l4proto . ct original proto-dst"},
		{"<protocol>", model.PerFamily[string]{"ip protocol", "ip6 nexthdr"}[family]},
		{"<ip>", model.PerFamily[string]{"ip", "ip6"}[family]},
		{"<v>", model.PerFamily[string]{"4", "6"}[family]},
	}...)
}

// declaration returns the object that declares a set.
func (s Set) declaration(family model.Family) knftables.Object {
	addr := model.PerFamily[string]{"ipv4_addr", "ipv6_addr"}[family]
	frontend := addr + " . inet_proto . inet_service"
	set := &knftables.Set{Name: s.name(family), Type: frontend}
	switch s {
	case VIPs:
		set.Type = addr
	case Hairpins:
		set.Type = addr + " . " + addr
	case Admitted:
		set.Type, set.Flags = frontend+" . "+addr, []knftables.SetFlag{knftables.IntervalFlag}
	case Detours:
		return &knftables.Map{Name: set.Name, Type: frontend + " : " + addr + " . inet_service"}
	default:
	}
	return set
}
