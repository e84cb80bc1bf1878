// Package nft keeps the table inet fairlead, which does what IPVS cannot: it
// tells clients apart, masquerades, refuses, and guards the host behind its VIPs.
//
// The rules are fixed. All that depends on a Service is an element of a set.
package nft

import (
	"net/netip"
	"slices"

	"github.com/fairlead-lb/fairlead/internal/model"
)

// Set is one of the table's sets. Each exists once per family.
type Set uint8

// The sets. Every frontend is in one of Internal, Cluster and Local.
const (
	VIPs             Set = iota // address
	HealthPorts                 // frontend: passes the guard
	Hairpins                    // address . the same address: the backends on this node
	Internal                    // frontend: a ClusterIP
	Cluster                     // frontend: external, policy Cluster
	Local                       // frontend: external, policy Local
	Refused                     // frontend
	Dropped                     // frontend
	Restricted                  // frontend: has source ranges
	Admitted                    // frontend . source range
	Detours                     // frontend : address . port
	Intercepted                 // frontend: its address is not local
	Vias                        // frontend : the local address that an intercepted packet is routed by
	HostBackends                // frontend: a pod in the host's network listens at that very address and port
	NodelessHairpins            // address . the same address: the backends that name no node
	DatagramTargets             // frontend : address . port, for a first datagram that IPVS would find too big
	setCount
)

func (s Set) String() string {
	return [...]string{
		"vips", "health-ports", "hairpins", "internal", "cluster", "local",
		"refused", "dropped", "restricted", "admitted", "detours",
		"intercepted", "vias", "host-backends", "nodeless-hairpins", "datagram-targets",
	}[s]
}

func (s Set) name(family model.Family) string {
	return s.String() + model.PerFamily[string]{"4", "6"}[family]
}

func (s Set) holdsHairpins() bool { return s == Hairpins || s == NodelessHairpins }

// IsMap reports whether a key has a value, and so only one element.
func (s Set) IsMap() bool { return layouts[s].value != nil }

// Element is a member of a set.
type Element struct {
	Set    Set
	Key    model.FrontendKey // only its address, for VIPs and the hairpins
	Range  netip.Prefix      // for Admitted
	Target netip.AddrPort    // for the maps; only its address, for Vias
}

// Guard returns the element that closes the host's own ports on a VIP.
func Guard(vip netip.Addr) Element { return addrElement(VIPs, vip) }

func addrElement(set Set, addr netip.Addr) Element {
	return Element{Set: set, Key: model.KeyOf(netip.AddrPortFrom(addr, 0), 0)}
}

// ElementsOf returns the elements that a frontend needs, besides the [Guard] of its VIP.
func ElementsOf(f *model.Frontend) []Element {
	elements := []Element{{Set: classOf(f), Key: f.Key}}
	switch f.Binding {
	case model.Intercepted:
		via := Element{Set: Vias, Key: f.Key, Target: netip.AddrPortFrom(f.Via, 0)}
		elements = append(elements, Element{Set: Intercepted, Key: f.Key}, via)
	case model.OnLink:
		if _, isOwnBackend := f.Backends.Find(f.Key.AddrPort()); isOwnBackend {
			elements = append(elements, Element{Set: HostBackends, Key: f.Key})
		}
	case model.VIP:
	}
	if f.Binding == model.VIP && f.HealthPort != 0 {
		port := model.KeyOf(netip.AddrPortFrom(f.Key.Addr(), f.HealthPort), model.TCP)
		elements = append(elements, Element{Set: HealthPorts, Key: port})
	}
	switch f.Verdict {
	case model.Refuse:
		elements = append(elements, Element{Set: Refused, Key: f.Key})
	case model.Drop:
		elements = append(elements, Element{Set: Dropped, Key: f.Key})
	case model.Accept:
	}
	if f.Detour != nil {
		elements = append(elements, Element{Set: Detours, Key: f.Key, Target: f.Detour.Key.AddrPort()})
	}
	if target, needed := datagramTarget(f); needed {
		elements = append(elements, Element{Set: DatagramTargets, Key: f.Key, Target: target})
	}
	if f.Sources.Restricted {
		elements = append(elements, Element{Set: Restricted, Key: f.Key})
	}
	for _, prefix := range f.Sources.Ranges {
		elements = append(elements, Element{Set: Admitted, Key: f.Key, Range: prefix})
	}
	for _, b := range f.Backends {
		switch {
		case !b.Role.Eligible():
		case b.Local:
			elements = append(elements, addrElement(Hairpins, b.Addr.Addr()))
		case b.Nodeless:
			elements = append(elements, addrElement(NodelessHairpins, b.Addr.Addr()))
		}
	}
	return slices.Clip(elements)
}

func classOf(f *model.Frontend) Set {
	switch {
	case !f.Kind.External():
		return Internal
	case f.Policy == model.PolicyLocal:
		return Local
	}
	return Cluster
}

// Transitional returns the elements for the time in which IPVS changes from what old
// goes with to what next goes with. That is both, which is always the safer
// side, but for the sets in which two versions of a frontend would collide.
func Transitional(old, next []Element) []Element {
	if len(old) == 0 || slices.Equal(old, next) {
		return next
	}
	wanted := make(map[Element]bool, len(next))
	var replaced [setCount]bool
	for _, e := range next {
		wanted[e] = true
		replaced[Admitted] = replaced[Admitted] || e.Set == Restricted || e.Set == Admitted
		replaced[e.Set] = replaced[e.Set] || e.Set.IsMap()
	}
	both := slices.Clip(next)
	for _, e := range old {
		if !wanted[e] && !replaced[e.Set] {
			both = append(both, e)
		}
	}
	return both
}
