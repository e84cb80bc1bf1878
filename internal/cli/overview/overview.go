// Package overview lays out a whole cluster from its nodes' reports: status, peers and routes.
package overview

import (
	"fmt"
	"slices"

	"github.com/fairlead-lb/fairlead/internal/cli/report"
	"github.com/fairlead-lb/fairlead/internal/diagnose"
	"github.com/fairlead-lb/fairlead/internal/model"
)

// View is the part of a cluster that a command was asked about.
type View struct {
	inspection *model.Inspection
	cluster    *diagnose.Cluster
	// node and namespace are empty for all.
	node, namespace string
}

// New returns the view of a node and of a namespace's Services. Either is empty for all.
func New(in *model.Inspection, node, namespace string) View {
	return View{inspection: in, cluster: diagnose.Sum(in.ReportedCluster), node: node, namespace: namespace}
}

func (v View) scope() report.Scope { return report.Scope{Cluster: v.inspection.Cluster, Node: v.node} }

func (v View) hasNode(name string) bool { return v.node == "" || v.node == name }

// reports returns those that count, in the order of their nodes.
func (v View) reports() []*model.NodeReport {
	return slices.DeleteFunc(slices.Clone(v.cluster.Current), func(r *model.NodeReport) bool {
		return !v.hasNode(r.Node)
	})
}

func (v View) silent() []string {
	return slices.DeleteFunc(slices.Clone(v.cluster.Silent), func(node string) bool { return !v.hasNode(node) })
}

func (v View) services() []*model.InspectedService {
	return slices.DeleteFunc(slices.Clone(v.inspection.Services), func(s *model.InspectedService) bool {
		return v.namespace != "" && s.Name.Namespace != v.namespace
	})
}

// silenceNote says which nodes a table leaves out.
func (v View) silenceNote() []string {
	silent := v.silent()
	if len(silent) == 0 {
		return nil
	}
	return []string{fmt.Sprintf("no agent reports on %s, so what is sent from there is not known", report.Some(silent))}
}

// unreadNotes says which of the kinds could not be read.
func (v View) unreadNotes(kinds ...model.InspectedKind) []string {
	var notes []string
	for _, kind := range kinds {
		if unread := v.inspection.Unread[kind]; unread != nil {
			notes = append(notes, unread.Error())
		}
	}
	return notes
}

func namespaceText(namespace string) string {
	if namespace == "" {
		return "all namespaces"
	}
	return "the namespace " + namespace
}
