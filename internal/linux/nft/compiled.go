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
			chain:       rule.getString(unix.NFTA_RULE_CHAIN),
			handle:      rule.get(unix.NFTA_RULE_HANDLE),
			expressions: rule.get(unix.NFTA_RULE_EXPRESSIONS),
		})
	}
	return rules, nil
}

// leadsTo reports whether the rule jumps or goes to the chain.
func (r compiledRule) leadsTo(chain chainName) bool {
	for _, expression := range r.expressions.all() {
		if expression.getString(unix.NFTA_EXPR_NAME) != "immediate" {
			continue
		}
		verdict := expression.get(unix.NFTA_EXPR_DATA).get(unix.NFTA_IMMEDIATE_DATA).get(unix.NFTA_DATA_VERDICT)
		if verdict.getString(unix.NFTA_VERDICT_CHAIN) == string(chain) {
			return true
		}
	}
	return false
}

func (r compiledRule) looksUp(set string) bool {
	for _, expression := range r.expressions.all() {
		if isLookup(expression, set) {
			return true
		}
	}
	return false
}

func isLookup(expression attributes, set string) bool {
	return expression.getString(unix.NFTA_EXPR_NAME) == "lookup" &&
		expression.get(unix.NFTA_EXPR_DATA).getString(unix.NFTA_LOOKUP_SET) == set
}

// replaceLookups returns the request that writes the rule again in its place, with one set for another.
func (r compiledRule) replaceLookups(from, to string) netlink.Message {
	var expressions attributes
	for _, expression := range r.expressions.all() {
		if isLookup(expression, from) {
			expression = lookupIn(to, expression)
		}
		expressions = expressions.withNested(unix.NFTA_LIST_ELEM, expression)
	}
	body := attributes{}.
		withString(unix.NFTA_RULE_CHAIN, r.chain).
		with(unix.NFTA_RULE_HANDLE, r.handle).
		withNested(unix.NFTA_RULE_EXPRESSIONS, expressions)
	return tableRequest(unix.NFT_MSG_NEWRULE, netlink.Replace, body)
}

func lookupIn(set string, lookup attributes) attributes {
	data := attributes{}.withString(unix.NFTA_LOOKUP_SET, set)
	for kind, value := range lookup.get(unix.NFTA_EXPR_DATA).all() {
		if kind != unix.NFTA_LOOKUP_SET {
			data = data.with(kind, value)
		}
	}
	return attributes{}.withString(unix.NFTA_EXPR_NAME, "lookup").withNested(unix.NFTA_EXPR_DATA, data)
}
