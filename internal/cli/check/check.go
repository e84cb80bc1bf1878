// Package check says whether a Service can be reached. It takes the verdict of explain, then asks every node for the
// Service's health as an external load balancer would, and compares the answers with what the API server says.
package check

import (
	"context"
	"fmt"
	"net/netip"
	"slices"

	"github.com/fairlead-lb/fairlead/internal/cli/explain"
	"github.com/fairlead-lb/fairlead/internal/cli/report"
	"github.com/fairlead-lb/fairlead/internal/diagnose"
	"github.com/fairlead-lb/fairlead/internal/model"
)

// Check is the command, for one Service that has its slices.
type Check struct {
	Inspection *model.Inspection
	Service    *model.InspectedService
	// At, if valid, is the only address that counts, and Node, if set, the only node.
	At   netip.AddrPort
	Node string
	Mode model.ProbeMode
	// Probe asks the nodes. It is not called if the mode is never.
	Probe func(context.Context, model.ServiceSnapshot) Probes
}

// Run comes to the verdict.
func (c Check) Run(ctx context.Context) Result {
	explanation := explain.New(c.Inspection, c.Node).Explain([]*model.InspectedService{c.Service}, c.At)
	r := Result{
		Scope:      explanation.Scope,
		Service:    c.Service.Name.String(),
		Conclusion: explanation.Conclusion,
		Probes:     Probes{Nodes: []NodeResult{}},
		explained:  explanation.Services[0],
	}
	r.Notes = r.explained.Notes
	if c.Mode == model.ProbeNever {
		r.Notes = append(r.Notes, "the health ports were not probed, as --probe is never")
	} else {
		c.probe(ctx, &r)
	}
	c.judge(&r)
	return r
}

// hasNoReports is so under the first release's agents or manifests, and for a user who may not read them.
func (c Check) hasNoReports() bool { return len(c.Inspection.Reports) == 0 }

func (c Check) probe(ctx context.Context, r *Result) {
	snapshot := model.ServiceSnapshot{
		ServiceState: model.ServiceState{Service: c.Service.Proxied, Slices: c.Service.Slices},
		Nodes: slices.DeleteFunc(slices.Clone(c.Inspection.Hosts), func(host model.AddressedNode) bool {
			return c.Node != "" && host.Name != c.Node
		}),
	}
	r.Probes = c.Probe(ctx, snapshot)
	r.Probed = true
	if len(r.Nodes) == 0 || slices.ContainsFunc(r.Nodes, func(n NodeResult) bool { return n.reached }) {
		return
	}
	byHealthPort := r.explained.ByHealthPort ||
		slices.ContainsFunc(r.explained.Others, func(chain explain.Chain) bool { return chain.ByHealthPort })
	switch {
	case c.Mode == model.ProbeAlways:
	case r.Verdict == explain.Broken, !byHealthPort && !c.hasNoReports():
		r.Probed = false
		r.Notes = append(r.Notes, "the health ports were not probed, as no node can be reached from here")
	case byHealthPort && !c.hasNoReports():
		// From here, a firewall that keeps the load balancer out looks the same as a missing route.
		r.Notes = append(r.Notes, "the Service depends on its health port, which no node answers; if this machine "+
			"has no route to the nodes, run this beside the load balancer, or pass --probe=never")
	}
}

func (c Check) judge(r *Result) {
	wrong := 0
	for _, node := range r.Nodes {
		if r.Probed && !node.Agrees {
			wrong++
		}
	}
	r.probesAlone = c.hasNoReports() && r.Reason == diagnose.NoAgent && r.Probed
	if r.probesAlone {
		why := "no agent has written a NodeReport"
		if unread := c.Inspection.Unread[model.InspectedReports]; unread != nil {
			why = unread.Error()
		}
		r.Notes = append(r.Notes, "routes and BGP sessions were not seen, as "+why)
	}
	switch {
	case r.Verdict == explain.Broken && c.Node != "":
		r.summary = "nobody can reach it through this node"
	case r.Verdict == explain.Broken:
		r.summary = "nobody can reach it"
	case r.Verdict == explain.Unknown && !r.probesAlone:
		r.summary = "it is not known to be reachable"
	case len(c.Inspection.Hosts) == 0:
		r.summary = "the cluster has no Node"
	case wrong > 0:
		r.summary = fmt.Sprintf("the health port is wrong on %d of %s", wrong, report.Count(len(r.Nodes), "node"))
	case r.Probed && r.Serving == 0 && (r.probesAlone || r.explained.ByHealthPort):
		r.summary = "no node says 200, so nobody can reach it from outside"
	case r.probesAlone:
		r.Pass = true
		r.summary = "its health ports agree with the EndpointSlices"
	case r.Reason == diagnose.Announced:
		r.Pass = true
		r.summary = "it is served and announced"
	default:
		r.Pass = true
		r.summary = "the nodes serve it, and Fairlead is not to announce it"
	}
}
