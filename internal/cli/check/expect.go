package check

import (
	"fmt"
	"net/http"
	"net/netip"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/fairlead-lb/fairlead/internal/announce"
	"github.com/fairlead-lb/fairlead/internal/model"
	"github.com/fairlead-lb/fairlead/internal/plan"
)

// expect decides as the node's agent would, if its kernel had the whole plan.
func (o Options) expect(s model.ServiceState, host model.AddressedNode, family model.Family) (Answer, string) {
	if o.SpeakerOnly {
		host.Node = undrained(*host.Node)
	}
	settings := model.PlanSettings{NodeName: host.Name, DrainOnCordon: o.DrainOnCordon}
	planner := plan.New(settings)
	planner.SetNode(host.Name, host.Node)
	planner.SetService(s.Service.Name, s)
	planner.SetLinkAddrs(linkAddrs(host.Node, family))
	decider := announce.New(announce.Options{Plan: settings, AssumeServed: true}, planner)
	decider.SetNode(host.Name, host.Node)
	decider.Replanned(planner.ReplanAll(), time.Time{})
	decider.Decide()

	answer := Answer{Status: http.StatusServiceUnavailable}
	if port := decider.HealthAnswer(s.Service.HealthPort); port != nil {
		health := port.Families[family]
		answer.LocalEndpoints = health.LocalEndpoints
		if health.Reason == model.NoLocalEndpoints {
			return answer, fmt.Sprintf("the node has no Ready %s endpoint", family)
		}
		if !health.Passes() {
			return answer, health.Reason.String()
		}
	} else if reason, ineligible := decider.Ineligible(); ineligible {
		return answer, reason.String()
	}
	answer.Status = http.StatusOK
	if host.ExcludedFromLB {
		return answer, "its label " + corev1.LabelNodeExcludeBalancers +
			" keeps load balancers and, by default, routes away"
	}
	return answer, ""
}

// undrained is a Node as another proxy sees it. A speaker-only agent's drain fails no health check.
func undrained(node model.Node) *model.Node {
	node.Drained = false
	node.Cordoned = false
	node.ShuttingDown = false
	return &node
}

// linkAddrs guesses a node's addresses. One that is probed in a family has an address in it, listed or not.
func linkAddrs(node *model.Node, family model.Family) []netip.Addr {
	if slices.ContainsFunc(node.Addrs, func(addr netip.Addr) bool { return model.FamilyOf(addr) == family }) {
		return node.Addrs
	}
	unlisted := model.PerFamily[netip.Addr]{netip.IPv4Unspecified(), netip.IPv6Unspecified()}
	return append(slices.Clip(node.Addrs), unlisted[family])
}
