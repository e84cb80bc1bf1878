package model

import (
	"maps"
	"net/netip"
	"slices"
)

// RouteCode is the name, in JSON and in metrics, of why a node does or does not advertise a VIP.
// It is that of a [RouteReason], or else says why no router or neighbour hears of a VIP that the node can serve.
type RouteCode string

// The codes of a VIP that the node can serve, and does not advertise.
const (
	CodeNoPeers             RouteCode = "no-peers"
	CodeSessionsDown        RouteCode = "sessions-down"
	CodeFamilyNotNegotiated RouteCode = "family-not-negotiated"
	CodeNotCarried          RouteCode = "not-carried"
	CodeAggregateWithheld   RouteCode = "aggregate-withheld"
	CodeNoLink              RouteCode = "no-link"
	CodeStandby             RouteCode = "standby"
)

var undeliveredTexts = map[RouteCode]string{
	CodeNoPeers:             "the node has no BGP peer",
	CodeSessionsDown:        "no BGP session that would carry it is up",
	CodeFamilyNotNegotiated: "no router that would get it has negotiated its family",
	CodeNotCarried:          "no peer of the node is to be sent it",
	CodeAggregateWithheld:   "its aggregate is withheld until the node serves or refuses every address in it",
	CodeNoLink:              "the node can answer for it on no link",
	CodeStandby:             "the node is not the one that answers for it",
}

// UndeliveredCodes returns the codes that are no [RouteReason]'s, in order.
func UndeliveredCodes() []RouteCode { return slices.Sorted(maps.Keys(undeliveredTexts)) }

// RouteCode is Code with its type.
func (r RouteReason) RouteCode() RouteCode { return RouteCode(r.Code()) }

// Meaning is a clause. A code of a later release stands for itself.
func (c RouteCode) Meaning() string {
	if text, known := undeliveredTexts[c]; known {
		return text
	}
	for reason := range RouteReasons() {
		if reason.RouteCode() == c {
			return reason.String()
		}
	}
	return "its agent says " + Quote(string(c))
}

// Outcome is what one node does with a VIP in the end.
type Outcome struct {
	Code RouteCode
	// Routers have an established session that carries a route to it.
	Routers []netip.Addr
	// Layer2 says that the node answers ARP or NDP for it.
	Layer2 bool
}

// Advertised reports whether anyone hears of the VIP from the node.
func (o Outcome) Advertised() bool { return len(o.Routers) > 0 || o.Layer2 }

// Equal reports whether both are the same.
func (o Outcome) Equal(other Outcome) bool {
	return o.Code == other.Code && o.Layer2 == other.Layer2 && slices.Equal(o.Routers, other.Routers)
}
