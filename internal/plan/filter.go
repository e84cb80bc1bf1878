package plan

import (
	"net/netip"

	"github.com/fairlead-lb/fairlead/internal/model"
)

// filter returns the items that keep accepts, and leaves items as it is.
func filter[T any](items []T, keep func(T) bool) []T {
	var kept []T
	for _, item := range items {
		if keep(item) {
			kept = append(kept, item)
		}
	}
	return kept
}

func addrsOf(family model.Family, addrs []netip.Addr) []netip.Addr {
	return filter(addrs, func(addr netip.Addr) bool { return model.FamilyOf(addr) == family })
}
