package nft

import (
	"net/netip"
	"slices"

	"github.com/fairlead-lb/fairlead/internal/model"
)

// Of others' packets IPVS sees only those that are routed to the node, and a route takes a whole address. So one for
// an intercepted frontend has a local address as its destination while it is routed, and its own again straight after.
// Conntrack, firewalls and IPVS never see the change.

func interceptRules() []rule {
	return slices.Concat(
		[]rule{
			{destIsLocal{}, accept{}},
			{stateIsInvalid{}, drop{}}, // conntrack could not give it its address back
		},
		perFamily(func(f model.Family) rule {
			via := mapped{frontend(f), familySet{Vias, f}}
			return append(cameByInterception(f), setDestAddr{f, via})
		}),
	)
}

// cameByInterception leaves out what took a detour, and what another frontend sends to a backend at such an address.
func cameByInterception(f model.Family) rule {
	return append(cameByFrontendIn(Intercepted)(f), isOriginal{}, hasNoDNAT{})
}

// What comes by the loopback link has been through IPVS.
func restoreInputRule(f model.Family) rule {
	return slices.Concat(rule{inputIsNotLoopback{}}, cameByInterception(f), rule{restoreDestAddr(f)})
}

// IPVS sees the node's own packets whatever their route, but keeps that route for a backend on the node itself.
// Only a change of address within a route chain has it looked up again. So one chain blanks the address,
// and the next fills it in.
var blankAddrs = model.PerFamily[netip.Addr]{netip.IPv4Unspecified(), netip.IPv6Unspecified()}

func blankLocalBackendRule(f model.Family) rule {
	return append(cameByInterception(f), destIsLocal{}, setDestAddr{f, constantAddr{blankAddrs[f]}})
}

func routeToLocalBackendRule(f model.Family) rule {
	return rule{destIs{blankAddrs[f]}, setDestAddr{f, replySourceAddr{f}}}
}

func restoreDestAddr(f model.Family) part { return setDestAddr{f, originalDestAddr{f}} }

func beginBypassRule(f model.Family) rule {
	// A connection that IPVS has given to another backend stays there.
	answeredHere := in(tuple{replySourceAddr{f}, transportProtocol{}, destPort{}}, HostBackends, f)
	bypass := setDestAddr{f, constantAddr{model.ProbeAddrs[f]}}
	return rule{outputIsLoopback{}, in(frontend(f), HostBackends, f), isOriginal{}, answeredHere, bypass}
}

func endBypassRule(f model.Family) rule { return rule{destIs{model.ProbeAddrs[f]}, restoreDestAddr(f)} }
