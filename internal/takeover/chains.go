package takeover

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

var (
	// proxyChainName matches the chains that only a service proxy makes or uses.
	proxyChainName = regexp.MustCompile(`^KUBE-((SVC|SEP|EXT|SVL|FW|XLB)-[A-Z0-9]{16}|` +
		`SERVICES|EXTERNAL-SERVICES|NODEPORTS|NODE-PORT|LOAD-BALANCER|` +
		`PROXY-CANARY|PROXY-FIREWALL|SOURCE-RANGES-FIREWALL|IPVS-FILTER|IPVS-OUT-FILTER|` +
		`ROUTER-SERVICES|ROUTER-HAIRPIN)$`)
	quotedText = regexp.MustCompile(`"(\\.|[^"\\])*"`)
)

func isProxyChain(table, name string) bool {
	if name == "KUBE-FIREWALL" {
		return table == "nat" // the one in the table filter is the kubelet's
	}
	return proxyChainName.MatchString(name) && slices.Contains([]string{"nat", "filter", "mangle"}, table)
}

// table is one table of the output of iptables-save.
type table struct {
	name     string
	chains   []string
	policies map[string]string
	rules    []rule
}

func (t *table) hasChain(name string) bool { return t.policies[name] != "" }

type rule struct {
	chain string
	spec  string
	words []string // without what is in quotes
}

// has reports whether the rule has the option, with a value that match accepts.
func (r rule) has(option string, match func(string) bool) bool {
	for i := 1; i < len(r.words); i++ {
		if r.words[i-1] == option && match(r.words[i]) {
			return true
		}
	}
	return false
}

func (r rule) goesTo(chain func(string) bool) bool { return r.has("-j", chain) || r.has("-g", chain) }

func is(want string) func(string) bool { return func(word string) bool { return word == want } }

func (r rule) isKubeRouterSNAT() bool {
	return r.chain == "POSTROUTING" && r.has("--vdir", is("ORIGINAL")) && r.has("--vmethod", is("MASQ"))
}

func (r rule) isHairpin() bool {
	return r.chain == "KUBE-POSTROUTING" && r.has("--match-set", proxySetName.MatchString)
}

func (r rule) refusesForwarded() bool {
	return r.chain == "FORWARD" && (r.goesTo(is("DROP")) || r.goesTo(is("REJECT")))
}

func parseTables(saved string) []*table {
	var tables []*table
	t := &table{policies: map[string]string{}} // takes what comes before the first
	for line := range strings.Lines(saved) {
		line = strings.TrimSpace(line)
		words := strings.Fields(quotedText.ReplaceAllString(line, `""`))
		switch {
		case strings.HasPrefix(line, "*"):
			t = &table{name: line[1:], policies: map[string]string{}}
			tables = append(tables, t)
		case strings.HasPrefix(line, ":") && len(words) > 1:
			chain := words[0][1:]
			t.chains = append(t.chains, chain)
			t.policies[chain] = words[1]
		case strings.HasPrefix(line, "-A ") && len(words) > 1:
			t.rules = append(t.rules, rule{chain: words[1], spec: line[len("-A "):], words: words[2:]})
		}
	}
	return tables
}

// chainsToDelete returns the proxy's chains, less those that others have come to rely on.
func (t *table) chainsToDelete() map[string]bool {
	toDelete := map[string]bool{}
	for _, chain := range t.chains {
		if isProxyChain(t.name, chain) {
			toDelete[chain] = true
		}
	}
	if len(toDelete) == 0 {
		return toDelete // an old kubelet makes some of those below
	}

	var unused []string
	// A CNI's hostPort plugin may be told to masquerade through these two.
	othersMasquerade := slices.ContainsFunc(t.rules, func(r rule) bool {
		return !toDelete[r.chain] && r.goesTo(is("KUBE-MARK-MASQ"))
	})
	if !othersMasquerade {
		unused = append(unused, "KUBE-MARK-MASQ", "KUBE-POSTROUTING")
	}
	// Where a firewall ends by refusing, this one is what lets backends' replies through.
	firewallRefuses := t.policies["FORWARD"] == "DROP" || slices.ContainsFunc(t.rules, rule.refusesForwarded)
	if !firewallRefuses {
		unused = append(unused, "KUBE-FORWARD")
	}
	for _, chain := range unused {
		if t.hasChain(chain) {
			toDelete[chain] = true
		}
	}
	return toDelete
}

// removalScript returns the input for iptables-restore --noflush that removes
// a proxy's rules from those saved, and nobody else's. It is empty if there are none.
func removalScript(saved string) string {
	tables := parseTables(saved)
	kubeRouter := slices.ContainsFunc(tables, func(t *table) bool { return t.hasChain("KUBE-ROUTER-SERVICES") })
	// Each table is a commit of its own. filter has the chain that shows kube-router, so it goes last.
	slices.SortStableFunc(tables, func(a, b *table) int { return strings.Compare(b.name, a.name) })
	var script strings.Builder
	for _, t := range tables {
		script.WriteString(t.removalCommit(kubeRouter))
	}
	return script.String()
}

func (t *table) removalCommit(kubeRouter bool) string {
	toDelete := t.chainsToDelete()
	var chainFlushes, ruleDeletions, chainDeletions strings.Builder
	for _, chain := range t.chains {
		if toDelete[chain] {
			fmt.Fprintf(&chainFlushes, ":%s - [0:0]\n", chain)
			fmt.Fprintf(&chainDeletions, "-X %s\n", chain)
		}
	}
	for _, r := range t.rules {
		if toDelete[r.chain] {
			continue
		}
		goesToDeleted := r.goesTo(func(chain string) bool { return toDelete[chain] })
		if goesToDeleted || r.isHairpin() || (kubeRouter && r.isKubeRouterSNAT()) {
			fmt.Fprintf(&ruleDeletions, "-D %s\n", r.spec)
		}
	}
	if chainFlushes.Len()+ruleDeletions.Len() == 0 {
		return ""
	}
	return fmt.Sprintf("*%s\n%s%s%sCOMMIT\n", t.name, &chainFlushes, &ruleDeletions, &chainDeletions)
}
