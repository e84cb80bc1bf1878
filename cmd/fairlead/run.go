package main

import (
	"context"
	"os"
	"runtime/debug"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/spf13/cobra"
	"go.uber.org/zap"
	"golang.org/x/sync/errgroup"

	"github.com/fairlead-lb/fairlead/internal/admin"
	"github.com/fairlead-lb/fairlead/internal/agent"
	"github.com/fairlead-lb/fairlead/internal/bgp"
	"github.com/fairlead-lb/fairlead/internal/config"
	"github.com/fairlead-lb/fairlead/internal/dataplane"
	"github.com/fairlead-lb/fairlead/internal/health"
	"github.com/fairlead-lb/fairlead/internal/kube/client"
	"github.com/fairlead-lb/fairlead/internal/kube/parse"
	"github.com/fairlead-lb/fairlead/internal/kube/watch"
	"github.com/fairlead-lb/fairlead/internal/kube/write"
	"github.com/fairlead-lb/fairlead/internal/linux/conntrack"
	"github.com/fairlead-lb/fairlead/internal/linux/host"
	"github.com/fairlead-lb/fairlead/internal/linux/ipvs"
	"github.com/fairlead-lb/fairlead/internal/linux/netinfo"
	"github.com/fairlead-lb/fairlead/internal/logging"
	"github.com/fairlead-lb/fairlead/internal/metrics"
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
		log := logging.New(cfg.Log)
		if cfg.File != "" {
			log.Info("Read kube-proxy's configuration", zap.String("file", cfg.File), zap.Strings("ignored", cfg.Ignored))
		}
		if !cfg.DryRun {
			return run(cmd.Context(), cfg, log)
		}
		preview, err := dryRun(cmd.Context(), cfg, log)
		if err != nil {
			return err
		}
		return format.Write(cmd.OutOrStdout(), preview)
	}
	return cmd
}

// runner is a part that has a goroutine of its own.
type runner func(context.Context) error

// run makes every check that can fail before its first write to the kernel.
func run(ctx context.Context, cfg *config.Config, log *zap.Logger) error {
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(50) // the heap is nearly all long-lived, and every node pays for its slack
	}
	n, err := host.Open(cfg.StuckAfter / 3)
	if err != nil {
		return err
	}
	defer n.Close()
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
	if err := n.Prepare(cfg.Timeouts, cfg.Conntrack, log); err != nil {
		return err
	}
	return serveNode(ctx, cfg, log, n, apiClient, sockets, leftovers)
}

func serveNode(ctx context.Context, cfg *config.Config, log *zap.Logger,
	n *host.Host, apiClient *client.Client, sockets listeners, leftovers *takeover.ProxyState,
) error {
	cfg.Plan.NoIPv6 = !host.HasIPv6()
	status, passes := health.NewAgent(time.Now, cfg.StuckAfter), metrics.NewPasses()
	watcher := watch.NewWatcher(apiClient, parse.Parser(cfg.Parser), cfg.Pod.Namespace, log)
	events := write.NewRecorder(apiClient, cfg.Plan.NodeName, log)
	addrs := netinfo.NewWatcher(log)
	sweeper := conntrack.NewSweeper(log)
	speaker := bgp.NewSpeaker(bgp.Options{Node: cfg.Plan.NodeName, Log: log.Named("bgp"), Leaving: func() bool {
		// Only a signal ends ctx. After a failure of our own, the kubelet starts another agent.
		return ctx.Err() != nil && cfg.Pod.Name != "" && apiClient.PodStays(context.WithoutCancel(ctx), cfg.Pod)
	}})
	ports := health.NewPorts(status)
	defer ports.Close()
	loop := agent.New(cfg, agent.Parts{
		Cluster:     watcher,
		Dataplane:   dataplane.New(n.Kernel(sweeper), cfg.GracefulPeriod),
		Network:     addrs,
		Routers:     speaker,
		HealthPorts: ports,
		Health:      status,
		Events:      events,
		Log:         log,
		Now:         time.Now,
		Predecessor: predecessor(leftovers),
		Passed:      passes.Observe,
	})
	remover := takeover.NewRemover(leftovers, loop, n.Routes, log)
	reports := admin.Server{
		Node: cfg.Plan.NodeName, Version: currentVersion(), Loop: loop, Health: status,
		Sessions: speaker.Status, ViewAge: watcher.Age, Leftovers: remover.Left,
	}

	collectors := []prometheus.Collector{passes, &metrics.Agent{Summary: loop.Summary, Sessions: speaker.Status, ViewAge: watcher.Age}}
	if cfg.ServiceMetrics {
		counters, err := ipvs.Open(cfg.StuckAfter / 3)
		if err != nil {
			return err
		}
		collectors = append(collectors, &metrics.Traffic{Owners: loop.Owners, Read: counters.Traffic})
	}
	exported := metrics.Handler(currentVersion(), collectors...)
	exported.HandleFunc("/proxyMode", metrics.ProxyMode)

	return runAll(ctx, []runner{
		serve(sockets.healthz, status.Handler()), serve(sockets.profiling, profiles()), serve(sockets.admin, reports.Handler()),
		serveMetrics(cfg.Metrics, exported, log),
		watcher.Run, events.Run, addrs.Run, sweeper.Run, speaker.Run, loop.Run, remover.Run,
	})
}

func predecessor(l *takeover.ProxyState) agent.Predecessor {
	return agent.Predecessor{Present: l.Present(), VIPs: l.VIPs()}
}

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
