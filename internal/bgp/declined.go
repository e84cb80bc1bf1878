package bgp

import (
	"fmt"
	"slices"

	"github.com/fairlead-lb/fairlead/internal/model"
)

// declinedFamilies returns those that we would send, and that the router of a session that is up does not take.
func declinedFamilies(peer model.Peer, state sessionState) model.PerFamily[bool] {
	var declined model.PerFamily[bool]
	for _, family := range model.Families {
		declined[family] = state.up && peer.Offers(family) && explainDeclined(peer, state.open, family) != ""
	}
	return declined
}

// explainDeclined is empty if the router takes the family with our next hop.
func explainDeclined(peer model.Peer, open routerOpen, family model.Family) string {
	ipv4ByIPv6 := family == model.IPv4 && peer.Address.Addr().Is6() && peer.NextHops[family].IsUnspecified()
	switch {
	case !open.families[family]:
		return fmt.Sprintf("the router has not negotiated %s, so no router hears of the node's %[1]s VIPs; "+
			"activate that family for this neighbour", family)
	case ipv4ByIPv6 && !open.ipv6NextHops:
		return "the router has not negotiated IPv6 next hops for IPv4 routes, so no router hears of the node's " +
			"IPv4 VIPs; turn on the extended next hop capability (RFC 8950) for this neighbour"
	}
	return ""
}

// declinedProblems tells of a family that has routes and no router to take them.
// It is no fault that one router declines what another takes: many networks have a session for each family.
func (s *Speaker) declinedProblems() []model.Problem {
	s.mu.Lock()
	counts := s.routeCounts
	s.mu.Unlock()

	var problems []model.Problem
	for _, family := range model.Families {
		if counts[family] > 0 {
			problems = slices.Concat(problems, s.problemsIfAllDecline(family))
		}
	}
	return problems
}

func (s *Speaker) problemsIfAllDecline(family model.Family) []model.Problem {
	var problems []model.Problem
	for _, session := range s.sortedSessions() {
		peer := session.wantedPeer()
		state := session.state()
		if !peer.Offers(family) {
			continue
		}
		if !declinedFamilies(peer, state)[family] {
			return nil
		}
		why := explainDeclined(peer, state.open, family)
		problems = append(problems, peer.Origin.Problems(s.issue(peer, why))...)
	}
	return problems
}
