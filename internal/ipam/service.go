package ipam

import (
	"maps"
	"net/netip"
	"slices"

	"github.com/fairlead-lb/fairlead/internal/model"
)

// serviceState is a Service, with the write that was decided for this version of it.
type serviceState struct {
	*model.AllocatorService
	write  *model.StatusWrite
	queued bool
}

type serviceSet map[*serviceState]bool

// claimed returns the addresses that the Service has, or may have by now.
func (svc *serviceState) claimed() []netip.Addr {
	if svc.write == nil {
		return svc.StatusIPs
	}
	return slices.Concat(svc.StatusIPs, svc.write.Addrs)
}

// keepable returns the addresses that the Service may keep: not those of a family that it has dropped, nor the nodes'.
func (svc *serviceState) keepable() []netip.Addr {
	return slices.DeleteFunc(slices.Clone(svc.StatusIPs), func(addr netip.Addr) bool {
		return svc.UsesNodeAddrs || !slices.Contains(svc.Families, model.FamilyOf(addr))
	})
}

// lacks reports whether the Service has no address of a family, or not the one that it requests.
func (svc *serviceState) lacks(family model.Family) bool {
	kept := ofFamily(svc.keepable(), family)
	if requested := ofFamily(svc.Requested, family); len(requested) > 0 {
		return !slices.Contains(kept, requested[0])
	}
	return len(kept) == 0
}

// unsatisfied depends on the Service alone, so it holds wherever another leader would have assigned something.
func (svc *serviceState) unsatisfied() bool { return slices.ContainsFunc(svc.Families, svc.lacks) }

func compareAge(a, b *serviceState) int { return a.CompareAge(b.AllocatorService) }

func oldestFirst[V any](services map[*serviceState]V) []*serviceState {
	return slices.SortedFunc(maps.Keys(services), compareAge)
}

func ofFamily(addrs []netip.Addr, family model.Family) []netip.Addr {
	return slices.DeleteFunc(slices.Clone(addrs), func(addr netip.Addr) bool { return model.FamilyOf(addr) != family })
}
