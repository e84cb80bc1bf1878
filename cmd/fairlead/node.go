package main

import (
	"cmp"
	"context"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"go.uber.org/zap"

	"github.com/fairlead-lb/fairlead/internal/admin"
	"github.com/fairlead-lb/fairlead/internal/agent"
	"github.com/fairlead-lb/fairlead/internal/config"
	"github.com/fairlead-lb/fairlead/internal/dataplane"
	"github.com/fairlead-lb/fairlead/internal/handover"
	"github.com/fairlead-lb/fairlead/internal/health"
	"github.com/fairlead-lb/fairlead/internal/httpserve"
	"github.com/fairlead-lb/fairlead/internal/kube/client"
	"github.com/fairlead-lb/fairlead/internal/kube/parse"
	"github.com/fairlead-lb/fairlead/internal/kube/watch"
	"github.com/fairlead-lb/fairlead/internal/kube/write"
	"github.com/fairlead-lb/fairlead/internal/linux/conntrack"
	"github.com/fairlead-lb/fairlead/internal/linux/host"
	"github.com/fairlead-lb/fairlead/internal/linux/ipvs"
	"github.com/fairlead-lb/fairlead/internal/linux/netinfo"
	"github.com/fairlead-lb/fairlead/internal/metrics"
	"github.com/fairlead-lb/fairlead/internal/takeover"
)

// nodeParts is what has been opened and checked before an agent is put together.
type nodeParts struct {
	cfg  *config.Config
	log  *zap.Logger
	host *host.Host
	api  *client.Client
}

// newAgent puts together the control loop, the dataplane's worker, and all that they read from and write to.
// Only a signal ends ctx.
func (n nodeParts) newAgent(ctx context.Context) (*handover.Agent, error) {
	cfg, log := n.cfg, n.log
	cluster := watch.NewWatcher(n.api, parse.Parser(cfg.Parser), cfg.Pod.Namespace, log)
	events := write.NewRecorder(n.api, cfg.Plan.NodeName, log)
	network := netinfo.NewWatcher(log)
	probes := health.NewAgent(time.Now, cfg.StuckAfter)
	shutdown := &shutdownNotice{probes: probes, log: log}
	speaker := n.newSpeaker(ctx, shutdown)
	web := servers{listeners: &httpserve.Listeners{}, log: log}
	ports := health.NewPorts(probes, web.listeners)
	timings := metrics.NewTimings()

	sweeper := conntrack.NewSweeper(log)
	kernel := kernelOf(n.host)
	kernel.Flows = sweeper
	worker := dataplane.NewWorker(kernel, dataplane.Options{
		Scheduler:      cfg.Plan.Scheduler,
		GracefulPeriod: cfg.GracefulPeriod,
		Log:            log,
		Now:            time.Now,
	})
	worker.Pause(time.Time{})
	remover := takeover.NewRemover(&takeover.ProxyState{}, worker, log)

	handBack, shared := n.newHandBack(cluster)
	options := agentOptions(cfg)
	options.Rules.HandBack = handBack.NeedsRules()
	loop := agent.New(options, agent.Deps{
		Cluster:     shared,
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
	inspector := &lazyInspector{timeout: callTimeout(cfg)}
	reporter := &agent.Reporter{
		Agent:     loop,
		Inspector: inspector,
		HandBack:  handBack,
		Version:   currentVersion(),
		Leftovers: remover.Left,
	}
	state := &metrics.Agent{Summary: loop.Summary, Sessions: speaker.Status, ViewAge: cluster.Age}
	exported, closeCounters, err := n.metricsHandler(loop, timings, state, &metrics.HandBack{Status: handBack.Status})
	if err != nil {
		return nil, err
	}

	// These run from the start, also beside another agent. They write nothing on the node.
	always := []runner{cluster.Run, network.Run, events.Run, loop.Run, speaker.Run}
	start := &startup{nodeParts: n, listeners: web.listeners}
	writer := &kernelWriter{start: start, worker: worker, remover: remover, probes: probes, others: []runner{
		sweeper.Run, settings.Run,
		func(ctx context.Context) error { return handBack.Run(ctx, loop.SetHandBackProblems) },
	}}
	// These answer for the node, and so run once its ports are this process's.
	withPorts := []runner{
		web.healthz(cfg.Healthz, probes.Handler()),
		web.probes(cfg.Probes, probes.Handler()),
		web.profiling(profilingAddress(cfg)),
		web.metrics(cfg.Metrics, exported),
		serveAdmin(admin.Handler(reporter)),
		ports.Run,
		n.newDrainMonitor(loop).Run,
	}

	return &handover.Agent{
		CheckAlone:  start.checkAlone,
		CheckBeside: start.checkBeside,
		Run:         func(ctx context.Context) error { return runAll(ctx, always) },
		Write:       writer.run,
		Serve:       func(ctx context.Context) error { return runAll(ctx, withPorts) },
		Close: func() {
			inspector.close()
			closeCounters()
		},
		CatchUp: func(ctx context.Context) error {
			_, err := loop.Summary(ctx)
			return err
		},
		CheckPeers:  func(ctx context.Context) error { return cmp.Or(loop.CheckPeers(ctx), cluster.CheckCurrent()) },
		Programmed:  worker.Programmed,
		Ready:       probes.Ready,
		ExcuseStart: probes.ExcuseStart,
		Sessions:    speaker,
		Listeners:   web.listeners,
	}, nil
}

func (n nodeParts) metricsHandler(
	loop *agent.Agent, collectors ...prometheus.Collector,
) (_ http.Handler, closeCounters func(), _ error) {
	closeCounters = func() {}
	if n.cfg.ServiceMetrics {
		counters, err := ipvs.Open(callTimeout(n.cfg))
		if err != nil {
			return nil, nil, err
		}
		closeCounters = counters.Close
		collectors = append(collectors, &metrics.Traffic{Owners: loop.Owners, Read: counters.Traffic})
	}
	handler := metrics.Handler(currentVersion(), collectors...)
	handler.HandleFunc("/proxyMode", metrics.ProxyMode)
	return handler, closeCounters, nil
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
