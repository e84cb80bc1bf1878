package announce

import (
	"fmt"
	"net/netip"
	"slices"

	"github.com/fairlead-lb/fairlead/internal/model"
	"github.com/fairlead-lb/fairlead/internal/status"
)

// Outcome says who hears of a VIP from this node. The owners are those on the node's links.
func (r Route) Outcome(vip netip.Addr, sessions []model.SessionStatus, owners []model.Layer2Owner) model.Outcome {
	outcome := model.Outcome{Code: r.Reason.RouteCode()}
	if !r.Reason.Advertised() {
		return outcome
	}
	reach := r.reach(vip, sessions)
	outcome.Routers = reach.routers
	outcome.Layer2 = slices.ContainsFunc(owners, func(owner model.Layer2Owner) bool { return owner.Here })
	switch {
	case outcome.Advertised():
	case !r.Layer2Only():
		outcome.Code = reach.obstacle
	case len(owners) == 0:
		outcome.Code = model.CodeNoLink
	default:
		outcome.Code = model.CodeStandby
	}
	return outcome
}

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

	inVRF := func(session model.SessionStatus) bool { return session.VRF != "" }
	if r.onHost && slices.ContainsFunc(sessions, inVRF) {
		route.Reason += " (a pod in the node's own network serves it, so no VRF gets its host route)"
	}
	reach := r.reach(vip, sessions)
	route.Peers = append(route.Peers, reach.routers...)
	route.Aggregates = reach.aggregates
	route.Advertised = len(route.Peers) > 0
	if !route.Advertised {
		var why string
		route.Code, why = r.explainUndelivered(reach.obstacle)
		route.Reason += ", but " + why
		return route
	}
	if r.delivery != nil && len(r.delivery.Withheld) > 0 {
		route.Reason += "; " + r.delivery.explainWithheld()
	}
	if r.Rank.Position > 0 {
		route.Rank = r.Rank.Position
		route.Reason += "; " + r.Rank.String()
	}
	return route
}

// routerReach is how far the routes to a VIP get.
type routerReach struct {
	routers    []netip.Addr
	aggregates []netip.Prefix  // those that some of the routers have
	obstacle   model.RouteCode // if there are no routers
}

func (r Route) reach(vip netip.Addr, sessions []model.SessionStatus) routerReach {
	offers := []PrefixOffer{{model.HostPrefix(vip), model.Offer{OnHost: r.onHost}}}
	if r.delivery != nil {
		offers = r.delivery.Offers
	}
	var reach routerReach
	var down, declined bool
	for _, session := range sessions {
		for _, offer := range offers {
			switch {
			case !session.Peer.Carries(offer.Prefix, offer.Offer):
			case !session.Up:
				down = true
			case !session.Carries(offer.Prefix, offer.Offer):
				declined = true
			default:
				reach.add(session.Address.Addr(), offer.Prefix)
			}
		}
	}
	switch {
	case down:
		reach.obstacle = model.CodeSessionsDown
	case declined:
		reach.obstacle = model.CodeFamilyNotNegotiated
	case len(sessions) == 0:
		reach.obstacle = model.CodeNoPeers
	case len(offers) == 0:
		reach.obstacle = model.CodeAggregateWithheld
	default:
		reach.obstacle = model.CodeNotCarried
	}
	return reach
}

func (r *routerReach) add(router netip.Addr, prefix netip.Prefix) {
	if !slices.Contains(r.routers, router) {
		r.routers = append(r.routers, router)
	}
	if !prefix.IsSingleIP() && !slices.Contains(r.aggregates, prefix) {
		r.aggregates = append(r.aggregates, prefix)
	}
}

func (r Route) explainUndelivered(obstacle model.RouteCode) (code, why string) {
	switch {
	case r.announcement != nil && len(r.announcement.BGP) == 0:
		return "layer2-only", "its Advertisements give it no BGP route"
	case obstacle == model.CodeAggregateWithheld:
		why = r.delivery.explainWithheld()
	case obstacle != model.CodeNotCarried:
		why = obstacle.Meaning()
	case r.announcement != nil:
		why = "its Advertisements name other peers than the node's, or those do not take it"
	default:
		why = "every peer's families or prefixes leave it out"
	}
	return string(obstacle), why
}

func (d *Delivery) explainWithheld() string {
	return fmt.Sprintf("the aggregate %s is withheld until the node serves or refuses every address in it",
		d.Withheld[0])
}
