package main

import (
	"context"
	"net"
	"time"

	"github.com/spf13/cobra"
	"go.uber.org/zap"
	"golang.org/x/sync/errgroup"

	"github.com/fairlead-lb/fairlead/internal/admin"
	"github.com/fairlead-lb/fairlead/internal/cli"
	"github.com/fairlead-lb/fairlead/internal/cli/command"
	"github.com/fairlead-lb/fairlead/internal/config"
	"github.com/fairlead-lb/fairlead/internal/handover"
	"github.com/fairlead-lb/fairlead/internal/kube/client"
	"github.com/fairlead-lb/fairlead/internal/linux/heap"
	"github.com/fairlead-lb/fairlead/internal/linux/host"
	"github.com/fairlead-lb/fairlead/internal/logging"
)

func newRun() *cobra.Command {
	cmd := &cobra.Command{Use: "run", Short: "Run the agent", Args: noArgs}
	flags := config.NewFlags(cmd.Flags())
	format := command.OutputFlag(cmd, "how --dry-run prints: table, json or yaml")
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

// run is the agent, beside any other that the node has.
func run(ctx context.Context, cfg *config.Config, log *zap.Logger) error {
	collector := heap.NewPolicy()
	machine, closeHost, err := openHost(cfg)
	if err != nil {
		return err
	}
	defer closeHost()
	apiClient, err := connect(cfg.API, log)
	if err != nil {
		return err
	}
	progress, stopAnswering, err := serveProgress(cfg.Pod.Name)
	if err != nil {
		return err
	}
	defer stopAnswering()

	node := nodeParts{cfg: cfg, log: log, host: machine, api: apiClient, heap: collector}
	process := handover.Process{
		Pod:      cfg.Pod.Name,
		NewAgent: func() (*handover.Agent, error) { return node.newAgent(ctx) },
		Lock:     &host.Lock{},
		Socket: handover.Socket{
			Listen: func() (net.Listener, error) { return admin.Listen(host.HandoverSocket) },
			Dial:   admin.Client(host.HandoverSocket).Dial,
		},
		Limits:   handover.DefaultLimits,
		Progress: progress,
		Log:      log,
	}
	return process.Run(ctx)
}

// openHost returns none for a speaker-only agent: even to look for IPVS would load its module.
func openHost(cfg *config.Config) (_ *host.Host, closeHost func(), _ error) {
	if cfg.Plan.SpeakerOnly {
		return nil, func() {}, host.CheckPrivileges()
	}
	machine, err := host.OpenToRead(callTimeout(cfg))
	if err != nil {
		return nil, nil, err
	}
	return machine, machine.Close, nil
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
