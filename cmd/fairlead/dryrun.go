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
	"github.com/fairlead-lb/fairlead/internal/external"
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
	if cfg.Plan.SpeakerOnly {
		failure := external.Check(ctx, cfg.OtherProxy, external.AskHealthz)
		deps := agent.PreviewDeps{Kernel: external.DryRun{}, OtherProxyErr: failure, Log: log}
		preview, err := previewWith(ctx, cfg, deps)
		preview.OtherProxy = new(external.Describe(cfg.OtherProxy, failure))
		return preview, err
	}
	machine, err := host.OpenToRead(callTimeout(cfg))
	if err != nil {
		return status.Preview{}, err
	}
	defer machine.Close()
	previous, err := takeover.Survey(ctx)
	if err != nil {
		return status.Preview{}, err
	}
	kernel := dataplane.NewDryRun(kernelOf(machine), previousProxy(previous))
	preview, err := previewWith(ctx, cfg, agent.PreviewDeps{Kernel: kernel, Log: log})
	preview.Leftovers = previous.String()
	return preview, err
}

// previewWith adds the cluster, the network and the other speakers to deps.
func previewWith(ctx context.Context, cfg *config.Config, deps agent.PreviewDeps) (status.Preview, error) {
	log := deps.Log
	apiClient, err := connect(cfg.API, log)
	if err != nil {
		return status.Preview{}, err
	}
	cluster := watch.NewWatcher(apiClient, parse.Parser(cfg.Parser), cfg.Pod.Namespace, log)
	network := netinfo.NewWatcher(log)
	deps.Cluster = cluster
	deps.Network = network
	deps.OtherSpeakers = otherSpeakers(ctx, cfg, log)

	ctx, stop := context.WithTimeout(ctx, dryRunTimeout)
	var watches errgroup.Group
	watches.Go(func() error { return runAll(ctx, []runner{cluster.Run, network.Run}) })
	preview, err := agent.Preview(ctx, agentOptions(cfg), deps)
	stop()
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
