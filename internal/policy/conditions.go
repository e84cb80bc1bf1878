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
	conditions = slices.Insert(conditions, 0, ready(conditions))
	for i := range conditions {
		conditions[i].Generation = rule.Generation
	}
	return conditions
}

// ready repeats the first fault of the details.
func ready(details []model.Condition) model.Condition {
	for _, detail := range details {
		wanted := model.ConditionTrue
		if detail.Type == model.Conflicted {
			wanted = model.ConditionFalse
		}
		if detail.Status != wanted {
			return failed(model.ReadyCondition, detail.Reason, detail.Message)
		}
	}
	return met(model.ReadyCondition, "Valid", "The spec is valid, and all that it names exists.")
}

func met(kind model.ConditionType, reason, message string) model.Condition {
	return model.Condition{Type: kind, Status: model.ConditionTrue, Reason: reason, Message: message}
}

func failed(kind model.ConditionType, reason, message string) model.Condition {
	return model.Condition{Type: kind, Status: model.ConditionFalse, Reason: reason, Message: message}
}

func accepted(rule *rule) model.Condition {
	if rule.Valid() {
		return met(model.Accepted, "Valid", "The spec is valid.")
	}
	message := "It announces nothing, and keeps its VIPs back, until this is corrected: " + rule.Issues[0].Message
	return failed(model.Accepted, "Invalid", message)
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
		return met(model.Resolved, "Found", message)
	}
	return failed(model.Resolved, reasons[0], strings.Join(messages, ". ")+".")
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
	condition := model.Condition{Type: model.Conflicted, Status: model.ConditionTrue}
	switch {
	case !found:
		condition.Status = model.ConditionFalse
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
		return met(model.Aggregated, "InsidePools", message)
	}
	message := fmt.Sprintf("spec.bgp.aggregate: %s has addresses outside the pools that it selects, "+
		"so the VIPs there keep their host routes; give a longer prefix, or grow the pool.", aggregate)
	return failed(model.Aggregated, "WiderThanPools", message)
}
