package ipam

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"go4.org/netipx"

	"github.com/fairlead-lb/fairlead/internal/model"
)

// maxReservationsNamed keeps an Event short.
const maxReservationsNamed = 3

// reservations is the addresses that the cluster needs for itself.
type reservations struct {
	given          model.Reservations // by the operator
	found          map[model.ReservationSource]*model.Reservations
	ignoreFoundPod bool

	// inPools is those that overlap a pool, sorted. As a rule there are none, so a new Node costs no pool anything.
	inPools model.Reservations
	dirty   bool // found has changed since inPools was worked out
}

func newReservations(settings model.AllocatorSettings) reservations {
	return reservations{
		given:          settings.Reserved,
		found:          map[model.ReservationSource]*model.Reservations{},
		ignoreFoundPod: settings.IgnoreFoundPodRanges,
	}
}

func (r *reservations) set(source model.ReservationSource, reserved *model.Reservations) {
	if old := r.found[source]; old == nil || reserved == nil || !slices.Equal(*old, *reserved) {
		r.dirty = true
	}
	setOrDelete(r.found, source, reserved)
}

// narrowTo works out which reservations overlap the pools' addresses, and reports whether those have changed.
func (r *reservations) narrowTo(listed *netipx.IPSet) bool {
	var inPools model.Reservations
	for _, given := range r.given {
		if listed.OverlapsPrefix(given.Prefix) {
			inPools = append(inPools, given)
		}
	}
	for _, all := range r.found {
		for _, found := range *all {
			ignored := r.ignoreFoundPod && found.Use == model.UsedByPods
			if !ignored && listed.OverlapsPrefix(found.Prefix) {
				inPools = append(inPools, found)
			}
		}
	}
	slices.SortFunc(inPools, func(a, b model.Reservation) int {
		return cmp.Or(netipx.ComparePrefix(a.Prefix, b.Prefix),
			cmp.Compare(a.Use, b.Use), cmp.Compare(a.Origin, b.Origin))
	})
	inPools = slices.CompactFunc(inPools, func(a, b model.Reservation) bool { return a.Prefix == b.Prefix })

	changed := !slices.Equal(inPools, r.inPools)
	r.inPools = inPools
	r.dirty = false
	return changed
}

// find returns the widest reservation that has an address of a pool.
func (r *reservations) find(addr netip.Addr) (model.Reservation, bool) {
	for _, reservation := range r.inPools {
		if reservation.Prefix.Contains(addr) {
			return reservation, true
		}
	}
	return model.Reservation{}, false
}

func describeAll(all model.Reservations) string {
	var texts []string
	for _, r := range all[:min(len(all), maxReservationsNamed)] {
		addrs := r.Prefix.String()
		if r.Prefix.IsSingleIP() {
			addrs = r.Prefix.Addr().String()
		}
		texts = append(texts, fmt.Sprintf("%s is %s (%s)", addrs, r.Use, r.Origin))
	}
	if more := len(all) - len(texts); more > 0 {
		texts = append(texts, fmt.Sprintf("and %d more", more))
	}
	return strings.Join(texts, "; ")
}
