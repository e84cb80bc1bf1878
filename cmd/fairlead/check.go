package main

import (
	"context"
	"time"

	"github.com/spf13/cobra"
	"go.uber.org/zap"

	"github.com/fairlead-lb/fairlead/internal/cli/check"
	"github.com/fairlead-lb/fairlead/internal/cli/report"
	"github.com/fairlead-lb/fairlead/internal/config"
	"github.com/fairlead-lb/fairlead/internal/kube/client"
	"github.com/fairlead-lb/fairlead/internal/kube/parse"
	"github.com/fairlead-lb/fairlead/internal/kube/watch"
	"github.com/fairlead-lb/fairlead/internal/model"
)

func newCheck() *cobra.Command {
	cmd := &cobra.Command{
		Use: "check NAMESPACE/NAME",
		Short: "Probe a Service's health port on every node, " +
			"and exit with 1 unless all agree with the EndpointSlices",
		Args:              oneArg,
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	cfg := config.NewCheck(cmd.Flags())
	return reporting(cmd, func(args []string) (report.Report, bool, error) {
		cfg.Probe.SpeakerOnly = !cfg.Proxy
		cfg.Parser.SpeakerOnly = !cfg.Proxy
		snapshot, err := takeSnapshot(cmd.Context(), cfg, args[0])
		if err != nil {
			return nil, false, err
		}
		result := check.Run(cmd.Context(), snapshot, check.Options(cfg.Probe))
		return result, result.Agree, nil
	})
}

func takeSnapshot(ctx context.Context, cfg *config.Check, service string) (model.ServiceSnapshot, error) {
	name, err := model.ParseNamespacedName(service)
	if err != nil {
		return model.ServiceSnapshot{}, err
	}
	credentials, err := client.LoadUserConfig(cfg.Kubeconfig, cfg.Context)
	if err != nil {
		return model.ServiceSnapshot{}, err
	}
	apiClient, err := client.New(credentials, userAgent(), zap.NewNop())
	if err != nil {
		return model.ServiceSnapshot{}, err
	}
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	return watch.Snapshot(ctx, apiClient, parse.Parser(cfg.Parser), name)
}
