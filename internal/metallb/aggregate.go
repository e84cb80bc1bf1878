package metallb

import (
	"net/netip"

	"go4.org/netipx"

	"github.com/fairlead-lb/fairlead/internal/api"
	"github.com/fairlead-lb/fairlead/internal/model"
)

var aggregateFields = model.PerFamily[string]{"spec.aggregationLength", "spec.aggregationLengthV6"}

func (s *source) convertAggregate(in bgpAdvertisementSpec) *api.Aggregate {
	aggregate := api.Aggregate{
		IPv4: s.aggregateLength(aggregateFields[model.IPv4], in.AggregationLength, 32),
		IPv6: s.aggregateLength(aggregateFields[model.IPv6], in.AggregationLengthV6, 128),
	}
	if aggregate == (api.Aggregate{}) {
		return nil
	}
	return &aggregate
}

// aggregateLength returns 0 for host routes.
func (s *source) aggregateLength(field string, length *int, hostLength int) int {
	if length == nil || *length == hostLength {
		return 0
	}
	if *length < 1 || *length > hostLength {
		s.fail(field, "give a prefix length from 1 to %d", hostLength)
	}
	return *length
}

// noteWideAggregates names the first aggregate that holds more than the pools do. MetalLB admits one where a pool
// is written first-last, and Fairlead does not send it.
func (c *converter) noteWideAggregates(from advertisement) {
	for _, spec := range from.specs {
		if spec.BGP.Aggregate == nil {
			return
		}
		lengths := model.PerFamily[int]{spec.BGP.Aggregate.IPv4, spec.BGP.Aggregate.IPv6}
		pooled := c.addressesOf(spec)
		for _, r := range pooled.Ranges() {
			family := model.FamilyOf(r.From())
			for _, end := range []netip.Addr{r.From(), r.To()} {
				aggregate := netip.PrefixFrom(end, lengths[family]).Masked()
				if aggregate.Bits() > 0 && !pooled.ContainsRange(hostsOf(aggregate)) {
					from.drop(aggregateFields[family], "%s reaches outside the pools, so Fairlead sends host routes "+
						"in its place; add the rest to a pool, or give a longer prefix", aggregate)
					return
				}
			}
		}
	}
}

// addressesOf returns those of the pools that an Advertisement selects.
func (c *converter) addressesOf(spec api.AdvertisementSpec) *netipx.IPSet {
	var builder netipx.IPSetBuilder
	for _, pool := range c.pools {
		if !selects(spec, pool.source) {
			continue
		}
		for _, r := range parseAddresses(pool.spec.Addresses).Ranges {
			builder.AddRange(r)
		}
	}
	set, _ := builder.IPSet() // the ranges are valid
	return set
}

// hostsOf returns a prefix without its first and last address, which a pool may leave out.
func hostsOf(prefix netip.Prefix) netipx.IPRange {
	all := netipx.RangeOfPrefix(prefix)
	if prefix.Addr().BitLen()-prefix.Bits() < 2 {
		return all
	}
	return netipx.IPRangeFrom(all.From().Next(), all.To().Prev())
}
