package command

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/fairlead-lb/fairlead/internal/cli"
	"github.com/fairlead-lb/fairlead/internal/cli/check"
	"github.com/fairlead-lb/fairlead/internal/cli/explain"
	"github.com/fairlead-lb/fairlead/internal/cli/report"
	"github.com/fairlead-lb/fairlead/internal/cli/target"
	"github.com/fairlead-lb/fairlead/internal/config"
	"github.com/fairlead-lb/fairlead/internal/model"
	"github.com/fairlead-lb/fairlead/internal/status"
)

const namespaceUsage = "`name` of the Service's namespace, if it is not the context's"

func (p Program) newExplain() *cobra.Command {
	cmd := p.newAsking("explain "+target.Usage,
		"Follow a Service from its address to its routers, and name the first broken step and its remedy",
		"it says what that node and its kernel do for the Service, and why")
	s := p.newScope(cmd).withNode().withNamespace(namespaceUsage)
	cmd.Args = oneObject
	cmd.ValidArgsFunction = s.completeServices
	var parser model.ParserSettings
	config.RegisterAgentsParser(cmd.Flags(), &parser)
	return Reporting(cmd, func(args []string) (report.Report, bool, error) {
		if s.asksAgent(cmd.Context()) {
			answer, err := s.explainOnNode(cmd.Context(), args)
			return cli.Explanation(answer), true, err
		}
		f, err := s.findServices(args, parser)
		if err != nil {
			return nil, false, err
		}
		return explain.New(f.inspection, s.node).Explain(f.services, f.target.At), true, nil
	})
}

func (s *scope) explainOnNode(ctx context.Context, args []string) (answer status.Explanation, err error) {
	wanted, err := target.Parse(args, target.Namespaces{Flag: s.namespace(), Default: "default"})
	if err != nil {
		return answer, err
	}
	if wanted.At.IsValid() {
		return s.Agent.Explain(ctx, wanted.Address())
	}
	for _, name := range wanted.Names {
		answer, err = s.Agent.Explain(ctx, name.String())
		if err == nil {
			break
		}
	}
	return answer, err
}

func (p Program) newCheck() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "check " + target.Usage,
		Short: "Exit with 1 if nobody can reach a Service, or if a node's health port disagrees with the slices",
		Args:  oneObject,
	}
	s := p.newScope(cmd).withNode().withNamespace(namespaceUsage)
	cmd.ValidArgsFunction = s.completeServices
	cfg := config.NewCheck(cmd.Flags())
	modes := []string{string(model.ProbeAuto), string(model.ProbeAlways), string(model.ProbeNever)}
	completeFlag(cmd, "probe", cobra.FixedCompletions(modes, cobra.ShellCompDirectiveNoFileComp))
	return Reporting(cmd, func(args []string) (report.Report, bool, error) {
		cfg.Probe.SpeakerOnly = !cfg.Proxy
		cfg.Parser.SpeakerOnly = !cfg.Proxy
		f, err := s.findServices(args, cfg.Parser)
		if err != nil {
			return nil, false, err
		}
		service, err := f.onlyService()
		if err != nil {
			return nil, false, err
		}
		probe := func(ctx context.Context, snapshot check.Snapshot) check.Probes {
			return check.Probe(ctx, snapshot, check.Options(cfg.Probe))
		}
		result := check.Check{
			Inspection: f.inspection, Service: service, At: f.target.At, Node: s.node, Mode: cfg.Mode, Probe: probe,
		}.Run(cmd.Context())
		return result, result.Pass, nil
	})
}

func (f found) onlyService() (*model.InspectedService, error) {
	var names []string
	for _, service := range f.services {
		names = append(names, service.Name.String())
	}
	switch {
	case len(names) > 1:
		return nil, fmt.Errorf("that stands for the Services %s; give one as NAMESPACE/NAME", report.Some(names))
	case f.services[0].Proxied == nil:
		return nil, fmt.Errorf("no node serves %s, which has no ClusterIP or belongs to another proxy", names[0])
	}
	return f.services[0], nil
}
