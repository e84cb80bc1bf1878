package main

import (
	"context"
	"errors"
	"os"
	"time"

	"github.com/spf13/pflag"
	"go.uber.org/zap"
	"golang.org/x/sync/errgroup"

	"github.com/fairlead-lb/fairlead/e2e/lab"
	"github.com/fairlead-lb/fairlead/internal/agent"
	"github.com/fairlead-lb/fairlead/internal/bgp"
	"github.com/fairlead-lb/fairlead/internal/config"
	"github.com/fairlead-lb/fairlead/internal/dataplane"
	"github.com/fairlead-lb/fairlead/internal/dataplane/dataplanetest"
	"github.com/fairlead-lb/fairlead/internal/health"
	"github.com/fairlead-lb/fairlead/internal/httpserve"
	"github.com/fairlead-lb/fairlead/internal/kube/client"
	"github.com/fairlead-lb/fairlead/internal/kube/parse"
	"github.com/fairlead-lb/fairlead/internal/kube/watch"
	"github.com/fairlead-lb/fairlead/internal/kube/write"
	"github.com/fairlead-lb/fairlead/internal/linux/conntrack"
	"github.com/fairlead-lb/fairlead/internal/linux/heap"
	"github.com/fairlead-lb/fairlead/internal/linux/localroute"
	"github.com/fairlead-lb/fairlead/internal/linux/netinfo"
	"github.com/fairlead-lb/fairlead/internal/linux/nft"
	"github.com/fairlead-lb/fairlead/internal/logging"
	"github.com/fairlead-lb/fairlead/internal/metrics"
)

// startWithoutIPVS starts this program as "fairlead run".
// A bridge stands in for the dummy link, which the kernel may lack too.
func (b *bench) startWithoutIPVS(args ...string) (*lab.Agent, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	if _, err := b.node.Run("ip", "link", "add", localroute.LinkName, "type", "bridge"); err != nil {
		return nil, err
	}
	return b.node.StartUnprepared(self, append(args, "--log-level=debug")...)
}

// runWithoutIPVS is an agent whose IPVS table is in memory. It watches, plans, speaks BGP, and writes
// nftables, routes and conntrack as the real one does. It leaves out the host's checks and the listeners.
func runWithoutIPVS(args []string) error {
	collector := heap.NewPolicy()
	set := pflag.NewFlagSet("run", pflag.ContinueOnError)
	flags := config.NewFlags(set)
	if err := set.Parse(args); err != nil {
		return err
	}
	cfg, err := flags.Config()
	if err != nil {
		return err
	}
	log := logging.NewNonBlocking(cfg.Log)
	credentials, err := client.LoadConfig(cfg.Kubeconfig, cfg.Master)
	if err != nil {
		return err
	}
	api, err := client.New(credentials, "bench", log)
	if err != nil {
		return err
	}
	sweeper := conntrack.NewSweeper(log)
	worker, err := newWorkerWithoutIPVS(cfg, sweeper, log)
	if err != nil {
		return err
	}
	cluster := watch.NewWatcher(api, parse.Parser(cfg.Parser), cfg.Pod.Namespace, log)
	network := netinfo.NewWatcher(log)
	speaker := bgp.NewSpeaker(bgp.Options{Node: cfg.Plan.NodeName, Log: log})
	events := write.NewRecorder(api, cfg.Plan.NodeName, log)
	probes := health.NewAgent(time.Now, cfg.StuckAfter)
	options := agent.Options{
		Plan: cfg.Plan, BGP: cfg.BGP, Rules: cfg.Rules, GracefulPeriod: cfg.GracefulPeriod, StuckAfter: cfg.StuckAfter,
	}
	loop := agent.New(options, agent.Deps{
		Cluster: cluster, Network: network, Forwarder: worker, Announcer: speaker, Sessions: speaker,
		HealthPorts: health.NewPorts(probes, &httpserve.Listeners{}), Probes: probes,
		Events: events, Timings: metrics.NewTimings(), Log: log, Now: time.Now,
	})

	group, ctx := errgroup.WithContext(context.Background())
	for _, run := range []func(context.Context) error{
		cluster.Run, network.Run, speaker.Run, events.Run, sweeper.Run, worker.Run, loop.Run,
	} {
		group.Go(func() error { return run(ctx) })
	}
	collector.ShrinkAfter(ctx, func() bool {
		started, _ := worker.Programmed()
		return started
	})
	return group.Wait()
}

func newWorkerWithoutIPVS(cfg *config.Config, sweeper dataplane.Sweeper, log *zap.Logger) (*dataplane.Worker, error) {
	rules, rulesErr := nft.Open(timeout)
	routes, routesErr := localroute.Open(timeout)
	kernel := dataplanetest.NewKernel().Parts()
	kernel.Rules = rules
	kernel.Routes = routes
	kernel.Flows = sweeper
	options := dataplane.Options{
		Scheduler: cfg.Plan.Scheduler, GracefulPeriod: cfg.GracefulPeriod, Log: log, Now: time.Now,
	}
	return dataplane.NewWorker(kernel, options), errors.Join(rulesErr, routesErr)
}
