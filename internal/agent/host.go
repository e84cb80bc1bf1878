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
			backends[model.FrontendKey{AddrPort: f.Backends[0].Addr, Protocol: key.Protocol}] = true
		}
	}
	return &model.Destinations{Frontends: frontends, Backends: slices.Collect(maps.Keys(backends))}
}

// SetHostProblems takes all that is wrong with the host's own settings, each with its remedy.
// They cost no route: whom a firewall admits is the operator's choice, as with source ranges.
func (a *Agent) SetHostProblems(ctx context.Context, problems []string) error {
	_, err := query(ctx, a, func() struct{} {
		a.reportHostProblems(problems)
		return struct{}{}
	})
	return err
}

func (a *Agent) reportHostProblems(problems []string) {
	name := a.options.Plan.NodeName
	var issues []model.Issue
	for _, problem := range problems {
		issues = append(issues, model.Issuef(model.HostMisconfigured, "node %s: %s", name, problem))
	}
	if a.options.Plan.NoIPv6 && a.planner.Counts().WithIPv6 > 0 {
		issues = append(issues, model.Issuef(model.HostMisconfigured,
			"node %s serves no Service's IPv6 addresses, since no link had IPv6 when the agent started; "+
				"set net.ipv6.conf.LINK.disable_ipv6=0 for the uplink, boot without ipv6.disable=1, "+
				"and restart the agent", name))
	}
	a.problems.Set(problemSource{kind: fromHost}, a.peers.input.Node.Object().Problems(issues...))
}
