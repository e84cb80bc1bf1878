package main

import (
	"context"
	"errors"
	"time"

	"go.uber.org/zap"
	"golang.org/x/sync/errgroup"

	"github.com/fairlead-lb/fairlead/internal/agent"
	"github.com/fairlead-lb/fairlead/internal/bgp"
	"github.com/fairlead-lb/fairlead/internal/config"
	"github.com/fairlead-lb/fairlead/internal/dataplane"
	"github.com/fairlead-lb/fairlead/internal/kube/parse"
	"github.com/fairlead-lb/fairlead/internal/kube/watch"
	"github.com/fairlead-lb/fairlead/internal/linux/host"
	"github.com/fairlead-lb/fairlead/internal/linux/netinfo"
	"github.com/fairlead-lb/fairlead/internal/model"
	"github.com/fairlead-lb/fairlead/internal/status"
	"github.com/fairlead-lb/fairlead/internal/takeover"
)

// dryRunTimeout is how long a dry run waits for the API server and the Node.
const dryRunTimeout = time.Minute

// dryRun takes no lock and binds no port, so it works beside any proxy.
func dryRun(ctx context.Context, cfg *config.Config, log *zap.Logger) (status.Preview, error) {
	machine, err := host.OpenToRead(callTimeout(cfg))
	if err != nil {
		return status.Preview{}, err
	}
	defer machine.Close()
	previous, err := takeover.Survey(ctx)
	if err != nil {
		return status.Preview{}, err
	}
	apiClient, err := connect(cfg.API, log)
	if err != nil {
		return status.Preview{}, err
	}
	cluster := watch.NewWatcher(apiClient, parse.Parser(cfg.Parser), cfg.Pod.Namespace, log)
	network := netinfo.NewWatcher(log)
	deps := agent.PreviewDeps{
		Cluster:       cluster,
		Network:       network,
		Kernel:        dataplane.NewDryRun(kernelOf(machine), previousProxy(previous)),
		OtherSpeakers: otherSpeakers(ctx, cfg, log),
		Log:           log,
	}

	ctx, stop := context.WithTimeout(ctx, dryRunTimeout)
	var watches errgroup.Group
	watches.Go(func() error { return runAll(ctx, []runner{cluster.Run, network.Run}) })
	preview, err := agent.Preview(ctx, agentOptions(cfg), deps)
	stop()
	preview.Leftovers = previous.String()
	return preview, errors.Join(err, watches.Wait())
}

// otherSpeakers finds none beside an agent, whose sessions would pass for another speaker's. Its status has them.
func otherSpeakers(ctx context.Context, cfg *config.Config, log *zap.Logger) bgp.OtherSpeakers {
	_, err := localAgent.Status(ctx)
	if err == nil {
		return bgp.OtherSpeakers{YieldTo: model.YieldToNone}
	}
	return bgp.OtherSpeakers{YieldTo: cfg.BGP.YieldTo, Log: log}
}
