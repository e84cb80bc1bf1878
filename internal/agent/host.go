package agent

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/fairlead-lb/fairlead/internal/model"
)

// Destinations returns every frontend, and one backend of each. It fails until the kernel has them.
func (a *Agent) Destinations(ctx context.Context) (model.Destinations, error) {
	found, err := query(ctx, a, a.destinations)
	if found == nil {
		return model.Destinations{}, cmp.Or(err, ErrFirstPass)
	}
	return *found, nil
}

func (a *Agent) destinations() *model.Destinations {
	if !a.forwarder.Started {
		return nil
	}
	frontends := slices.Collect(a.planner.Keys())
	backends := map[model.FrontendKey]bool{}
	for _, key := range frontends {
		if f := a.planner.Frontend(key); f != nil && len(f.Backends) > 0 {
			backends[model.KeyOf(f.Backends[0].Addr.AddrPort(), key.Protocol)] = true
		}
	}
	return &model.Destinations{Frontends: frontends, Backends: slices.Collect(maps.Keys(backends))}
}

// SetHostProblems takes all that is wrong with the host's own settings, each with its remedy.
// They cost no route: whom a firewall admits is the operator's choice, as with source ranges.
func (a *Agent) SetHostProblems(ctx context.Context, problems []string) error {
	return a.setNodeIssues(ctx, fromHost, func() []model.Issue {
		issues := a.nodeIssues(model.HostMisconfigured, problems)
		if a.options.Plan.NoIPv6 && a.planner.Counts().WithIPv6 > 0 {
			issues = append(issues, model.Issuef(model.HostMisconfigured,
				"node %s serves no Service's IPv6 addresses, since no link had IPv6 when the agent started; "+
					"set net.ipv6.conf.LINK.disable_ipv6=0 for the uplink, boot without ipv6.disable=1, "+
					"and restart the agent", a.options.Plan.NodeName))
		}
		return issues
	})
}

// setNodeIssues replaces the Node's problems of one kind. It calls issues in the control loop.
func (a *Agent) setNodeIssues(ctx context.Context, kind sourceKind, issues func() []model.Issue) error {
	_, err := query(ctx, a, func() struct{} {
		a.problems.Set(problemSource{kind: kind}, a.peers.input.Node.Object().Problems(issues()...))
		return struct{}{}
	})
	return err
}

func (a *Agent) nodeIssues(reason model.EventReason, problems []string) []model.Issue {
	var issues []model.Issue
	for _, problem := range problems {
		issues = append(issues, model.Issuef(reason, "node %s: %s", a.options.Plan.NodeName, problem))
	}
	return issues
}
