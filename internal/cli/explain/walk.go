package explain

import (
	"maps"
	"slices"

	"github.com/fairlead-lb/fairlead/internal/cli/target"
	"github.com/fairlead-lb/fairlead/internal/diagnose"
	"github.com/fairlead-lb/fairlead/internal/model"
)

// walk is the state of following one chain.
type walk struct {
	*Explainer
	service *model.InspectedService
	entry
	// node is the only one that counts, if it is set.
	node string
	// ofNode says that the address is a node's own.
	ofNode bool

	// announced is what the reports say of the address. Its Link tells which step shows it.
	announced diagnose.Finding
	// stored says that announced is from the Service's condition instead.
	stored    bool
	endpoints endpointSurvey
}

func (e *Explainer) newWalk(service *model.InspectedService, at entry) *walk {
	w := &walk{Explainer: e, service: service, entry: at, node: e.node}
	if owner := target.NodeAt(e.inspection, at.addr); owner != "" && at.kind != model.ClusterIP {
		w.ofNode = true
		if w.node == "" {
			w.node = owner
		}
	}
	if service.Proxied != nil {
		w.endpoints = surveyEndpoints(service, at)
		w.announced, w.stored = w.storedFault()
		if !w.stored {
			w.announced = w.findAnnouncement()
		}
	}
	return w
}

func (w *walk) chain() Chain {
	judges := [...]func() Step{
		diagnose.AddressLink:      w.addressStep,
		diagnose.EndpointsLink:    w.endpointsStep,
		diagnose.KernelLink:       w.kernelStep,
		diagnose.AnnouncementLink: w.announcementStep,
		diagnose.SessionLink:      w.sessionStep,
		diagnose.HealthPortLink:   w.healthStep,
	}
	chain := Chain{Address: w.address(), Kind: w.kind.String(), ByHealthPort: w.byHealthPort()}
	chain.Conclusion = Conclusion{Verdict: OK}
	for link, judge := range judges {
		s := Step{State: NotReached}
		if chain.Works() {
			s = judge()
		}
		s.Link = diagnose.Link(link).String()
		chain.Links = append(chain.Links, s)
		if s.State.severity() > chain.Verdict.severity() {
			chain.Conclusion = Conclusion{s.State, s.Reason, s.Link, s.Detail, s.Remedy}
		}
	}
	if chain.Works() {
		chain.Reason = w.announced.Reason
		chain.admitted = w.admitted()
	}
	return chain
}

// reportedFault returns the step for the reports' finding, if they say that the chain ends at the link.
func (w *walk) reportedFault(link diagnose.Link) (Step, bool) {
	ends := !w.announced.Holds() && w.isRequested() && w.announced.Link == link
	return stopAt(w.announced), ends
}

// isRequested reports whether Fairlead is to announce the address.
func (w *walk) isRequested() bool { return w.announced.Reason != diagnose.NotRequested }

func (w *walk) atNodeAddrs() bool {
	return w.ofNode || w.kind == model.NodePort || w.kind == model.LoadBalancerIP && w.service.Proxied.UsesNodeAddrs
}

func (w *walk) byHealthPort() bool {
	return w.service.Proxied != nil && w.kind == model.LoadBalancerIP && !w.isRequested() && !w.atNodeAddrs()
}

func (w *walk) isLocal() bool { return w.service.Proxied.Policy(w.kind) == model.PolicyLocal }

// candidates splits the nodes that have a part in serving the address into those that report, and the others.
func (w *walk) candidates() (reports []*model.NodeReport, silent []string) {
	var nodes []string
	switch {
	case w.node != "":
		nodes = []string{w.node}
	case w.isLocal():
		nodes = slices.Sorted(maps.Keys(w.endpoints.nodes))
	default:
		nodes = slices.Sorted(maps.Keys(w.cluster.Nodes))
	}
	for _, node := range nodes {
		if report := w.cluster.Report(node); report != nil {
			reports = append(reports, report)
		} else {
			silent = append(silent, node)
		}
	}
	return reports, silent
}

// onNode is the finding on one node's announcement.
func (w *walk) onNode(report *model.NodeReport) diagnose.Finding {
	return w.cluster.OnNode(report.Node, w.addr, w.service.Name)
}
