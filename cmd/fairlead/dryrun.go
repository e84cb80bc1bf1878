package main

import (
	"context"
	"errors"
	"time"

	"go.uber.org/zap"
	"golang.org/x/sync/errgroup"

	"github.com/fairlead-lb/fairlead/internal/admin"
	"github.com/fairlead-lb/fairlead/internal/agent"
	"github.com/fairlead-lb/fairlead/internal/config"
	"github.com/fairlead-lb/fairlead/internal/dataplane"
	"github.com/fairlead-lb/fairlead/internal/kube/parse"
	"github.com/fairlead-lb/fairlead/internal/kube/watch"
	"github.com/fairlead-lb/fairlead/internal/linux/host"
	"github.com/fairlead-lb/fairlead/internal/linux/netinfo"
	"github.com/fairlead-lb/fairlead/internal/model"
	"github.com/fairlead-lb/fairlead/internal/takeover"
)

// dryRunPatience is how long a dry run waits for the API server and the Node.
const dryRunPatience = time.Minute

type noEvents struct{}

func (noEvents) Raise(model.Problem) {}

// dryRun takes no lock and binds no port, so it works beside any proxy.
func dryRun(ctx context.Context, cfg *config.Config, log *zap.Logger) (none admin.Preview, _ error) {
	n, err := host.OpenToRead(cfg.StuckAfter / 3)
	if err != nil {
		return none, err
	}
	defer n.Close()
	leftovers, err := takeover.Survey(ctx)
	if err != nil {
		return none, err
	}
	apiClient, err := connect(cfg.API, log)
	if err != nil {
		return none, err
	}
	cfg.Plan.NoIPv6 = !host.HasIPv6()
	watcher, addrs := watch.NewWatcher(apiClient, parse.Parser(cfg.Parser), cfg.Pod.Namespace, log), netinfo.NewWatcher(log)
	loop := agent.New(cfg, agent.Parts{
		Cluster: watcher, Dataplane: dataplane.New(n.Kernel(nil), cfg.GracefulPeriod), Network: addrs,
		Predecessor: predecessor(leftovers), Events: noEvents{}, Log: log, Now: time.Now,
	})

	ctx, stop := context.WithTimeout(ctx, dryRunPatience)
	var watches errgroup.Group
	watches.Go(func() error { return runAll(ctx, []runner{watcher.Run, addrs.Run}) })
	found, err := loop.Preview(ctx)
	stop()
	return admin.NewPreview(found, leftovers.String()), errors.Join(err, watches.Wait())
}
