package ipam

import (
	"math/big"
	"net/netip"
	"slices"

	"go4.org/netipx"

	"github.com/fairlead-lb/fairlead/internal/model"
)

// pool is a Pool without what older pools have.
type pool struct {
	*model.Pool
	set      *netipx.IPSet
	offered  *netipx.IPSet // the set without what is reserved
	families model.PerFamily[familyRanges]
	issues   []model.Issue
}

// familyRanges is the addresses of one family that a pool offers.
type familyRanges struct {
	present   bool // the pool has some, even if all are reserved
	ranges    []netipx.IPRange
	used      int
	exhausted bool
	// The search goes round, so a freed address rests for as long as it can before another Service has it.
	index int
	next  netip.Addr
}

// newPool leaves to an older pool the addresses that both list, so that its selectors go on guarding them.
func newPool(spec *model.Pool, olderPools []*pool, reserved model.Reservations) *pool {
	p := &pool{Pool: spec, issues: slices.Clone(spec.Issues)}
	var builder netipx.IPSetBuilder
	for _, r := range spec.Ranges {
		builder.AddRange(r)
	}
	for _, older := range olderPools {
		if slices.ContainsFunc(spec.Ranges, older.set.OverlapsRange) {
			builder.RemoveSet(older.set)
			p.issues = append(p.issues, model.Issuef(model.PoolOverlap,
				"spec.addresses overlaps the older %s, which keeps the addresses that both list; remove them from one",
				older.Object))
		}
	}
	p.set, _ = builder.IPSet() // the ranges are valid
	for _, r := range p.set.Ranges() {
		p.families[model.FamilyOf(r.From())].present = true
	}
	p.withhold(reserved)
	for _, r := range p.offered.Ranges() {
		family := &p.families[model.FamilyOf(r.From())]
		family.ranges = append(family.ranges, r)
		family.next = family.ranges[0].From()
	}
	return p
}

// withhold leaves out what is reserved, and names the first of it in one issue.
func (p *pool) withhold(reserved model.Reservations) {
	var builder netipx.IPSetBuilder
	builder.AddSet(p.set)
	var overlaps model.Reservations
	for _, r := range reserved {
		if p.set.OverlapsPrefix(r.Prefix) {
			builder.RemovePrefix(r.Prefix)
			overlaps = append(overlaps, r)
		}
	}
	p.offered, _ = builder.IPSet() // the prefixes are valid
	if len(overlaps) > 0 {
		p.issues = append(p.issues, model.Issuef(model.PoolOverlap,
			"spec.addresses has addresses that are never given out, so remove them: %s", describeAll(overlaps)))
	}
}

func (p *pool) has(addr netip.Addr) bool { return p.set.Contains(addr) && !p.avoids(addr) }

// offers reports whether an address that the pool has is not reserved.
func (p *pool) offers(addr netip.Addr) bool { return p.offered.Contains(addr) }

// avoids reports whether the pool leaves out an address that some equipment takes for a network's or a broadcast.
func (p *pool) avoids(addr netip.Addr) bool {
	return p.AvoidBuggy && addr.Is4() && (addr.As4()[3] == 0 || addr.As4()[3] == 255)
}

// findFree returns the next address that nobody uses. It looks at no more addresses than are in use.
func (p *pool) findFree(family model.Family, uses map[netip.Addr]*addrUse) (netip.Addr, bool) {
	f := &p.families[family]
	start := f.next
	for len(f.ranges) > 0 && !f.exhausted {
		addr := f.next
		f.advance()
		if uses[addr] == nil && !p.avoids(addr) {
			return addr, true
		}
		f.exhausted = f.next == start
	}
	return netip.Addr{}, false
}

func (f *familyRanges) advance() {
	if f.next != f.ranges[f.index].To() {
		f.next = f.next.Next()
		return
	}
	f.index = (f.index + 1) % len(f.ranges)
	f.next = f.ranges[f.index].From()
}

func (p *pool) usage() model.PoolUsage {
	usage := model.PoolUsage{Pool: p.Object, Generation: p.Generation}
	for family, f := range p.families {
		free := big.NewInt(-int64(f.used))
		for _, r := range f.ranges {
			free.Add(free, p.size(r))
		}
		usage.Used[family] = f.used
		if f.present {
			usage.Free[family] = free.String()
		}
	}
	if len(p.issues) > 0 {
		usage.Problem = p.issues[0]
	}
	return usage
}

// size counts the addresses of a range that the pool may give out.
func (p *pool) size(r netipx.IPRange) *big.Int {
	from := new(big.Int).SetBytes(r.From().AsSlice())
	to := new(big.Int).SetBytes(r.To().AsSlice())
	if p.AvoidBuggy && r.From().Is4() {
		usableBelow := func(n int64) int64 { return n/256*254 + max(0, n%256-1) }
		return big.NewInt(usableBelow(to.Int64()+1) - usableBelow(from.Int64()))
	}
	size := new(big.Int).Sub(to, from)
	return size.Add(size, big.NewInt(1))
}
