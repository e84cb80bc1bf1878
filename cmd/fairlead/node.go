package main

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"go.uber.org/zap"

	"github.com/fairlead-lb/fairlead/internal/admin"
	"github.com/fairlead-lb/fairlead/internal/agent"
	"github.com/fairlead-lb/fairlead/internal/bgp"
	"github.com/fairlead-lb/fairlead/internal/config"
	"github.com/fairlead-lb/fairlead/internal/drain"
	"github.com/fairlead-lb/fairlead/internal/handover"
	"github.com/fairlead-lb/fairlead/internal/health"
	"github.com/fairlead-lb/fairlead/internal/httpserve"
	"github.com/fairlead-lb/fairlead/internal/kube/client"
	"github.com/fairlead-lb/fairlead/internal/kube/parse"
	"github.com/fairlead-lb/fairlead/internal/kube/watch"
	"github.com/fairlead-lb/fairlead/internal/kube/write"
	"github.com/fairlead-lb/fairlead/internal/linux/heap"
	"github.com/fairlead-lb/fairlead/internal/linux/host"
	"github.com/fairlead-lb/fairlead/internal/linux/netinfo"
	"github.com/fairlead-lb/fairlead/internal/linux/policyroute"
	"github.com/fairlead-lb/fairlead/internal/members"
	"github.com/fairlead-lb/fairlead/internal/metrics"
	"github.com/fairlead-lb/fairlead/internal/publisher"
	"github.com/fairlead-lb/fairlead/internal/responder"
)

// nodeParts is what has been opened and checked before an agent is put together.
type nodeParts struct {
	cfg  *config.Config
	log  *zap.Logger
	host *host.Host // nil for a speaker-only agent
	api  *client.Client
	heap *heap.Policy
}

// commonParts are those that an agent has whoever forwards its packets.
type commonParts struct {
	nodeParts
	cluster  *watch.Watcher
	network  *netinfo.Watcher
	routing  *policyroute.Keeper
	events   *write.Recorder
	probes   *health.Agent
	shutdown *shutdownNotice
	speaker  *bgp.Speaker
	key      *members.KeyFile
	layer2   *responder.Responder
	web      servers
}

// forwarding is the control loop, with the parts that depend on who forwards the packets.
type forwarding struct {
	loop        *agent.Agent
	reporter    *agent.Reporter
	metrics     http.Handler
	connections drain.Connections
	checks      startChecks
	programmed  func() (rules, all bool)

	always    []runner
	withLock  runner
	withPorts []runner
	close     func()
}

// startChecks come before an agent's first write. [handover.Agent] says when each is made.
type startChecks interface {
	checkAlone(context.Context) error
	checkBeside(context.Context) (portsInUse []uint16, _ error)
	checkTurn(context.Context) error
}

// newAgent puts together the control loop, and all that it reads from and writes to. Only a signal ends ctx.
func (n nodeParts) newAgent(ctx context.Context) (*handover.Agent, error) {
	c := n.newCommonParts(ctx)
	f, err := c.newForwarding()
	if err != nil {
		return nil, err
	}
	always := c.always(f)
	withLock := []runner{f.withLock, c.routing.Write}
	withPorts := c.withPorts(f)
	return &handover.Agent{
		CheckAlone:  f.checks.checkAlone,
		CheckBeside: f.checks.checkBeside,
		CheckTurn:   f.checks.checkTurn,
		Run: func(ctx context.Context) error {
			c.logStart()
			return runAll(ctx, always)
		},
		Write: func(ctx context.Context) error { return runAll(ctx, withLock) },
		Serve: func(ctx context.Context) error { return runAll(ctx, withPorts) },
		Close: f.close,
		CatchUp: func(ctx context.Context) error {
			_, err := f.loop.Summary(ctx)
			return err
		},
		CheckPeers: func(ctx context.Context) error {
			return cmp.Or(f.loop.CheckPeers(ctx), c.cluster.CheckCurrent())
		},
		Programmed:  f.programmed,
		Ready:       c.probes.Ready,
		ExcuseStart: c.probes.ExcuseStart,
		Sessions:    c.speaker,
		Listeners:   c.web.listeners,
	}, nil
}

