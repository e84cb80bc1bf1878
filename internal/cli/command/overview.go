package command

import (
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/fairlead-lb/fairlead/internal/cli"
	"github.com/fairlead-lb/fairlead/internal/cli/overview"
	"github.com/fairlead-lb/fairlead/internal/cli/report"
	"github.com/fairlead-lb/fairlead/internal/kube/inspect"
	"github.com/fairlead-lb/fairlead/internal/model"
	"github.com/fairlead-lb/fairlead/internal/status"
)

const namespaceFilterUsage = "show only the Services of the namespace of this `name`, and not those of all"

// view reads the NodeReports, without which there is nothing to show, and the other kinds.
func (s *scope) view(kinds ...model.InspectedKind) (overview.View, error) {
	reader, err := s.connect()
	if err != nil {
		return overview.View{}, err
	}
	return s.viewThrough(reader, kinds...)
}

func (s *scope) viewThrough(reader *inspect.Reader, kinds ...model.InspectedKind) (overview.View, error) {
	in, err := s.read(reader, inspect.Query{
		Kinds:     append(kinds, model.InspectedReports),
		Parser:    model.ParserSettings{NodePorts: model.PortRange{First: 1, Last: 65535}},
		Namespace: s.namespace(),
	})
	if err != nil {
		return overview.View{}, err
	}
	if unread := in.Unread[model.InspectedReports]; unread != nil {
		return overview.View{}, unread
	}
	return overview.New(in, s.node, s.namespace()), nil
}

func (p Program) newStatus() *cobra.Command {
	cmd := p.newAsking("status", "Sum up the cluster, and exit with 1 if something is wrong",
		"it says whether that node is in sync, and exits with 1 if it is not")
	s := p.newScope(cmd).withNode().withNamespace(namespaceFilterUsage)
	return Reporting(cmd, func([]string) (report.Report, bool, error) {
		if s.asksAgent(cmd.Context()) {
			answer, err := p.Agent.Status(cmd.Context())
			return cli.Status(answer), answer.InSync, err
		}
		answer, err := s.clusterStatus()
		return answer, answer.Healthy, err
	})
}

func (s *scope) clusterStatus() (overview.Status, error) {
	reader, err := s.connect()
	if err != nil {
		return overview.Status{}, err
	}
	view, err := s.viewThrough(reader, model.InspectedServices, model.InspectedPeers, model.InspectedPools,
		model.InspectedAdvertisements, model.InspectedLease)
	if err != nil {
		return overview.Status{}, err
	}
	if err := reader.ReadSlices(s.cmd.Context(), view.NeedSlices()); err != nil {
		return overview.Status{}, err
	}
	return view.Status(), nil
}

func (p Program) newPeers() *cobra.Command {
	cmd := p.newAsking("peers", "List the BGP peers with their sessions, and say why any is down",
		"it lists that node's sessions")
	cmd.Args = listsAll(`for one peer, run "kubectl describe bgppeer NAME"`)
	// kubectl takes -n with any kind, and aliases often add it.
	s := p.newScope(cmd).withNode().withNamespace("a namespace's `name`, which is ignored, as peers have none")
	return Reporting(cmd, func([]string) (report.Report, bool, error) {
		if s.asksAgent(cmd.Context()) {
			answer, err := p.Agent.Status(cmd.Context())
			return cli.Peers{Node: answer.Node, Peers: answer.Peers}, true, err
		}
		view, err := s.view(model.InspectedPeers)
		if err != nil {
			return nil, false, err
		}
		return view.Peers(), true, nil
	})
}

func (p Program) newRoutes() *cobra.Command {
	cmd := p.newAsking("routes", "List each VIP with the routers that hear of it, or why none does",
		"it lists each address that this node advertises or withholds, and why")
	cmd.Args = listsAll(`for one Service or VIP, use "explain" in place of "routes"`)
	s := p.newScope(cmd).withNode().withNamespace(namespaceFilterUsage)
	return Reporting(cmd, func([]string) (report.Report, bool, error) {
		if s.asksAgent(cmd.Context()) {
			answer, err := p.Agent.Routes(cmd.Context())
			answer.Routes = slices.DeleteFunc(answer.Routes, func(route status.Route) bool {
				return s.namespace() != "" && !strings.HasPrefix(route.Service, s.namespace()+"/")
			})
			return cli.Routes(answer), true, err
		}
		view, err := s.view(model.InspectedServices, model.InspectedPeers)
		if err != nil {
			return nil, false, err
		}
		return view.Routes(), true, nil
	})
}

// newAsking returns a command that on a node asks the agent, to the effect that onNode describes.
func (p Program) newAsking(use, short, onNode string) *cobra.Command {
	cmd := &cobra.Command{Use: use, Short: short, Args: NoArgs, ValidArgsFunction: cobra.NoFileCompletions}
	if p.Agent != nil {
		cmd.Long = short + ".\n\nOn a node, or in an agent's Pod, " + onNode + ".\n" +
			"There, --kubeconfig, --context, --node or -A makes it ask the cluster instead."
	}
	return cmd
}
