package announce

import (
	"fmt"
	"net/netip"
	"slices"

	"github.com/fairlead-lb/fairlead/internal/model"
	"github.com/fairlead-lb/fairlead/internal/status"
)

// Describe says which routers hear of a VIP, and calls it advertised only if one does.
func (r Route) Describe(vip netip.Addr, sessions []model.SessionStatus) status.Route {
	route := status.Route{VIP: vip, Peers: []netip.Addr{}, Code: r.Reason.Code(), Reason: r.Reason.String()}
	if r.Service != nil {
		route.Service = r.Service.Name.String()
	}
	if r.announcement != nil {
		for _, advertisement := range r.announcement.Advertisements {
			route.Advertisements = append(route.Advertisements, advertisement.Name.Name)
		}
	}
	if !r.Reason.Advertised() {
		return route
	}

	delivery := r.delivery
	if delivery == nil {
		delivery = &Delivery{Offers: []PrefixOffer{{model.HostPrefix(vip), model.Offer{OnHost: r.onHost}}}}
	}
	inVRF := func(session model.SessionStatus) bool { return session.VRF != "" }
	if r.onHost && slices.ContainsFunc(sessions, inVRF) {
		route.Reason += " (a pod in the node's own network serves it, so no VRF gets its host route)"
	}
	carried := delivery.addPeers(&route, sessions)
	route.Advertised = len(route.Peers) > 0
	if !route.Advertised {
		var why string
		route.Code, why = r.explainUndelivered(delivery, carried, len(sessions) > 0)
		route.Reason += ", but " + why
		return route
	}
	if len(delivery.Withheld) > 0 {
		route.Reason += "; " + delivery.explainWithheld()
	}
	if r.Rank.Position > 0 {
		route.Rank = r.Rank.Position
		route.Reason += "; " + r.Rank.String()
	}
	return route
}

// addPeers names the routers that have a route, and the aggregates among those. It reports whether any would have one.
func (d *Delivery) addPeers(route *status.Route, sessions []model.SessionStatus) (carried bool) {
	for _, session := range sessions {
		for _, offer := range d.Offers {
			if !session.Carries(offer.Prefix, offer.Offer) {
				continue
			}
			carried = true
			if !session.Up {
				continue
			}
			if !slices.Contains(route.Peers, session.Address.Addr()) {
				route.Peers = append(route.Peers, session.Address.Addr())
			}
			if !offer.Prefix.IsSingleIP() && !slices.Contains(route.Aggregates, offer.Prefix) {
				route.Aggregates = append(route.Aggregates, offer.Prefix)
			}
		}
	}
	return carried
}

func (r Route) explainUndelivered(delivery *Delivery, carried, hasPeers bool) (code, why string) {
	switch {
	case r.announcement != nil && len(r.announcement.BGP) == 0:
		return "layer2-only", "its Advertisements give it no BGP route"
	case carried:
		return "sessions-down", "no BGP session that would carry it is up"
	case !hasPeers:
		return "no-peers", "the node has no BGP peer"
	case len(delivery.Offers) == 0:
		return "aggregate-withheld", delivery.explainWithheld()
	case r.announcement != nil:
		return "not-carried", "its Advertisements name other peers than the node's, or those do not take it"
	}
	return "not-carried", "every peer's families or prefixes leave it out"
}

func (d *Delivery) explainWithheld() string {
	return fmt.Sprintf("the aggregate %s is withheld until the node serves or refuses every address in it",
		d.Withheld[0])
}
