// Package conntrack deletes the entries that tie flows to where they should no longer go.
// A sender that keeps its port keeps its entry alive for ever.
package conntrack

import (
	"context"
	"net/netip"
	"slices"

	"github.com/fairlead-lb/fairlead/internal/model"
)

// Flow is what an entry says of where its packets were sent, and who is to answer them.
type Flow struct {
	Frontend model.FrontendKey
	// Backend is the frontend's own address if the flow was given to none.
	Backend netip.AddrPort
	Status  Status
}

// Status is an entry's status bits.
type Status uint32

// The bits that matter here.
const (
	Answered Status = 1 << 1 // IPS_SEEN_REPLY
	Assured  Status = 1 << 2 // IPS_ASSURED: the handshake is over
	SNAT     Status = 1 << 4 // IPS_SRC_NAT: it is masqueraded
	// DNAT is set by a detour or by another proxy, and not by IPVS. Conntrack alone then steers the flow.
	DNAT Status = 1 << 5 // IPS_DST_NAT
)

func (s Status) has(bit Status) bool { return s&bit != 0 }

// Keep says which of a frontend's flows are right. Its slices are shared, and never modified.
// The zero value is for a frontend that has gone.
type Keep struct {
	// Backends keep their flows. One that is not Ready or Serving keeps only those that it has answered.
	Backends model.Backends
	// Draining, in address order, keep the flows that they have answered.
	Draining []netip.Addr
	// AllDraining counts every other address as draining.
	AllDraining bool
	// Shared says that another program's DNAT, such as a hostPort's, may have begun connections at this address and
	// port. Of those that have been answered, only the ones to a backend in Former go.
	Shared bool
	Former []netip.Addr // in address order
	// Bypassed says that flows may have begun while nothing served the frontend, and should reach it now.
	Bypassed bool
	// RulesLapsed says that flows may have begun while nothing masqueraded them. The backend's answers to those go
	// past this node. It counts only with Bypassed.
	RulesLapsed bool
}

// Stale maps frontends to the flows that stay. All their other flows are stale.
type Stale map[model.FrontendKey]Keep

// Delete removes the stale flows, and returns when they are gone.
func (s Stale) Delete() error {
	var flows table
	defer flows.close()
	return flows.deleteFlows(context.Background(), s.scopes(), s.Includes)
}

// Includes reports whether a flow is stale.
func (s Stale) Includes(f Flow) bool {
	keep, swept := s[f.Frontend]
	if swept {
		return !keep.admits(f)
	}
	// A detour that found its target unserved ends there, and has bypassed that frontend.
	f.Frontend = model.KeyOf(f.Backend, f.Frontend.Protocol)
	keep, swept = s[f.Frontend]
	return swept && f.Status.has(DNAT) && !keep.admits(f)
}

func (k Keep) admits(f Flow) bool {
	backend, listed := k.Backends.Find(f.Backend)
	connection := f.Frontend.Protocol != model.UDP
	switch {
	case k.RulesLapsed && !f.Status.has(Answered) && !f.Status.has(SNAT):
		return false // which may cost one that needs no masquerade a retry
	case listed && backend.Role != model.RoleNotReady:
		return true
	case f.Backend == f.Frontend.AddrPort():
		// A connection that is open goes on to whoever had the address before.
		return !k.Bypassed || connection && f.Status.has(Assured)
	case connection && !f.Status.has(DNAT):
		return true // IPVS carries it, and deletes the entry along with the real server
	}
	unknownStays := k.AllDraining
	if k.Shared {
		unknownStays = !contains(k.Former, f.Backend.Addr())
	}
	return f.Status.has(Answered) && (listed || contains(k.Draining, f.Backend.Addr()) || unknownStays)
}

func contains(sorted []netip.Addr, addr netip.Addr) bool {
	_, found := slices.BinarySearchFunc(sorted, addr, netip.Addr.Compare)
	return found
}

// Union returns the addresses of the lists in order, each once.
func Union(lists ...[]netip.Addr) []netip.Addr {
	all := slices.Concat(lists...)
	slices.SortFunc(all, netip.Addr.Compare)
	return slices.Compact(all)
}

func (s Stale) add(newer Stale) {
	for key, keep := range newer {
		s.Set(key, keep)
	}
}

// Set takes a newer word on a frontend, but forgets no bypass, lapse or former backend that has yet to be swept.
func (s Stale) Set(key model.FrontendKey, keep Keep) {
	older := s[key]
	keep.Bypassed = keep.Bypassed || older.Bypassed
	keep.RulesLapsed = keep.RulesLapsed || older.RulesLapsed
	keep.Former = Union(keep.Former, older.Former)
	s[key] = keep
}
