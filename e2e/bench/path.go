package main

import (
	"github.com/fairlead-lb/fairlead/e2e/lab"
)

// pathSteps take the packet path apart, each on top of those before it.
var pathSteps = []struct{ title, script string }{
	{"All of Fairlead's rules", "true"},
	{"Without the DNAT to itself, and the refusals", "nft flush chain inet fairlead arrive"},
	{
		"And without the other lookups of a first packet",
		"for chain in prerouting output postrouting; do nft flush chain inet fairlead $chain; done",
	},
	{
		"And without the chains that every packet passes: IPVS and conntrack alone",
		// Without any NAT chain, a client's port that reaches one pod through two VIPs would collide.
		`nft 'flush ruleset; table ip bare { chain bare { type nat hook postrouting priority 90; ct state new; }; }'`,
	},
}

// timePath needs a node whose agent has been killed, or that would put the rules back.
func (b *bench) timePath(found *record) step {
	return func(*lab.Agent, results) error {
		progress("taking the packet path apart")
		for _, step := range pathSteps {
			if _, err := b.node.Run("sh", "-ec", step.script); err != nil {
				return err
			}
			measured := results{}
			if err := b.timePackets(nil, measured); err != nil {
				return err
			}
			found.add(step.title, measured)
		}
		return nil
	}
}
