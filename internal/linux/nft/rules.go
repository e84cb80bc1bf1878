package nft

import (
	"reflect"
	"slices"

	"github.com/fairlead-lb/fairlead/internal/model"
)

// The chains that rules lead to.
const (
	chainArrive     chainName = "arrive"
	chainGuard      chainName = "guard"
	chainRefuse     chainName = "refuse"
	chainToInternal chainName = "to-internal"
	chainToLocal    chainName = "to-local"
	chainMasq       chainName = "masq"

	chainIntercept      chainName = "intercept"
	chainLargeDatagram  chainName = "large-datagram"
	chainAllowFragments chainName = "allow-fragments"
)

// chains returns the whole ruleset. docs/reference/packet-path.md walks through it.
func (s Settings) chains() []chain {
	chains := slices.Concat(s.essentialChains(), furtherChains())
	if s.HandBack {
		chains = append(chains, handBackChains()...)
	}
	return chains
}

// essentialChains are in the table whichever release wrote it.
func (s Settings) essentialChains() []chain {
	return []chain{
		// Ahead of other NAT, so that neither a hostPort nor a proxy's leftovers can take a frontend.
		{"prerouting", &baseChain{natChain, hookPrerouting, -110}, s.entryRules(perFamily(s.detourPods))},
		{"output", &baseChain{natChain, hookOutput, -110}, s.entryRules(nodeDetourRules())},
		{chainArrive, nil, arriveRules()},

		{"stray-input", &baseChain{filterChain, hookInput, 90}, perFamily(dropStrayReset)},
		{"stray-output", &baseChain{filterChain, hookOutput, -105}, outputFilterRules()},

		// After IPVS: whatever it left is on its way to the host's own sockets.
		{"input", &baseChain{filterChain, hookInput, 110}, inputRules()},
		{chainGuard, nil, guardRules()},
		{chainRefuse, nil, refuseRules()},

		{"postrouting", &baseChain{natChain, hookPostrouting, 90}, postroutingRules()},
		{chainToInternal, nil, s.toInternalRules()},
		{chainToLocal, nil, s.toLocalRules()},
		{chainMasq, nil, s.masqueradeRules()},
	}
}

// furtherChains are not. Most of them edit packets on their way past IPVS, unseen by conntrack.
func furtherChains() []chain {
	toIntercept := when(toFrontendIn(Intercepted), goTo{chainIntercept})
	return []chain{
		// Just before routing, and just after it.
		{"intercept-prerouting", &baseChain{filterChain, hookPrerouting, 400}, toIntercept},
		{"intercept-input", &baseChain{filterChain, hookInput, -400}, perFamily(restoreInputRule)},
		{chainIntercept, nil, interceptRules()},
		{"after-ipvs-output", &baseChain{filterChain, hookOutput, -96}, afterIPVSOutputRules()},
		{"reroute-output", &baseChain{routeChain, hookOutput, -95}, perFamily(routeToLocalBackendRule)},

		{"datagram-output", &baseChain{routeChain, hookOutput, -104}, largeDatagramRules()},
		{chainLargeDatagram, nil, toAnyFrontendRules(goTo{chainAllowFragments})},
		{chainAllowFragments, nil, allowFragmentsRules()},
	}
}

func (s Settings) entryRules(detours []rule) []rule {
	if s.Staging {
		return perFamily(dropOutsider)
	}
	return slices.Concat(
		perFamily(dropOutsider),
		detours,
		[]rule{{jump{chainArrive}}},
	)
}

func dropOutsider(f model.Family) rule {
	// nft 1.0.6 cannot put meta l4proto into a concatenation of ranges.
	client := tuple{destAddr{f}, headerProtocol{f}, destPort{}, sourceAddr{f}}
	return rule{in(frontend(f), Restricted, f), notIn(client, Admitted, f), drop{}}
}

func detour(f model.Family) rule {
	return rule{hasPorts(), dnatByMap{frontend(f), familySet{Detours, f}}}
}

func nodeDetourRules() []rule { return append([]rule{firstLargeDatagramRule()}, perFamily(detour)...) }

func (s Settings) detourPods(f model.Family) rule {
	fromPod, _, known := s.podMatches(f)
	if !known {
		return nil
	}
	return append(rule{fromPod}, detour(f)...)
}

func arriveRules() []rule {
	return slices.Concat(
		when(toFrontendIn(Refused), goTo{chainRefuse}),
		when(toFrontendIn(Dropped), drop{}),
		endNAT(toVIP),
		endNAT(toFrontendIn(Cluster)),
		endNAT(toFrontendIn(Local)),
	)
}

func endNAT(match familyMatch) []rule {
	return perFamily(func(f model.Family) rule { return append(match(f), dnatToSelf{f}) })
}

// A reply that conntrack calls invalid reaches a detoured client from the
// ClusterIP, and IPVS would pass the client's reset on to the backend.
func dropStrayReset(f model.Family) rule {
	return rule{stateIsInvalid{}, tcpFlagsAre{of: flagRST, set: flagRST}, in(frontend(f), Internal, f), drop{}}
}

func outputFilterRules() []rule {
	return slices.Concat(perFamily(dropStrayReset), perFamily(beginBypassRule))
}

func afterIPVSOutputRules() []rule {
	// The guard would refuse what IPVS has left too, but only once conntrack had made
	// an entry, which would keep the next connection from that port from reaching a backend.
	unscheduled := when(toFrontendIn(Internal), goTo{chainRefuse})
	return slices.Concat(unscheduled, perFamily(blankLocalBackendRule))
}

func inputRules() []rule {
	return slices.Concat(
		perFamily(endBypassRule),
		when(toVIP, goTo{chainGuard}),
		when(toFrontendIn(Intercepted), goTo{chainGuard}),
	)
}

