package nft

import (
	"fmt"

	"github.com/mdlayher/netlink"
	"golang.org/x/sys/unix"
)

// compiledRule is a rule of our table as the kernel has it.
type compiledRule struct {
	chain       string
	handle      []byte
	expressions attributes
}

func (s *socket) listRules() ([]compiledRule, error) {
	found, err := readStable(s, func() ([]attributes, error) {
		return s.query(tableRequest(unix.NFT_MSG_GETRULE, netlink.Dump, nil))
	})
	if err != nil {
		return nil, fmt.Errorf("list the nftables rules: %w", err)
	}
	var rules []compiledRule
	for _, rule := range found {
		rules = append(rules, compiledRule{
			chain:       rule.GetString(unix.NFTA_RULE_CHAIN),
			handle:      rule.Get(unix.NFTA_RULE_HANDLE),
			expressions: rule.Get(unix.NFTA_RULE_EXPRESSIONS),
		})
	}
	return rules, nil
}

// leadsTo reports whether the rule jumps or goes to the chain.
func (r compiledRule) leadsTo(chain chainName) bool {
	for _, expression := range r.expressions.All() {
		if expression.GetString(unix.NFTA_EXPR_NAME) != "immediate" {
			continue
		}
		verdict := expression.Get(unix.NFTA_EXPR_DATA).Get(unix.NFTA_IMMEDIATE_DATA).Get(unix.NFTA_DATA_VERDICT)
		if verdict.GetString(unix.NFTA_VERDICT_CHAIN) == string(chain) {
			return true
		}
	}
	return false
}

func (r compiledRule) looksUp(set string) bool {
	for _, expression := range r.expressions.All() {
		if isLookup(expression, set) {
			return true
		}
	}
	return false
}

func isLookup(expression attributes, set string) bool {
	return expression.GetString(unix.NFTA_EXPR_NAME) == "lookup" &&
		expression.Get(unix.NFTA_EXPR_DATA).GetString(unix.NFTA_LOOKUP_SET) == set
}

// replaceLookups returns the request that writes the rule again in its place, with one set for another.
func (r compiledRule) replaceLookups(from, to string) netlink.Message {
	var expressions attributes
	for _, expression := range r.expressions.All() {
		if isLookup(expression, from) {
			expression = lookupIn(to, expression)
		}
		expressions = expressions.WithNested(unix.NFTA_LIST_ELEM, expression)
	}
	body := attributes{}.
		WithString(unix.NFTA_RULE_CHAIN, r.chain).
		With(unix.NFTA_RULE_HANDLE, r.handle).
		WithNested(unix.NFTA_RULE_EXPRESSIONS, expressions)
	return tableRequest(unix.NFT_MSG_NEWRULE, netlink.Replace, body)
}

func lookupIn(set string, lookup attributes) attributes {
	data := attributes{}.WithString(unix.NFTA_LOOKUP_SET, set)
	for kind, value := range lookup.Get(unix.NFTA_EXPR_DATA).All() {
		if kind != unix.NFTA_LOOKUP_SET {
			data = data.With(kind, value)
		}
	}
	return attributes{}.WithString(unix.NFTA_EXPR_NAME, "lookup").WithNested(unix.NFTA_EXPR_DATA, data)
}
