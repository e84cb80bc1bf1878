package main

import (
	"context"
	"errors"
	"time"

	"go.uber.org/zap"
	"golang.org/x/sync/errgroup"

	"github.com/fairlead-lb/fairlead/internal/agent"
	"github.com/fairlead-lb/fairlead/internal/config"
	"github.com/fairlead-lb/fairlead/internal/dataplane"
	"github.com/fairlead-lb/fairlead/internal/kube/parse"
	"github.com/fairlead-lb/fairlead/internal/kube/watch"
	"github.com/fairlead-lb/fairlead/internal/linux/host"
	"github.com/fairlead-lb/fairlead/internal/linux/netinfo"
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
	kernel := dataplane.NewDryRun(kernelOf(machine), previousProxy(previous))

	ctx, stop := context.WithTimeout(ctx, dryRunTimeout)
	var watches errgroup.Group
	watches.Go(func() error { return runAll(ctx, []runner{cluster.Run, network.Run}) })
	preview, err := agent.Preview(ctx, agentOptions(cfg), cluster, network, kernel, log)
	stop()
	preview.Leftovers = previous.String()
	return preview, errors.Join(err, watches.Wait())
}
