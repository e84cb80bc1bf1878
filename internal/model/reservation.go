package model

import "net/netip"

// ReservedUse is what the cluster needs some addresses for, worded to follow "is".
type ReservedUse string

// The uses.
const (
	UsedByPods      ReservedUse = "in the pods' range"
	UsedByServices  ReservedUse = "in the ClusterIP range"
	UsedByPeer      ReservedUse = "a BGP peer's address"
	UsedByAPIServer ReservedUse = "the API server's address"
	UsedAsBGPSource ReservedUse = "a node's source address for BGP"
)

// Reservation is addresses that no Service may be given.
type Reservation struct {
	Prefix netip.Prefix
	Use    ReservedUse
	Origin string // the object or the flag that says so
}

// Reservations is all that one source reserves. It is never modified once made.
type Reservations []Reservation

// Reserve makes a Reservation of each prefix.
func Reserve(use ReservedUse, origin string, prefixes ...netip.Prefix) Reservations {
	var all Reservations
	for _, prefix := range prefixes {
		all = append(all, Reservation{Prefix: prefix, Use: use, Origin: origin})
	}
	return all
}

// ReserveAddrs makes a Reservation of each address that is valid.
func ReserveAddrs(use ReservedUse, origin string, addrs ...netip.Addr) Reservations {
	var prefixes []netip.Prefix
	for _, addr := range addrs {
		if addr.IsValid() {
			prefixes = append(prefixes, netip.PrefixFrom(addr, addr.BitLen()))
		}
	}
	return Reserve(use, origin, prefixes...)
}

// ReservationSource identifies an API object that reserves addresses.
type ReservationSource struct {
	Resource string
	Name     NamespacedName
}
