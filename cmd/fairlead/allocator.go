package main

import (
	"context"
	"crypto/rand"
	"os"
	"slices"

	"github.com/spf13/cobra"
	"go.uber.org/zap"

	"github.com/fairlead-lb/fairlead/internal/allocator"
	"github.com/fairlead-lb/fairlead/internal/config"
	"github.com/fairlead-lb/fairlead/internal/httpserve"
	"github.com/fairlead-lb/fairlead/internal/kube/client"
	"github.com/fairlead-lb/fairlead/internal/kube/parse"
	"github.com/fairlead-lb/fairlead/internal/kube/watch"
	"github.com/fairlead-lb/fairlead/internal/kube/write"
	"github.com/fairlead-lb/fairlead/internal/logging"
	"github.com/fairlead-lb/fairlead/internal/metrics"
	"github.com/fairlead-lb/fairlead/internal/model"
)

func newAllocator() *cobra.Command {
	cmd := &cobra.Command{Use: "allocator", Short: "Give LoadBalancer Services their addresses", Args: noArgs}
	cfg := config.NewAllocator(cmd.Flags())
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if err := cfg.Check(); err != nil {
			return err
		}
		return allocate(cmd.Context(), cfg, logging.New(cfg.Log))
	}
	return cmd
}

func allocate(ctx context.Context, cfg *config.Allocator, log *zap.Logger) error {
	apiClient, err := connect(cfg.API, log)
	if err != nil {
		return err
	}
	host, _ := os.Hostname() // the random part is what makes the identity unique
	identity := host + "_" + rand.Text()[:8]
	lease := model.NamespacedName{Namespace: config.Namespace(), Name: model.AllocatorLeaseName}
	election := allocator.NewElection(write.LeaseLock(apiClient, lease, identity), cfg.LeaseDuration)
	events := write.NewRecorder(apiClient, "", log)
	log.Info("Starting", zap.String("version", currentVersion()))

	settings := cfg.IPAM
	settings.Reserved = slices.Concat(settings.Reserved,
		parse.ReservedByServer(apiClient.Core.Get().URL().Host, "the allocator's connection"))
	scope := watch.AllocatorScope{AllSlices: settings.NodeAddresses, Namespace: config.Namespace()}

	checkAccess := func(ctx context.Context) error { return apiClient.CheckAccess(ctx, allocatorWrites(lease)...) }
	readiness := allocator.NewReadiness(checkAccess, election.CheckUsable, log)
	newWatcher := func() *watch.AllocatorWatcher {
		watcher := watch.NewAllocatorWatcher(apiClient, parse.ForAllocator(cfg.Parser), scope, log)
		readiness.SetView(watcher.CheckCurrent)
		return watcher
	}

	var counts metrics.Allocator
	var roles allocator.Roles
	// A standby reads the cluster only to show that it can, before a rollout replaces the leader with its like.
	roles.StandBy = func(ctx context.Context) error { return newWatcher().Run(ctx) }
	roles.Lead = func(term context.Context) error {
		defer counts.StandBy()
		decisions := &allocator.Decisions{OnPools: counts.SetPools}
		// Each term reads the cluster anew, as another leader has written meanwhile.
		watcher := newWatcher()
		loop := allocator.New(settings, allocator.Deps{
			Cluster:  watcher,
			Writer:   election.CheckLease(write.NewStatusWriter(apiClient)),
			Events:   events,
			Log:      log,
			Observer: decisions,
		})
		reviewed := watch.NewReviewWatcher(apiClient, parse.ForAllocator(cfg.Parser), scope.Namespace, log)
		reviewer := allocator.NewReviewer(allocator.ReviewerDeps{
			Cluster:   reviewed,
			Decisions: decisions,
			Writer:    write.NewStatusWriter(apiClient),
			Events:    events,
			Log:       log,
			OnSummary: counts.SetSummary,
		})
		runners := []runner{watcher.Run, loop.Run, reviewed.Run, reviewer.Run}
		return runAll(term, append(runners, summarizeNodes(apiClient, cfg, log)...))
	}
	handler := metrics.Handler(currentVersion(), &counts)
	handler.Handle("/readyz", readiness)
	return runAll(ctx, []runner{
		events.Run,
		readiness.Run,
		servers{listeners: &httpserve.Listeners{}, log: log}.metrics(cfg.Metrics, handler),
		func(ctx context.Context) error { return election.Run(ctx, log, roles) },
	})
}

// summarizeNodes returns what keeps the summary of the Nodes for one term.
func summarizeNodes(apiClient *client.Client, cfg *config.Allocator, log *zap.Logger) []runner {
	if cfg.SummaryMinNodes == 0 {
		log.Info("The summary of the Nodes is turned off, so each agent comes to watch them all")
		return nil
	}
	watcher := watch.NewSummaryWatcher(apiClient, config.Namespace(), log)
	summarizer := &allocator.Summarizer{
		Cluster:    watcher,
		Writer:     write.NewSummaryWriter(apiClient, config.Namespace()),
		MinNodes:   cfg.SummaryMinNodes,
		ServerTime: apiClient.ServerTime,
		Log:        log,
	}
	return []runner{watcher.Run, summarizer.Run}
}

// allocatorWrites are those without which no address is assigned. A standby makes neither, so it has to ask.
func allocatorWrites(lease model.NamespacedName) []client.Permission {
	return []client.Permission{
		{Verb: "patch", Resource: "services", Subresource: "status"},
		{
			Verb:      "update",
			Group:     "coordination.k8s.io",
			Resource:  "leases",
			Namespace: lease.Namespace,
			Name:      lease.Name,
		},
	}
}