func (n nodeParts) newCommonParts(ctx context.Context) *commonParts {
	cfg, log := n.cfg, n.log
	probes := health.NewAgent(time.Now, cfg.StuckAfter)
	shutdown := &shutdownNotice{probes: probes, log: log}
	leaving := n.askLeaving(ctx, shutdown)
	key := n.newAgentKey()
	return &commonParts{
		nodeParts: n,
		cluster:   watch.NewWatcher(n.api, parse.Parser(cfg.Parser), cfg.Pod.Namespace, log),
		network:   netinfo.NewWatcher(log),
		routing:   policyroute.NewKeeper(),
		events:    write.NewRecorder(n.api, cfg.Plan.NodeName, log),
		probes:    probes,
		shutdown:  shutdown,
		speaker:   n.newSpeaker(leaving),
		key:       key,
		layer2:    n.newResponder(key, leaving),
		web:       servers{listeners: &httpserve.Listeners{}, log: log},
	}
}

func (c *commonParts) newForwarding() (forwarding, error) {
	if c.cfg.Plan.SpeakerOnly {
		return c.newSpeakerOnly(), nil
	}
	return c.newProxy()
}

func (c *commonParts) logStart() {
	c.log.Info("Starting", zap.String("version", currentVersion()), zap.String("node", c.cfg.Plan.NodeName),
		zap.Bool("proxy", !c.cfg.Plan.SpeakerOnly))
}

// always returns the parts that run from the start, also beside another agent. They write nothing on the node.
func (c *commonParts) always(f forwarding) []runner {
	return slices.Concat(f.always, []runner{
		c.cluster.Run,
		c.network.Run,
		c.routing.Run,
		c.events.Run,
		f.loop.Run,
		c.speaker.Run,
		c.key.Run,
		c.shrinkHeap(f),
	})
}

func (c *commonParts) shrinkHeap(f forwarding) runner {
	return func(ctx context.Context) error {
		c.heap.ShrinkAfter(ctx, func() bool {
			started, _ := f.programmed()
			return started
		})
		return nil
	}
}

// withPorts returns the parts that answer for the node, and so run once its ports are this process's.
func (c *commonParts) withPorts(f forwarding) []runner {
	return slices.Concat(f.withPorts, []runner{
		c.web.healthz(c.cfg.Healthz, c.probes.Handler()),
		c.web.probes(c.cfg.Probes, c.probes.Handler()),
		c.web.profiling(profilingAddress(c.cfg)),
		c.web.metrics(c.cfg.Metrics, f.metrics),
		c.layer2.Run,
		serveAdmin(admin.Handler(f.reporter)),
		c.newDrainMonitor(f.loop, f.connections).Run,
		c.newPublisher(f.loop).Run,
	})
}

// loopDeps returns all of the control loop's but its forwarder, health ports and timings.
func (c *commonParts) loopDeps() agent.Deps {
	return agent.Deps{
		Cluster:      c.cluster,
		Network:      c.network,
		Announcer:    c.speaker,
		RoutingRules: c.routing,
		Sessions:     c.speaker,
		Responder:    c.layer2,
		Probes:       c.shutdown,
		Events:       c.events,
		Log:          c.log,
		Now:          time.Now,
	}
}

// newReporter returns one that knows nothing of the kernel.
func (c *commonParts) newReporter(loop *agent.Agent) *agent.Reporter {
	return &agent.Reporter{Agent: loop, Version: currentVersion()}
}

func (c *commonParts) newPublisher(loop *agent.Agent) *publisher.Publisher {
	state := &agent.StateReader{Agent: loop, Version: currentVersion(), HandingOver: c.speaker.Held}
	return publisher.New(state, write.NewReportWriter(c.api), c.log)
}

// metricsHandler exports the state of the loop and the sessions, and what the collectors add.
func (c *commonParts) metricsHandler(loop *agent.Agent, collectors ...prometheus.Collector) *http.ServeMux {
	state := &metrics.Agent{
		Summary:        loop.Summary,
		Sessions:       c.speaker.Status,
		ViewAge:        c.cluster.Age,
		NodeSummaryAge: c.cluster.NodeSummaryAge,
		SpeakerOnly:    c.cfg.Plan.SpeakerOnly,
	}
	return metrics.Handler(currentVersion(), append(collectors, state, &metrics.Layer2{Links: loop.Layer2Links})...)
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
