package policy

import (
	"fmt"
	"slices"
	"strings"

	"github.com/fairlead-lb/fairlead/internal/model"
)

func (r *review) conditionsOf(rule *rule) []model.Condition {
	conditions := []model.Condition{accepted(rule)}
	if rule.Valid() {
		conditions = append(conditions, r.resolved(rule), r.conflicted(rule))
	}
	if rule.Valid() && rule.BGP != nil && rule.BGP.Aggregate != (model.PerFamily[int]{}) {
		conditions = append(conditions, r.aggregated(rule))
	}
	for i := range conditions {
		conditions[i].Generation = rule.Generation
	}
	return conditions
}

func accepted(rule *rule) model.Condition {
	if rule.Valid() {
		return model.Condition{Type: model.Accepted, Status: true, Reason: "Valid", Message: "The spec is valid."}
	}
	message := "It announces nothing, and keeps its VIPs back, until this is corrected: " + rule.Issues[0].Message
	return model.Condition{Type: model.Accepted, Reason: "Invalid", Message: message}
}

// resolved has the reason of its first fault, and the messages of all.
func (r *review) resolved(rule *rule) model.Condition {
	const keptBack = "Meanwhile it keeps back the load balancer IPs that lie in no pool"
	var reasons, messages []string
	add := func(reason, format string, args ...any) {
		reasons = append(reasons, reason)
		messages = append(messages, fmt.Sprintf(format, args...))
	}
	switch {
	case rule.SelectsByPool() && r.poolsUnknown:
		add("UnknownPool", "The AddressPools cannot be read; apply the CRDs and the roles from the manifests")
	case len(rule.missingPools) > 0:
		add("UnknownPool", "spec.pools: there is no AddressPool %s; create it, or remove the name. %s",
			quoteSome(rule.missingPools), keptBack)
	case len(rule.incompletePools) > 0:
		add("InvalidPool", "The AddressPool %s has addresses that cannot be read; see its status. %s",
			quoteSome(rule.incompletePools), keptBack)
	case rule.lacksPool:
		add("UnknownPool", "spec.poolSelector: no AddressPool matches; label one, or correct the selector. %s",
			keptBack)
	}
	if rule.BGP != nil {
		unknown := slices.DeleteFunc(slices.Clone(rule.BGP.Peers), func(name string) bool { return r.hasPeers[name] })
		if len(unknown) > 0 {
			add("UnknownPeer", "spec.bgp.peers: there is no BGPPeer %s; create it, or remove the name",
				quoteSome(unknown))
		}
	}
	if !r.hasNodes[rule.Advertisement] {
		add("NoNode", "spec.nodeSelector: no Node matches, so it announces nothing; label one, or correct the selector")
	}
	if len(reasons) == 0 {
		const message = "Its pools, peers and nodes exist."
		return model.Condition{Type: model.Resolved, Status: true, Reason: "Found", Message: message}
	}
	return model.Condition{Type: model.Resolved, Reason: reasons[0], Message: strings.Join(messages, ". ") + "."}
}

func quoteSome(names []string) string {
	const maxNamed = 5
	var quoted []string
	for _, name := range names[:min(len(names), maxNamed)] {
		quoted = append(quoted, model.Quote(name))
	}
	if len(names) > maxNamed {
		quoted = append(quoted, fmt.Sprintf("or %d more", len(names)-maxNamed))
	}
	return strings.Join(quoted, ", ")
}

func (r *review) conflicted(rule *rule) model.Condition {
	conflict, found := r.conflicts[rule.Advertisement]
	condition := model.Condition{Type: model.Conflicted, Status: found}
	switch {
	case !found:
		condition.Reason = "NoConflict"
		condition.Message = "No older Advertisement overrides it."
	case conflict.Whole:
		condition.Reason = "TooManyCommunities"
		condition.Message = fmt.Sprintf("spec.bgp.communities: with those of the older %s and any others, the route "+
			"to %s would have more than %d, so this Advertisement adds nothing to it; remove some.",
			conflict.Winner.Object, conflict.prefix, model.MaxAdvertisedCommunities)
	default:
		condition.Reason = "LocalPreference"
		condition.Message = fmt.Sprintf("spec.bgp.localPreference: the older %s wins with %d on the route to %s; "+
			"give both the same, or select other VIPs, nodes or peers.",
			conflict.Winner.Object, conflict.Winner.BGP.LocalPreference.Value, conflict.prefix)
	}
	return condition
}

func (r *review) aggregated(rule *rule) model.Condition {
	aggregate, tooWide := r.tooWide[rule.Advertisement]
	if !tooWide {
		const message = "Each aggregate lies inside its pools."
		return model.Condition{Type: model.Aggregated, Status: true, Reason: "InsidePools", Message: message}
	}
	message := fmt.Sprintf("spec.bgp.aggregate: %s has addresses outside the pools that it selects, "+
		"so the VIPs there keep their host routes; give a longer prefix, or grow the pool.", aggregate)
	return model.Condition{Type: model.Aggregated, Reason: "WiderThanPools", Message: message}
}
