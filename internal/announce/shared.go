package announce

import (
	"net/netip"
	"slices"
	"strings"

	"github.com/fairlead-lb/fairlead/internal/model"
	"github.com/fairlead-lb/fairlead/internal/plan"
)

// decideShared advertises where every user of a VIP can be served or, if that is nowhere, where any can.
func (d *Decider) decideShared(vip netip.Addr, users []plan.VIPUser, need requirement) (Route, []model.Problem) {
	routes := make([]Route, len(users))
	for i, user := range users {
		routes[i] = Route{Reason: d.userReason(user, need), Service: user.Service}
	}
	if len(users) == 1 || d.haveCommonNode(users) {
		firstWithheld := slices.IndexFunc(routes, func(r Route) bool { return !r.Reason.Advertised() })
		return routes[max(0, firstWithheld)], nil
	}
	firstAdvertised := slices.IndexFunc(routes, func(r Route) bool { return r.Reason.Advertised() })
	return routes[max(0, firstAdvertised)], splitProblems(vip, users)
}

// haveCommonNode reports whether some node that may advertise can serve all the users.
func (d *Decider) haveCommonNode(users []plan.VIPUser) bool {
	first := slices.IndexFunc(users, plan.VIPUser.Local)
	if first < 0 {
		return true
	}
	for _, node := range users[first].ReadiestNodes {
		absent := func(user plan.VIPUser) bool {
			_, found := slices.BinarySearch(user.ReadiestNodes, node)
			return user.Local() && !found
		}
		if d.node.mayAdvertise.Has(node) && !slices.ContainsFunc(users, absent) {
			return true
		}
	}
	return false
}

func splitProblems(vip netip.Addr, users []plan.VIPUser) []model.Problem {
	const maxNamed = 5
	var names []string
	for _, user := range users[:min(len(users), maxNamed)] {
		names = append(names, user.Service.Name.String())
	}
	if len(users) > maxNamed {
		names = append(names, "others")
	}
	issue := model.Issuef(model.SharedAddressSplit,
		"no node can serve all the Services that share %s (%s), so some connections reach a node that drops them; "+
			"run their pods on the same nodes, set externalTrafficPolicy to Cluster, or give each its own address",
		vip, strings.Join(names, ", "))
	var problems []model.Problem
	for _, user := range users {
		problems = append(problems, user.Service.Problem(issue))
	}
	return problems
}
