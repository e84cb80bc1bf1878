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
	// firstPool is the pool that it named when it was first seen with addresses and no record.
	firstPool string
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

// lacks reports whether addrs has no address of a family, or not the one that the Service names.
func (svc *serviceState) lacks(addrs []netip.Addr, family model.Family) bool {
	if requested := ofFamily(svc.Requested, family); len(requested) > 0 {
		return !slices.Contains(addrs, requested[0])
	}
	return len(ofFamily(addrs, family)) == 0
}

// awaited returns the addresses that the Service names and does not have.
func (svc *serviceState) awaited() []netip.Addr { return without(svc.Requested, svc.keepable()) }

// leaves reports whether the Service names another address in place of addr.
func (svc *serviceState) leaves(addr netip.Addr) bool {
	return len(svc.Issues) == 0 && len(ofFamily(svc.awaited(), model.FamilyOf(addr))) > 0
}

// unsatisfied depends on the Service alone, so it holds wherever another leader would have assigned something.
func (svc *serviceState) unsatisfied() bool {
	lacking := func(family model.Family) bool { return svc.lacks(svc.keepable(), family) }
	return svc.poolEdited() || slices.ContainsFunc(svc.Families, lacking)
}

// sharesKey reports whether both Services have the same sharing key.
func (svc *serviceState) sharesKey(other *serviceState) bool {
	return svc.SharingKey != "" && svc.SharingKey == other.SharingKey
}

// commonPort returns a port that both Services have.
func (svc *serviceState) commonPort(other *serviceState) (model.ProtocolPort, bool) {
	for _, port := range svc.Ports {
		if slices.Contains(other.Ports, port) {
			return port, true
		}
	}
	return model.ProtocolPort{}, false
}

// excludes reports whether other is another Service, and cannot have the same address as this one.
func (svc *serviceState) excludes(other *serviceState) bool {
	_, overlap := svc.commonPort(other)
	return svc != other && (overlap || !svc.sharesKey(other))
}

func compareAge(a, b *serviceState) int { return a.CompareAge(b.AllocatorService) }

func oldestFirst[V any](services map[*serviceState]V) []*serviceState {
	return slices.SortedFunc(maps.Keys(services), compareAge)
}

func ofFamily(addrs []netip.Addr, family model.Family) []netip.Addr {
	return slices.DeleteFunc(slices.Clone(addrs), func(addr netip.Addr) bool { return model.FamilyOf(addr) != family })
}

func without(addrs, unwanted []netip.Addr) []netip.Addr {
	return slices.DeleteFunc(slices.Clone(addrs), func(addr netip.Addr) bool { return slices.Contains(unwanted, addr) })
}
