package main

import (
	"context"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"go.uber.org/zap"

	"github.com/fairlead-lb/fairlead/internal/admin"
	"github.com/fairlead-lb/fairlead/internal/agent"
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
	"github.com/fairlead-lb/fairlead/internal/metrics"
	"github.com/fairlead-lb/fairlead/internal/model"
	"github.com/fairlead-lb/fairlead/internal/takeover"
)

// nodeParts is what has been opened and checked before an agent is put together.
type nodeParts struct {
	cfg      *config.Config
	log      *zap.Logger
	host     *host.Host
	api      *client.Client
	sockets  listeners
	previous *takeover.ProxyState
}

// serve runs the control loop, the dataplane's worker, and all that they read from and write to.
func (n nodeParts) serve(ctx context.Context) error {
	cfg, log := n.cfg, n.log
	cluster := watch.NewWatcher(n.api, parse.Parser(cfg.Parser), cfg.Pod.Namespace, log)
	events := write.NewRecorder(n.api, cfg.Plan.NodeName, log)
	network := netinfo.NewWatcher(log)
	probes := health.NewAgent(time.Now, cfg.StuckAfter)
	shutdown := &shutdownNotice{probes: probes, log: log}
	speaker := n.newSpeaker(ctx, shutdown)
	ports := health.NewPorts(probes)
	timings := metrics.NewTimings()

	sweeper := conntrack.NewSweeper(log)
	kernel := kernelOf(n.host)
	kernel.Flows = sweeper
	worker := dataplane.NewWorker(kernel, dataplane.Options{
		Scheduler:      cfg.Plan.Scheduler,
		GracefulPeriod: cfg.GracefulPeriod,
		PreviousProxy:  previousProxy(n.previous),
		Log:            log,
		Now:            time.Now,
	})
	remover := takeover.NewRemover(n.previous, worker, log)

	loop := agent.New(agentOptions(cfg), agent.Deps{
		Cluster:     cluster,
		Network:     network,
		Forwarder:   worker,
		Announcer:   speaker,
		Sessions:    speaker,
		HealthPorts: ports,
		Probes:      shutdown,
		Events:      events,
		Timings:     timings,
		Log:         log,
		Now:         time.Now,
	})
	settings := &host.Watcher{Ledger: n.host.Ledger, Agent: loop, Log: log}
	reporter := &agent.Reporter{
		Agent:     loop,
		Inspector: &lazyInspector{timeout: callTimeout(cfg)},
		Version:   currentVersion(),
		Leftovers: remover.Left,
	}
	state := &metrics.Agent{Summary: loop.Summary, Sessions: speaker.Status, ViewAge: cluster.Age}
	exported, err := n.metricsHandler(loop, timings, state)
	if err != nil {
		return err
	}

	return runAll(ctx, []runner{
		serve(n.sockets.healthz, probes.Handler()),
		serveProbes(cfg.Probes, probes.Handler(), log),
		serve(n.sockets.profiling, profiles()),
		serve(n.sockets.admin, admin.Handler(reporter)),
		serveMetrics(cfg.Metrics, exported, log),
		cluster.Run, network.Run, events.Run, speaker.Run, ports.Run, sweeper.Run,
		loop.Run, worker.Run, remover.Run, settings.Run, n.newDrainMonitor(loop).Run,
	})
}

func (n nodeParts) metricsHandler(loop *agent.Agent, collectors ...prometheus.Collector) (http.Handler, error) {
	if n.cfg.ServiceMetrics {
		counters, err := ipvs.Open(callTimeout(n.cfg))
		if err != nil {
			return nil, err
		}
		collectors = append(collectors, &metrics.Traffic{Owners: loop.Owners, Read: counters.Traffic})
	}
	handler := metrics.Handler(currentVersion(), collectors...)
	handler.HandleFunc("/proxyMode", metrics.ProxyMode)
	return handler, nil
}

func agentOptions(cfg *config.Config) agent.Options {
	options := agent.Options{
		Plan:            cfg.Plan,
		BGP:             cfg.BGP,
		Rules:           cfg.Rules,
		PodsFromNode:    cfg.PodsFromNode,
		GracefulPeriod:  cfg.GracefulPeriod,
		StuckAfter:      cfg.StuckAfter,
		ReadyWithoutBGP: cfg.ReadyWithoutBGP,
		MaxStaleView:    cfg.MaxStaleView,
	}
	options.Plan.NoIPv6 = !host.HasIPv6()
	return options
}

func previousProxy(state *takeover.ProxyState) model.PreviousProxy {
	return model.PreviousProxy{Present: state.Present(), VIPs: state.VIPs()}
}
