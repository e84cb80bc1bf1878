package takeover

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

var (
	// ownChain matches the chains that only a service proxy makes or uses.
	ownChain = regexp.MustCompile(`^KUBE-((SVC|SEP|EXT|SVL|FW|XLB)-[A-Z0-9]{16}|SERVICES|EXTERNAL-SERVICES|NODEPORTS|NODE-PORT|LOAD-BALANCER|` +
		`PROXY-CANARY|PROXY-FIREWALL|SOURCE-RANGES-FIREWALL|IPVS-FILTER|IPVS-OUT-FILTER|ROUTER-SERVICES|ROUTER-HAIRPIN)$`)
	quoted = regexp.MustCompile(`"(\\.|[^"\\])*"`)
)

func proxyChain(table, name string) bool {
	// The chain of this name in the table filter is the kubelet's.
	return ownChain.MatchString(name) && slices.Contains([]string{"nat", "filter", "mangle"}, table) || table == "nat" && name == "KUBE-FIREWALL"
}

// table is one table of the output of iptables-save.
type table struct {
	name     string
	chains   []string
	policies map[string]string
	rules    []rule
}

type rule struct {
	chain, spec string
	words       []string // without what is in quotes
}

// has reports whether the rule has the option, with a value that match accepts.
func (r rule) has(option string, match func(string) bool) bool {
	for i, word := range r.words[:max(0, len(r.words)-1)] {
		if word == option && match(r.words[i+1]) {
			return true
		}
	}
	return false
}

func (r rule) goesTo(chain func(string) bool) bool { return r.has("-j", chain) || r.has("-g", chain) }

func is(want string) func(string) bool { return func(word string) bool { return word == want } }

func parseTables(saved string) []*table {
	var tables []*table
	t := &table{policies: map[string]string{}} // takes what comes before the first
	for line := range strings.Lines(saved) {
		line = strings.TrimSpace(line)
		switch words := strings.Fields(quoted.ReplaceAllString(line, `""`)); {
		case strings.HasPrefix(line, "*"):
			t = &table{name: line[1:], policies: map[string]string{}}
			tables = append(tables, t)
		case strings.HasPrefix(line, ":") && len(words) > 1:
			t.chains, t.policies[words[0][1:]] = append(t.chains, words[0][1:]), words[1]
		case strings.HasPrefix(line, "-A ") && len(words) > 1:
			t.rules = append(t.rules, rule{words[1], line[len("-A "):], words[2:]})
		}
	}
	return tables
}

// chainsToDelete returns the proxy's chains, less those that others have come to rely on.
func (t *table) chainsToDelete() map[string]bool {
	doomed := map[string]bool{}
	for _, chain := range t.chains {
		if proxyChain(t.name, chain) {
			doomed[chain] = true
		}
	}
	if len(doomed) == 0 {
		return doomed // an old kubelet makes some of those below
	}
	// A CNI's hostPort plugin may be told to masquerade through these two.
	borrowed := slices.ContainsFunc(t.rules, func(r rule) bool { return !doomed[r.chain] && r.goesTo(is("KUBE-MARK-MASQ")) })
	// Where a firewall ends by refusing, this one is what lets backends' replies through.
	needed := t.policies["FORWARD"] == "DROP" ||
		slices.ContainsFunc(t.rules, func(r rule) bool { return r.chain == "FORWARD" && (r.goesTo(is("DROP")) || r.goesTo(is("REJECT"))) })
	for chain, keep := range map[string]bool{"KUBE-MARK-MASQ": borrowed, "KUBE-POSTROUTING": borrowed, "KUBE-FORWARD": needed} {
		if t.policies[chain] != "" && !keep {
			doomed[chain] = true
		}
	}
	return doomed
}

// removalScript returns the input for iptables-restore --noflush that removes
// a proxy's rules from those saved, and nobody else's. It is empty if there are none.
func removalScript(saved string) string {
	tables := parseTables(saved)
	kubeRouter := slices.ContainsFunc(tables, func(t *table) bool { return t.policies["KUBE-ROUTER-SERVICES"] != "" })
	var script strings.Builder
	// Each table is a commit of its own. filter has the chain that shows kube-router, so it goes last.
	slices.SortStableFunc(tables, func(a, b *table) int { return strings.Compare(b.name, a.name) })
	for _, t := range tables {
		doomed := t.chainsToDelete()
		var flushes, deletions, removals strings.Builder
		for _, chain := range t.chains {
			if doomed[chain] {
				fmt.Fprintf(&flushes, ":%s - [0:0]\n", chain)
				fmt.Fprintf(&removals, "-X %s\n", chain)
			}
		}
		for _, r := range t.rules {
			routerSNAT := kubeRouter && r.chain == "POSTROUTING" && r.has("--vdir", is("ORIGINAL")) && r.has("--vmethod", is("MASQ"))
			hairpin := r.chain == "KUBE-POSTROUTING" && r.has("--match-set", proxySet.MatchString)
			if !doomed[r.chain] && (routerSNAT || hairpin || r.goesTo(func(chain string) bool { return doomed[chain] })) {
				fmt.Fprintf(&deletions, "-D %s\n", r.spec)
			}
		}
		if flushes.Len()+deletions.Len() > 0 {
			fmt.Fprintf(&script, "*%s\n%s%s%sCOMMIT\n", t.name, &flushes, &deletions, &removals)
		}
	}
	return script.String()
}
