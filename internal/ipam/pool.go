package ipam

import (
	"math/big"
	"net/netip"

	"go4.org/netipx"

	"github.com/fairlead-lb/fairlead/internal/model"
)

// pool is a Pool without what older pools have.
type pool struct {
	*model.Pool
	set    *netipx.IPSet
	parts  model.PerFamily[familyRanges]
	faults []model.Issue
}

// familyRanges is a pool's addresses of one family.
type familyRanges struct {
	ranges    []netipx.IPRange
	used      int
	exhausted bool
	// The search goes round, so a freed address rests for as long as it can before another Service has it.
	index int
	next  netip.Addr
}

func newPool(spec *model.Pool, addresses *netipx.IPSetBuilder, faults []model.Issue) *pool {
	p := &pool{Pool: spec, faults: faults}
	p.set, _ = addresses.IPSet() // the ranges are valid
	for _, r := range p.set.Ranges() {
		part := &p.parts[model.FamilyOf(r.From())]
		part.ranges = append(part.ranges, r)
		part.next = part.ranges[0].From()
	}
	return p
}

func (p *pool) has(addr netip.Addr) bool { return p.set.Contains(addr) && !p.buggy(addr) }

// buggy reports whether the pool avoids an address that some equipment takes for a network's or a broadcast.
func (p *pool) buggy(addr netip.Addr) bool {
	return p.AvoidBuggy && addr.Is4() && (addr.As4()[3] == 0 || addr.As4()[3] == 255)
}

// find returns the next address that nobody uses. It looks at no more addresses than are in use.
func (p *pool) find(family model.Family, uses map[netip.Addr]*addrUse) (netip.Addr, bool) {
	part := &p.parts[family]
	for start := part.next; len(part.ranges) > 0 && !part.exhausted; {
		addr := part.next
		if part.next == part.ranges[part.index].To() {
			part.index = (part.index + 1) % len(part.ranges)
			part.next = part.ranges[part.index].From()
		} else {
			part.next = part.next.Next()
		}
		if uses[addr] == nil && !p.buggy(addr) {
			return addr, true
		}
		part.exhausted = part.next == start
	}
	return netip.Addr{}, false
}

func (p *pool) usage() model.PoolUsage {
	usage := model.PoolUsage{Pool: p.Name}
	for family, part := range p.parts {
		free := big.NewInt(-int64(part.used))
		for _, r := range part.ranges {
			free.Add(free, p.size(r))
		}
		if usage.Used[family] = part.used; len(part.ranges) > 0 {
			usage.Free[family] = free.String()
		}
	}
	if len(p.faults) > 0 {
		usage.Problem = p.faults[0].Message
	}
	return usage
}

func (p *pool) size(r netipx.IPRange) *big.Int {
	from, to := new(big.Int).SetBytes(r.From().AsSlice()), new(big.Int).SetBytes(r.To().AsSlice())
	if p.AvoidBuggy && r.From().Is4() {
		soundBelow := func(n int64) int64 { return n/256*254 + max(0, n%256-1) }
		return big.NewInt(soundBelow(to.Int64()+1) - soundBelow(from.Int64()))
	}
	return to.Sub(to, from).Add(to, big.NewInt(1))
}
