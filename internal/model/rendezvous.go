package model

import (
	"hash/fnv"
	"net/netip"
)

// RendezvousScore gives each VIP an order of the nodes, in which two keep their places whatever others do.
// It can never change, since agents of different versions must agree on it.
func RendezvousScore(vip netip.Addr, node string) uint64 {
	hash := fnv.New64a()
	hash.Write(append(vip.AsSlice(), node...))
	// FNV leaves the high bits alike for names that differ only at the end, so it takes in its own sum.
	hash.Write(hash.Sum(nil))
	return hash.Sum64()
}
