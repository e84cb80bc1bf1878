package main

import (
	"context"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/fairlead-lb/fairlead/internal/agent"
	"github.com/fairlead-lb/fairlead/internal/dataplane"
	"github.com/fairlead-lb/fairlead/internal/health"
	"github.com/fairlead-lb/fairlead/internal/linux/conntrack"
	"github.com/fairlead-lb/fairlead/internal/linux/host"
	"github.com/fairlead-lb/fairlead/internal/linux/ipvs"
	"github.com/fairlead-lb/fairlead/internal/metrics"
	"github.com/fairlead-lb/fairlead/internal/takeover"
)

// newProxy puts together an agent that is the node's proxy.
func (c *commonParts) newProxy() (forwarding, error) {
	writer := c.newKernelWriter()
	ports := health.NewPorts(c.probes, c.web.listeners)
	timings := metrics.NewTimings()
	handBack, shared := c.newHandBack(c.cluster, c.key)

	options := agentOptions(c.cfg)
	options.Rules.HandBack = handBack.NeedsRules()
	deps := c.loopDeps()
	deps.Cluster = shared
	deps.Forwarder = writer.worker
	deps.HealthPorts = ports
	deps.Timings = timings
	loop := agent.New(options, deps)

	settings := &host.Watcher{Ledger: c.host.Ledger, Agent: loop, Log: c.log}
	writer.others = append(writer.others, settings.Run,
		func(ctx context.Context) error { return handBack.Run(ctx, loop.SetHandBackProblems) })

	inspector := &lazyInspector{timeout: callTimeout(c.cfg)}
	reporter := c.newReporter(loop)
	reporter.Inspector = inspector
	reporter.HandBack = handBack
	reporter.Leftovers = writer.remover.Left

	exported, closeCounters, err := c.proxyMetrics(loop, timings, &metrics.HandBack{Status: handBack.Status})
	if err != nil {
		return forwarding{}, err
	}
	return forwarding{
		loop:        loop,
		reporter:    reporter,
		metrics:     exported,
		connections: &conntrack.Counter{},
		checks:      writer.start,
		programmed:  writer.worker.Programmed,
		withLock:    writer.run,
		withPorts:   []runner{ports.Run},
		close: func() {
			inspector.close()
			closeCounters()
		},
	}, nil
}

// newKernelWriter returns one whose worker is paused.
func (c *commonParts) newKernelWriter() *kernelWriter {
	sweeper := conntrack.NewSweeper(c.log)
	kernel := kernelOf(c.host)
	kernel.Flows = sweeper
	worker := dataplane.NewWorker(kernel, dataplane.Options{
		Scheduler:      c.cfg.Plan.Scheduler,
		GracefulPeriod: c.cfg.GracefulPeriod,
		Log:            c.log,
		Now:            time.Now,
	})
	worker.Pause(time.Time{})
	return &kernelWriter{
		start:   &startup{nodeParts: c.nodeParts, ownPorts: c.ownPorts()},
		worker:  worker,
		remover: takeover.NewRemover(&takeover.ProxyState{}, worker, c.log),
		probes:  c.probes,
		others:  []runner{sweeper.Run},
	}
}

func (c *commonParts) proxyMetrics(
	loop *agent.Agent, collectors ...prometheus.Collector,
) (_ http.Handler, closeCounters func(), _ error) {
	closeCounters = func() {}
	if c.cfg.ServiceMetrics {
		counters, err := ipvs.Open(callTimeout(c.cfg))
		if err != nil {
			return nil, nil, err
		}
		closeCounters = counters.Close
		collectors = append(collectors, &metrics.Traffic{Owners: loop.Owners, Read: counters.Traffic})
	}
	handler := c.metricsHandler(loop, collectors...)
	handler.HandleFunc("/proxyMode", metrics.ProxyMode)
	return handler, closeCounters, nil
}
