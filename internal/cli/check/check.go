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
	"github.com/fairlead-lb/fairlead/internal/cli/target"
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
	Probe func(context.Context, Snapshot) Probes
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
	cluster := diagnose.Sum(c.Inspection.ReportedCluster)
	if c.Mode == model.ProbeNever {
		r.Notes = append(r.Notes, "the health ports were not probed, as --probe is never")
	} else {
		c.probe(ctx, &r, cluster)
	}
	r.probesAlone = r.Probed && r.Reason == diagnose.NoAgent && mayServeUnreported(cluster)
	if r.probesAlone {
		r.Notes = append(r.Notes, "routes and BGP sessions were not seen, as "+c.whyUnreported(cluster))
	}
	c.judge(&r)
	return r
}

func (c Check) probe(ctx context.Context, r *Result, cluster *diagnose.Cluster) {
	snapshot := Snapshot{Reports: map[string]*model.NodeReport{}}
	snapshot.ServiceState = model.ServiceState{Service: c.Service.Proxied, Slices: c.Service.Slices}
	snapshot.Nodes = slices.DeleteFunc(slices.Clone(c.Inspection.Hosts), func(host model.AddressedNode) bool {
		return c.Node != "" && host.Name != c.Node
	})
	for _, current := range cluster.Current {
		snapshot.Reports[current.Node] = current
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
	case !r.Works(), !byHealthPort:
		r.Probed = false
		r.noRoute = true
		r.Notes = append(r.Notes, "the health ports were not probed, as no node can be reached from here")
	default:
		// From here, a firewall that keeps the load balancer out looks the same as a missing route.
		r.Notes = append(r.Notes, "the Service depends on its health port, which no node answers; if this machine "+
			"has no route to the nodes, run this beside the load balancer, or pass --probe=never")
	}
}

// mayServeUnreported reports whether the silent nodes may have agents that work: those of the first release, those
// under its manifests, or any, for a user who may not read reports. An agent whose report has expired is not such.
func mayServeUnreported(cluster *diagnose.Cluster) bool {
	needsAgent := func(node string) bool { return explain.NeedsAgent(cluster, node) }
	return len(cluster.Expired) == 0 && (len(cluster.Current) == 0 || slices.ContainsFunc(cluster.Silent, needsAgent))
}

func (c Check) whyUnreported(cluster *diagnose.Cluster) string {
	if unread := c.Inspection.Unread[model.InspectedReports]; unread != nil {
		return unread.Error()
	}
	if len(cluster.Current) > 0 {
		return "no agent has written a NodeReport on " + report.Some(cluster.Silent)
	}
	return "no agent has written a NodeReport"
}

func (c Check) judge(r *Result) {
	wrong := 0
	for _, node := range r.Nodes {
		if r.Probed && !node.Agrees {
			wrong++
		}
	}
	throughOneNode := c.Node != "" || target.NodeAt(c.Inspection, c.At.Addr()) != ""
	switch {
	case r.Verdict == explain.Broken && throughOneNode:
		r.summary = "nobody can reach it through this node"
	case r.Verdict == explain.Broken:
		r.summary = "nobody can reach it"
	case r.Verdict == explain.Unknown && r.noRoute:
		r.summary = "nothing could be probed, and it is not known to be reachable"
	case r.Verdict == explain.Unknown && !r.probesAlone:
		r.summary = "it is not known to be reachable"
	case len(c.Inspection.Hosts) == 0:
		r.summary = "the cluster has no Node"
	case wrong > 0:
		r.summary = fmt.Sprintf("the health port is wrong on %d of %s", wrong, model.Count(len(r.Nodes), "node"))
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
