package ipam

import (
	"net/netip"
	"slices"

	"github.com/fairlead-lb/fairlead/internal/model"
)

// An address outside the pool that its Service names may be due to an edit, which moves it, or to a change of the
// pool or an earlier allocator's choice, which must not. The status tells them apart: it records the pool that the
// Service named when its addresses were last settled.

// poolEdited reports whether the Service names another pool than its status records.
func (svc *serviceState) poolEdited() bool {
	recorded := svc.Record.Pool
	return recorded.Set && svc.Pool != "" && svc.Pool != recorded.Value
}

// firstPool carries the pool that a Service named from version to version, so
// that an edit still counts if it overtakes the write of the first record.
func firstPool(old *serviceState, service *model.AllocatorService) string {
	if old == nil || old.UID != service.UID || len(old.keepable()) == 0 {
		return service.Pool
	}
	if old.Record.Pool.Set {
		return old.Record.Pool.Value
	}
	return old.firstPool
}

func (s *State) inNamedPool(svc *serviceState, addr netip.Addr) bool {
	p := s.poolOf(addr)
	return p != nil && p.Name.Name == svc.Pool
}

// misplaced returns those of addrs that the Service is to leave, because it was edited to name another pool.
func (s *State) misplaced(svc *serviceState, addrs []netip.Addr) []netip.Addr {
	if !svc.poolEdited() {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(addrs), func(addr netip.Addr) bool { return s.inNamedPool(svc, addr) })
}

// settledPool returns the pool to record for a Service that is to have addrs.
func (s *State) settledPool(svc *serviceState, addrs []netip.Addr) model.Optional[string] {
	switch {
	case len(addrs) == 0:
		return model.Optional[string]{}
	case len(svc.keepable()) == 0:
		return model.Some(svc.Pool)
	case !svc.Record.Pool.Set:
		// Any move follows in a write of its own, as the next leader fences only what the status shows to be due.
		return model.Some(svc.firstPool)
	case len(svc.Issues) > 0 || len(s.misplaced(svc, addrs)) > 0:
		return svc.Record.Pool
	}
	return model.Some(svc.Pool)
}
