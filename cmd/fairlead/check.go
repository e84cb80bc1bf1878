package main

import (
	"context"
	"time"

	"github.com/spf13/cobra"
	"go.uber.org/zap"

	"github.com/fairlead-lb/fairlead/internal/cli/check"
	"github.com/fairlead-lb/fairlead/internal/cli/report"
	"github.com/fairlead-lb/fairlead/internal/cluster"
	"github.com/fairlead-lb/fairlead/internal/config"
)

func newCheck() *cobra.Command {
	cmd := &cobra.Command{
		Use: "check NAMESPACE/NAME", Short: "Probe a Service's health port on every node, and exit with 1 unless all agree with the EndpointSlices",
		Args: oneArg, ValidArgsFunction: cobra.NoFileCompletions,
	}
	cfg := config.NewCheck(cmd.Flags())
	return reporting(cmd, func(args []string) (report.Report, bool, error) {
		snapshot, err := takeSnapshot(cmd.Context(), cfg, args[0])
		if err != nil {
			return nil, false, err
		}
		result := check.Run(cmd.Context(), snapshot, cfg.Probe)
		return result, result.Agree, nil
	})
}

func takeSnapshot(ctx context.Context, cfg *config.Check, service string) (none cluster.Snapshot, _ error) {
	name, err := cluster.ParseName(service)
	if err != nil {
		return none, err
	}
	credentials, err := cluster.LoadUserConfig(cfg.Kubeconfig, cfg.Context)
	if err != nil {
		return none, err
	}
	client, err := cluster.NewClient(credentials, userAgent(), zap.NewNop())
	if err != nil {
		return none, err
	}
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	return client.Snapshot(ctx, cfg.Parser, name)
}
