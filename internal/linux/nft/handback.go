package nft

import (
	"slices"

	"github.com/fairlead-lb/fairlead/internal/model"
)

// The rules that give strays to the agent, and that follow its pins.
// docs/development/design-notes.md walks through them.

const (
	chainPinned       chainName = "pinned"
	chainUnpin        chainName = "unpin"
	chainPassedTooBig chainName = "passed-too-big"
	chainUnknown      chainName = "unknown"
	chainStraySegment chainName = "stray-segment"
)

var (
	// nodeHasPins spares the packets of a node that has none all further lookups.
	nodeHasPins = protocolInSet{pinningSet}
	// agentReadsQueues holds for as long as an agent keeps saying so. See [Pins.KeepQueueing].
	agentReadsQueues = protocolInSet{queuedSet}
)

func handBackChains() []chain {
	return []chain{
		// Ahead of conntrack, which sees a handed-back segment only on its owner, and there with the VIP.
		{"pins", &baseChain{filterChain, hookPrerouting, -310}, []rule{{nodeHasPins, goTo{chainPinned}}}},
		{chainPinned, nil, pinRules()},
		{chainUnpin, nil, unpinRules()},
		{chainPassedTooBig, nil, perFamily(queuePassedTooBig)},

		// Just after it. The segments of a known connection leave at the first match.
		{"notice-strays", &baseChain{filterChain, hookPrerouting, -190}, noticeRules()},
		{chainUnknown, nil, unknownRules()},
		{chainStraySegment, nil, straySegmentRules()},

		// Past rp_filter and the firewalls, and just ahead of IPVS.
		{"count-delivered", &baseChain{filterChain, hookInput, 95}, perFamily(countDelivered)},
	}
}

func pinRules() []rule {
	follow := func(direction model.PinDirection, then ...part) []rule {
		return perFamily(func(f model.Family) rule {
			readdress := setDestAddr{f, pinnedAddr{pinMap{direction, f}}}
			return append(rule{protocolIs{model.TCP}, readdress}, then...)
		})
	}
	return slices.Concat(
		[]rule{{tcpFlagsAre{of: flagSYN, set: flagSYN}, goTo{chainUnpin}}},
		// Home first, so that a segment sent here by a pin that is out of date can still find the owner.
		follow(model.Home),
		follow(model.Away, notrack{}, accept{}),
		when(isTooBigIn, goTo{chainPassedTooBig}),
	)
}

// toRoutingQueue is for packets that may be of no Service, and so must not depend on an agent.
var toRoutingQueue = queue{number: model.RoutingQueue, bypass: true}

// A SYN begins another connection between the same ports, so the agent deletes the pin before it lets the SYN pass.
// A rule could do that, but nft 1.0.6 would crash on it when it restores a saved ruleset.
func unpinRules() []rule {
	var rules []rule
	for _, direction := range model.PinDirections {
		rules = append(rules, perFamily(func(f model.Family) rule {
			return rule{endsIn{f, pinMap{direction, f}.name()}, agentReadsQueues, toRoutingQueue}
		})...)
	}
	return rules
}

// No rule can look up the connection that an ICMP error quotes, so the agent gives these their VIP back.
func queuePassedTooBig(f model.Family) rule {
	return rule{notIn(tuple{destAddr{f}}, VIPs, f), destIsLocal{}, agentReadsQueues, toRoutingQueue}
}

// The lookup alone does it: the element has the counter.
func countDelivered(f model.Family) rule {
	return rule{nodeHasPins, protocolIs{model.TCP}, endsIn{f, deliveredSet(f)}}
}

func noticeRules() []rule {
	return []rule{{stateIsInvalidOrNew{}, inputIsNotLoopback{}, agentReadsQueues, goTo{chainUnknown}}}
}

// toStrayQueue drops while no agent reads, so that a restart costs a stray a retransmission and not its life.
var toStrayQueue = queue{number: model.StrayQueue}

func unknownRules() []rule {
	return slices.Concat(
		// A reset is never sent again, so finding its owner would be of no use.
		[]rule{{tcpFlagsAre{of: flagSYN | flagRST}, goTo{chainStraySegment}}},
		perFamily(func(f model.Family) rule { return slices.Concat(isTooBigIn(f), toVIP(f), rule{toStrayQueue}) }),
	)
}

// No router moves a connection to a node's own address.
func straySegmentRules() []rule {
	toVIPIn := func(set Set) familyMatch {
		return func(f model.Family) rule { return slices.Concat(toVIP(f), toFrontendIn(set)(f)) }
	}
	return slices.Concat(
		when(toVIPIn(Cluster), toStrayQueue),
		when(toVIPIn(Local), toStrayQueue),
		when(toFrontendIn(Intercepted), toStrayQueue),
	)
}

func isTooBigIn(f model.Family) rule { return rule{isTooBig{f}} }
