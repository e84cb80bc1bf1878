package main

import (
	"context"
	"os"
	"runtime/debug"
	"time"

	"github.com/spf13/cobra"
	"go.uber.org/zap"
	"golang.org/x/sync/errgroup"

	"github.com/fairlead-lb/fairlead/internal/cli"
	"github.com/fairlead-lb/fairlead/internal/config"
	"github.com/fairlead-lb/fairlead/internal/kube/client"
	"github.com/fairlead-lb/fairlead/internal/linux/host"
	"github.com/fairlead-lb/fairlead/internal/logging"
	"github.com/fairlead-lb/fairlead/internal/takeover"
)

func newRun() *cobra.Command {
	cmd := &cobra.Command{Use: "run", Short: "Run the agent", Args: noArgs}
	flags := config.NewFlags(cmd.Flags())
	format := outputFlag(cmd, "how --dry-run prints: table or json")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		cfg, err := flags.Config()
		if err != nil {
			return err
		}
		log := logging.NewNonBlocking(cfg.Log)
		defer func() { _ = log.Sync() }() // if it fails, nobody would read of it
		logConfig(cfg, log)
		if !cfg.DryRun {
			return run(cmd.Context(), cfg, log)
		}
		preview, err := dryRun(cmd.Context(), cfg, log)
		if err != nil {
			return err
		}
		return format.Write(cmd.OutOrStdout(), cli.Preview(preview))
	}
	return cmd
}

func logConfig(cfg *config.Config, log *zap.Logger) {
	if cfg.File != "" {
		log.Info("Read kube-proxy's configuration", zap.String("file", cfg.File), zap.Strings("ignored", cfg.Ignored))
	}
	if cfg.MasterFrom != "" {
		log.Info("Took the API server's address from kube-proxy's kubeconfig",
			zap.String("server", cfg.Master), zap.String("from", cfg.MasterFrom))
	}
	for _, note := range cfg.Notes {
		log.Warn("A setting does not fit this node", zap.String("problem", note))
	}
}

// runner is a part that has a goroutine of its own.
type runner func(context.Context) error

// run makes every check that needs no plan before its first write to the kernel.
func run(ctx context.Context, cfg *config.Config, log *zap.Logger) error {
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(50) // the heap is nearly all long-lived, and every node pays for its slack
	}
	machine, err := host.Open(callTimeout(cfg))
	if err != nil {
		return err
	}
	defer machine.Close()
	leftovers, err := takeover.Survey(ctx)
	if err == nil {
		err = leftovers.CheckNoOtherProxy()
	}
	if err != nil {
		return err
	}
	apiClient, err := connect(cfg.API, log)
	if err != nil {
		return err
	}
	sockets, err := listen(cfg)
	if err != nil {
		return err
	}
	log.Info("Starting", zap.String("version", currentVersion()), zap.String("node", cfg.Plan.NodeName))
	if err := machine.Prepare(cfg.Timeouts, cfg.Conntrack, log); err != nil {
		return err
	}
	node := nodeParts{cfg: cfg, log: log, host: machine, api: apiClient, sockets: sockets, previous: leftovers}
	return node.serve(ctx)
}

// callTimeout bounds one call to the kernel, so that a few in a row do not count as being stuck.
func callTimeout(cfg *config.Config) time.Duration { return cfg.StuckAfter / 3 }

func connect(api config.API, log *zap.Logger) (*client.Client, error) {
	credentials, err := client.LoadConfig(api.Kubeconfig, api.Master)
	if err != nil {
		return nil, err
	}
	return client.New(credentials, userAgent(), log)
}

// runAll runs the parts until ctx ends or one of them fails.
func runAll(ctx context.Context, runners []runner) error {
	group, ctx := errgroup.WithContext(ctx)
	for _, run := range runners {
		group.Go(func() error { return run(ctx) })
	}
	return group.Wait()
}
