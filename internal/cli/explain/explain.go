package explain

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"

	"github.com/fairlead-lb/fairlead/internal/cli/report"
	"github.com/fairlead-lb/fairlead/internal/diagnose"
	"github.com/fairlead-lb/fairlead/internal/model"
	"github.com/fairlead-lb/fairlead/internal/plan"
)

// Explanation is the answer of explain for a cluster. Its conclusion is the worst of its Services'.
type Explanation struct {
	report.Scope
	Conclusion
	Services []Service `json:"services"`
}

// Service has the chain of the Service's worst address, and those of its others.
type Service struct {
	Name string `json:"name"`
	Chain
	Others   []Chain   `json:"otherAddresses"`
	Nodes    []Node    `json:"nodes"`
	Problems []Problem `json:"problems"`
	Notes    []string  `json:"notes,omitempty"`
	// KernelCommand shows what one node's kernel has.
	KernelCommand string `json:"kernelCommand,omitempty"`
}

// Node is one node's part in a chain.
type Node struct {
	Name      string `json:"name"`
	Reports   bool   `json:"reports"`
	Endpoints int    `json:"endpoints"` // those that can take connections
	// Code is empty unless the node has reported on the address.
	Code    model.RouteCode `json:"code,omitempty"`
	Routers []netip.Addr    `json:"routers,omitempty"`
	Layer2  bool            `json:"layer2,omitempty"`
}

// Explainer explains the Services of one cluster.
type Explainer struct {
	inspection *model.Inspection
	cluster    *diagnose.Cluster
	node       string
	planners   map[*model.InspectedService]*plan.Planner
}

// New returns an Explainer for the chains through one node, or through all if it is empty.
func New(in *model.Inspection, node string) *Explainer {
	return &Explainer{
		inspection: in,
		cluster:    diagnose.Sum(in.ReportedCluster),
		node:       node,
		planners:   map[*model.InspectedService]*plan.Planner{},
	}
}

// Explain explains Services that have their slices. If at is valid, only that address of theirs counts.
func (e *Explainer) Explain(services []*model.InspectedService, at netip.AddrPort) Explanation {
	out := Explanation{Scope: report.Scope{Cluster: e.inspection.Cluster, Node: e.node}}
	var chains []Chain
	for _, service := range services {
		explained := e.explainService(service, at)
		out.Services = append(out.Services, explained)
		chains = append(chains, explained.Chain)
	}
	out.Conclusion = chains[worst(chains)].Conclusion
	return out
}

func (e *Explainer) explainService(service *model.InspectedService, at netip.AddrPort) Service {
	entries := entriesOf(service)
	if at.IsValid() {
		entries = []entry{entryAt(service, at)}
	}
	var walks []*walk
	var chains []Chain
	for _, entry := range entries {
		w := e.newWalk(service, entry)
		walks = append(walks, w)
		chains = append(chains, w.chain())
	}
	shown := worst(chains)
	out := Service{Name: service.Name.String(), Chain: chains[shown], Nodes: walks[shown].nodes()}
	out.Others = slices.Delete(chains, shown, shown+1)

	if walks[shown].stored {
		out.Notes = append(out.Notes, fmt.Sprintf("the Service's condition %s stands in for the reports, as %s",
			model.Announced, e.inspection.Unread[model.InspectedReports]))
	}
	if note, missing := missingFamily(service); missing {
		out.Notes = append(out.Notes, note)
	}
	problems, complete := e.problemsOf(service)
	out.Problems = problems
	if !complete && len(e.cluster.Current) > 0 {
		out.Notes = append(out.Notes, "the nodes have more problems than their reports hold, so also "+seeEvents)
	}
	for _, kind := range []model.InspectedKind{model.InspectedServices, model.InspectedPeers} {
		if unread := e.inspection.Unread[kind]; unread != nil {
			out.Notes = append(out.Notes, "a cause may be missed, as "+unread.Error())
		}
	}
	if e.node != "" {
		out.KernelCommand = e.kernelCommand(service.Name)
	}
	return out
}

func (w *walk) nodes() []Node {
	nodes := []Node{}
	for _, host := range w.inspection.Hosts {
		if w.node != "" && host.Name != w.node {
			continue
		}
		node := Node{Name: host.Name, Endpoints: w.endpoints.nodes[host.Name]}
		if r := w.cluster.Report(host.Name); r != nil {
			outcome, _ := r.OutcomeOf(w.addr)
			node.Reports = true
			node.Code = outcome.Code
			node.Routers = outcome.Routers
			node.Layer2 = outcome.Layer2
		}
		nodes = append(nodes, node)
	}
	return nodes
}

// kernelCommand has the shell find the Pod, so that explain needs no right to Pods.
func (e *Explainer) kernelCommand(service model.NamespacedName) string {
	kubectl := "kubectl -n " + cmp.Or(e.inspection.Allocator.Namespace, "fairlead-system")
	pod := kubectl + " get pod -l app.kubernetes.io/name=fairlead --field-selector spec.nodeName=" + e.node +
		" -o name | head -1"
	return fmt.Sprintf(`%s exec "$(%s)" -c agent -- fairlead explain %s`, kubectl, pod, service)
}
