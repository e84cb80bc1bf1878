package main

import (
	"net/netip"

	"github.com/spf13/cobra"

	"github.com/fairlead-lb/fairlead/internal/cli/doctor"
	"github.com/fairlead-lb/fairlead/internal/cli/report"
	"github.com/fairlead-lb/fairlead/internal/model"
	"github.com/fairlead-lb/fairlead/internal/status"
)

func newDoctor() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Say whether this node is fit for Fairlead, and exit with 1 if it is not",
		Args:  noArgs,
	}
	return reporting(cmd, func([]string) (report.Report, bool, error) {
		agent, err := localAgent.Status(cmd.Context())
		findings := doctor.Examine(cmd.Context(), doctor.Options{
			AgentRuns:    err == nil,
			Agent:        agent,
			AgentRouters: establishedRouters(agent.Peers),
			Ports:        []uint16{model.DefaultHealthzPort, model.DefaultMetricsPort},
		})
		return findings, findings.Fit, nil
	})
}

func establishedRouters(peers []status.Peer) []netip.Addr {
	var routers []netip.Addr
	for _, peer := range peers {
		if peer.Established() {
			routers = append(routers, peer.Address)
		}
	}
	return routers
}
