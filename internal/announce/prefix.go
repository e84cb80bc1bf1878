package announce

import (
	"net/netip"
	"slices"

	"github.com/fairlead-lb/fairlead/internal/model"
	"github.com/fairlead-lb/fairlead/internal/policy"
)

// PrefixDecision is a new decision on a BGP route: a host route, or an aggregate.
type PrefixDecision struct {
	Prefix netip.Prefix
	Change PrefixChange
	Offer  model.Offer       // unless it is withdrawn or superseded
	Reason model.RouteReason // if it is withdrawn
}

// PrefixChange is what happens to a route. Routers are told in this order,
// so that a VIP which moves between a host route and an aggregate has one of them throughout.
type PrefixChange uint8

// The changes.
const (
	// Withdrawn is a route that this node cannot serve.
	Withdrawn PrefixChange = iota
	// Widened is an aggregate that is new, or that no fewer Advertisements give.
	Widened
	// Offered is a host route. It may be as it was.
	Offered
	// Narrowed is an aggregate that fewer Advertisements give.
	Narrowed
	// Superseded is a route that is no longer wanted, and misleads nobody while it stays.
	Superseded
)

// decideHostRoute brings a VIP's host route up to date. It reports false if the speaker need not hear of that.
func (d *Decider) decideHostRoute(decision RouteDecision) (PrefixDecision, bool) {
	vip := d.routable[decision.VIP]
	host := PrefixDecision{Prefix: model.HostPrefix(decision.VIP), Change: Withdrawn, Reason: decision.ownReason()}
	if !decision.Reason.Advertised() {
		// A withdrawal for the node's reason may still wait among thousands. One for the Service's goes ahead.
		isMoreUrgent := decision.wasWithheldForNode && !host.Reason.OfNode()
		return host, decision.WasAdvertised || isMoreUrgent
	}
	advertisements, offered := d.hostAdvertisements(vip)
	if !offered {
		host.Change = Superseded
		return host, decision.WasAdvertised
	}
	host.Change = Offered
	host.Offer = model.Offer{Attributes: decision.Attributes, Advertisements: advertisements, OnHost: decision.onHost}
	return host, true
}

// hostAdvertisements returns those that give a VIP a host route. By default it has one without any.
func (d *Decider) hostAdvertisements(vip *routableVIP) (_ []*model.Advertisement, offered bool) {
	if vip.announcement == nil {
		return nil, true
	}
	advertisements := vip.announcement.BGP
	if len(vip.shares) > 0 && !vip.needsHostRoute {
		advertisements = slices.DeleteFunc(slices.Clone(advertisements), func(a *model.Advertisement) bool {
			return slices.ContainsFunc(vip.shares, func(share policy.Share) bool {
				return share.Advertisement == a && !d.aggregates.byPrefix[share.Aggregate].replaced
			})
		})
	}
	return advertisements, len(advertisements) > 0
}

// Delivery is the BGP routes by which this node draws a VIP's traffic, or would.
type Delivery struct {
	Offers []PrefixOffer
	// Withheld are the aggregates that the VIP asks for, and that the node does not advertise.
	Withheld []netip.Prefix
}

// PrefixOffer is a route that the speaker has.
type PrefixOffer struct {
	Prefix netip.Prefix
	model.Offer
}

func (d *Decider) deliveryOf(addr netip.Addr, onHost bool) *Delivery {
	vip := d.routable[addr]
	delivery := &Delivery{}
	if advertisements, offered := d.hostAdvertisements(vip); offered {
		offer := model.Offer{Advertisements: advertisements, OnHost: onHost}
		delivery.Offers = []PrefixOffer{{model.HostPrefix(addr), offer}}
	}
	var seen []netip.Prefix
	for _, share := range vip.shares {
		offered := d.aggregates.byPrefix[share.Aggregate].offered
		switch {
		case slices.Contains(seen, share.Aggregate):
		case offered == nil:
			delivery.Withheld = append(delivery.Withheld, share.Aggregate)
		default:
			offer := model.Offer{Advertisements: offered}
			delivery.Offers = append(delivery.Offers, PrefixOffer{share.Aggregate, offer})
		}
		seen = append(seen, share.Aggregate)
	}
	return delivery
}
