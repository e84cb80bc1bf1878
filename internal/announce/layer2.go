package announce

import (
	"slices"
	"strings"

	"github.com/fairlead-lb/fairlead/internal/model"
	"github.com/fairlead-lb/fairlead/internal/status"
)

// Layer2Only reports whether the Advertisements have this node announce the VIP by ARP or NDP, and in no other way.
func (r Route) Layer2Only() bool { return !r.Layer2.IsZero() && len(r.announcement.BGP) == 0 }

// AddOwners adds to a description who answers for a layer 2 VIP. It is advertised if this node does.
func (r Route) AddOwners(route *status.Route, owners []model.Layer2Owner) {
	var phrases []string
	for _, owner := range owners {
		route.Layer2 = append(route.Layer2, status.Layer2Owner{Link: owner.Link, Node: owner.Node})
		phrases = append(phrases, describeOwner(owner))
	}
	who := strings.Join(phrases, ", and ")
	if len(owners) == 0 {
		who = "this node can answer for it on no link; see \"fairlead status\""
	}

	ownedHere := slices.ContainsFunc(owners, func(owner model.Layer2Owner) bool { return owner.Here })
	answersHere := ownedHere && r.Reason.Advertised()
	if answersHere {
		route.Advertised = true
		route.Code = r.Reason.Code()
	}
	switch {
	case !r.Reason.Advertised() || !r.Layer2Only():
		route.Reason += "; " + who
	case answersHere:
		route.Reason = r.Reason.String() + "; " + who
	case len(owners) == 0:
		route.Code = string(model.CodeNoLink)
		route.Reason = r.Reason.String() + ", but " + who
	default:
		route.Code = string(model.CodeStandby)
		route.Reason = r.Reason.String() + ", but " + who
	}
}

func describeOwner(owner model.Layer2Owner) string {
	switch {
	case owner.Here:
		return "this node answers on " + owner.Link
	case owner.Silent:
		return owner.Node + " keeps it on " + owner.Link + " while its agent is silent"
	case owner.Node == "":
		return "no node answers on " + owner.Link
	}
	return owner.Node + " answers on " + owner.Link
}