func guardRules() []rule {
	icmpTypes := model.PerFamily[[]icmpType]{
		{destinationUnreachable, timeExceeded, parameterProblem, echoRequest},
		{destinationUnreachable, packetTooBig, timeExceeded, parameterProblem, echoRequest},
	}
	return slices.Concat(
		[]rule{{isReply{}, accept{}}},
		perFamily(func(f model.Family) rule { return rule{icmpTypeIn{f, icmpTypes[f]}, accept{}} }),
		when(toFrontendIn(HealthPorts), accept{}),
		[]rule{{goTo{chainRefuse}}},
	)
}

func refuseRules() []rule {
	return []rule{
		{protocolIs{model.TCP}, rejectWithReset{}}, // unlike ICMP, never rate limited
		{rejectWithICMP{}},
	}
}

func postroutingRules() []rule {
	return slices.Concat(
		[]rule{{outputIsLoopback{}, accept{}}},
		when(cameByFrontendIn(Cluster), goTo{chainMasq}),
		when(cameByFrontendIn(Internal), goTo{chainToInternal}),
		when(cameByFrontendIn(Local), goTo{chainToLocal}),
	)
}

func (s Settings) toInternalRules() []rule {
	if s.MasqueradeAll {
		return []rule{{goTo{chainMasq}}}
	}
	return slices.Concat(
		hairpinRules(),
		perFamily(s.masqueradeNonPods),
	)
}

func (s Settings) masqueradeNonPods(f model.Family) rule {
	_, notFromPod, known := s.podMatches(f)
	if !known {
		return nil
	}
	return rule{notFromPod, goTo{chainMasq}}
}

func (s Settings) toLocalRules() []rule {
	return slices.Concat(
		hairpinRules(),
		[]rule{{sourceIsLocal{}, goTo{chainMasq}}},
		perFamily(s.masqueradePodsToOtherNodes),
	)
}

// A pod that came by a node's address may be on another node, and a backend elsewhere would then answer it directly.
func (s Settings) masqueradePodsToOtherNodes(f model.Family) rule {
	fromPod, _, known := s.podMatches(f)
	if !known {
		return nil
	}
	cameByNodeAddr := notIn(tuple{originalDestAddr{f}}, VIPs, f)
	notIntercepted := notIn(originalFrontend(f), Intercepted, f)
	backendIsElsewhere := notIn(tuple{destAddr{f}, destAddr{f}}, Hairpins, f)
	return rule{fromPod, cameByNodeAddr, hasPorts(), notIntercepted, backendIsElsewhere, goTo{chainMasq}}
}

func (s Settings) masqueradeRules() []rule {
	kernelsChoice := rule{hasPorts(), masquerade{s.sourcePorts()}}
	if !s.IPv6Source.Addr.IsValid() {
		return []rule{kernelsChoice}
	}
	var rules []rule
	for _, link := range s.IPv6Source.ExceptLinks {
		rules = append(rules, slices.Concat(rule{outputLinkIs{link}}, kernelsChoice))
	}
	fixed := rule{familyIs{model.IPv6}, hasPorts(), snat{s.IPv6Source.Addr, s.sourcePorts()}}
	return append(rules, fixed, kernelsChoice)
}

// podMatches returns the matches that tell pods from other clients, if the settings can in this family.
func (s Settings) podMatches(f model.Family) (fromPod, notFromPod part, known bool) {
	if cidrs := s.PodCIDRs.Of(f); len(cidrs) > 0 {
		return sourceIn{family: f, prefixes: cidrs}, sourceIn{family: f, prefixes: cidrs, negated: true}, true
	}
	if s.PodLink != "" {
		return inputLinkIs{name: s.PodLink}, inputLinkIs{name: s.PodLink, negated: true}, true
	}
	return nil, nil, false
}

// familyMatch gives the matches that ask one question in either family.
type familyMatch func(model.Family) rule

func toVIP(f model.Family) rule { return rule{in(tuple{destAddr{f}}, VIPs, f)} }

func hairpinRules() []rule {
	return slices.Concat(
		when(isHairpinIn(Hairpins), goTo{chainMasq}),
		when(isHairpinIn(NodelessHairpins), goTo{chainMasq}),
	)
}

func isHairpinIn(set Set) familyMatch {
	return func(f model.Family) rule { return rule{in(tuple{sourceAddr{f}, destAddr{f}}, set, f)} }
}

func toFrontendIn(set Set) familyMatch {
	return func(f model.Family) rule { return rule{in(frontend(f), set, f)} }
}

func cameByFrontendIn(set Set) familyMatch {
	return func(f model.Family) rule { return rule{hasPorts(), in(originalFrontend(f), set, f)} }
}

func originalFrontend(f model.Family) tuple {
	return tuple{originalDestAddr{f}, transportProtocol{}, originalDestPort{}}
}

func frontend(f model.Family) tuple { return tuple{destAddr{f}, transportProtocol{}, destPort{}} }

func hasPorts() part { return protocolIn{model.Protocols[:]} }

func in(key tuple, set Set, f model.Family) part { return lookup{key: key, set: familySet{set, f}} }

func notIn(key tuple, set Set, f model.Family) part {
	return lookup{key: key, set: familySet{set, f}, negated: true}
}

func when(match familyMatch, verdict part) []rule {
	return perFamily(func(f model.Family) rule { return append(match(f), verdict) })
}

// perFamily returns the rule of each family that has one, and only once if it is the same in both.
func perFamily(build func(model.Family) rule) []rule {
	var rules []rule
	for _, family := range model.Families {
		if r := build(family); r != nil {
			rules = append(rules, r)
		}
	}
	return slices.CompactFunc(rules, func(a, b rule) bool { return reflect.DeepEqual(a, b) })
}
