// Package conntrack deletes the entries that tie UDP flows to where they should
// no longer go. A sender that keeps its port keeps its entry alive for ever.
package conntrack

import (
	"context"
	"net/netip"
	"slices"

	"github.com/fairlead-lb/fairlead/internal/model"
)

// Stale maps frontends to the backends whose flows stay. All their other flows are stale.
type Stale map[model.FrontendKey][]netip.AddrPort

// flow is what an entry says of where its packets were sent, and who answers them.
type flow struct {
	frontend model.FrontendKey
	backend  netip.AddrPort
}

// scope is the entries that one dump reads.
type scope struct {
	family   model.Family
	protocol model.Protocol
}

// Delete removes the stale flows, and returns when they are gone.
func (s Stale) Delete() error {
	var flows table
	defer flows.close()
	return flows.deleteFlows(context.Background(), s.scopes(), s.includes)
}

func (s Stale) includes(f flow) bool {
	keep, swept := s[f.frontend]
	return swept && !slices.Contains(keep, f.backend)
}

func (s Stale) scopes() []scope {
	var scopes []scope
	for key := range s {
		next := scope{model.FamilyOf(key.Addr()), key.Protocol}
		if !slices.Contains(scopes, next) {
			scopes = append(scopes, next)
		}
	}
	return scopes
}
