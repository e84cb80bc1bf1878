package ipvs

import (
	"cmp"
	"math"
	"slices"

	"github.com/fairlead-lb/fairlead/internal/model"
)

// The kernel keeps deleted real servers for two to three minutes in its "trash", the last one first, and searches
// that for each one that is added. After a flush, a repair in any order takes time by the square of its size. In the
// reverse order of the flush, each search ends at once. A flush goes through the buckets of the virtual servers.

// bucketOf is ip_vs_svc_hashkey of Linux 5.9 to 6.12, but for a constant of the network namespace.
func bucketOf(key model.FrontendKey) byte {
	bucket := byte(key.Protocol) ^ byte(key.Port()>>8) ^ byte(key.Port())
	addr := key.Addr().AsSlice()
	for last := 3; last < len(addr); last += 4 {
		bucket ^= addr[last]
	}
	return bucket
}

// TrashOrder returns the order in which the frontends of a flushed table are fastest to write, or nil if the kernel
// does not hash as expected. To find out, it makes some of their virtual servers, with no real server yet.
func (t *Table) TrashOrder(frontends []*model.Frontend) func(a, b model.FrontendKey) int {
	var probes []VirtualServer
	var probed [math.MaxUint8 + 1]bool
	for _, f := range frontends {
		if bucket := bucketOf(f.Key); !probed[bucket] {
			probed[bucket] = true
			probes = append(probes, serverFor(f))
			t.Invalidate(f.Key)
		}
	}
	if len(probes) == 0 {
		return nil
	}
	// The listing shows which were made, and each one's Sync why not.
	if slices.ContainsFunc(t.kernel.AddServers(probes), isTimeout) {
		return nil
	}
	listed, err := t.kernel.Servers()
	if err != nil {
		return nil
	}
	constant, found := namespaceConstant(listed)
	if !found {
		return nil
	}
	return func(a, b model.FrontendKey) int { return cmp.Compare(bucketOf(b)^constant, bucketOf(a)^constant) }
}

// namespaceConstant finds one that explains the order of a listing.
func namespaceConstant(listed []VirtualServer) (constant byte, found bool) {
	const enough = 16 // with fewer, some constant may fit by chance
	if len(listed) < enough {
		return 0, false
	}
	for candidate := range math.MaxUint8 + 1 {
		constant = byte(candidate)
		byBucket := func(a, b VirtualServer) int {
			return cmp.Compare(bucketOf(a.Key)^constant, bucketOf(b.Key)^constant)
		}
		if slices.IsSortedFunc(listed, byBucket) {
			return constant, true
		}
	}
	return 0, false
}
