package diagnose

import (
	"fmt"
	"slices"
	"strings"

	"github.com/fairlead-lb/fairlead/internal/model"
)

// MistypedClass is the finding on a Service whose class is [model.LoadBalancerClass.Mistyped].
func MistypedClass(class model.LoadBalancerClass) Finding {
	return Finding{
		Status: model.ConditionFalse,
		Reason: UnknownClass,
		Link:   AddressLink,
		Cause: fmt.Sprintf("spec.loadBalancerClass: %s is no class of Fairlead's, so it gives the Service no address",
			model.Quote(string(class))),
		Remedy: fmt.Sprintf("the field cannot be edited, so create the Service again with %s or %s",
			model.PoolClass, model.NodeAddressClass),
	}
}

// Address says which pool a Service's addresses are from, or why it has none.
func Address(class model.LoadBalancerClass, assignment model.Assignment) Finding {
	var messages []string
	for _, issue := range assignment.Issues {
		messages = append(messages, issue.Message)
	}
	issues := strings.Join(slices.Compact(messages), ". Also, ") // each family may have the same
	switch {
	case len(assignment.Addrs) > 0 && issues == "":
		return holds(Assigned, "%s", describeAddrs(class, assignment))
	case len(assignment.Addrs) > 0:
		return holds(AssignedWithProblem, "%s, but %s", describeAddrs(class, assignment), issues)
	case issues != "":
		return Finding{Status: model.ConditionFalse, Reason: Reason(assignment.Issues[0].Reason), Cause: issues}
	}
	return Finding{Status: model.ConditionUnknown, Reason: Pending, Cause: "the allocator has given it no address yet"}
}

func describeAddrs(class model.LoadBalancerClass, assignment model.Assignment) string {
	if class == model.NodeAddressClass {
		return "it has the nodes' own addresses"
	}
	var phrases []string
	for i, addr := range assignment.Addrs {
		if pool := assignment.Pools[i]; pool == "" {
			phrases = append(phrases, fmt.Sprintf("%s is in no pool", addr))
		} else {
			phrases = append(phrases, fmt.Sprintf("%s is from AddressPool %s", addr, pool))
		}
	}
	return strings.Join(phrases, ", and ")
}

// Pool says whether an AddressPool is in order. A full one is: it does what it was made for.
func Pool(usage model.PoolUsage) Finding {
	if usage.Problem != (model.Issue{}) {
		reason := Invalid
		if usage.Problem.Reason == model.PoolOverlap {
			reason = Reason(model.PoolOverlap)
		}
		return Finding{Status: model.ConditionFalse, Reason: reason, Cause: usage.Problem.Message}
	}
	if slices.Contains(usage.Free[:], "0") {
		return holds(Valid, "the spec is valid, and it has run out of addresses in a family")
	}
	return holds(Valid, "the spec is valid")
}
