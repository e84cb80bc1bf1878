package main

import (
	"context"
	"net/netip"

	"github.com/spf13/cobra"

	"github.com/fairlead-lb/fairlead/internal/cli/command"
	"github.com/fairlead-lb/fairlead/internal/cli/doctor"
	"github.com/fairlead-lb/fairlead/internal/cli/report"
	"github.com/fairlead-lb/fairlead/internal/config"
	"github.com/fairlead-lb/fairlead/internal/external"
	"github.com/fairlead-lb/fairlead/internal/model"
	"github.com/fairlead-lb/fairlead/internal/status"
)

func newDoctor() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Say whether this node is fit for Fairlead, and exit with 1 if it is not",
		Args:  noArgs,
	}
	cfg := config.NewDoctor(cmd.Flags())
	return command.Reporting(cmd, func([]string) (report.Report, bool, error) {
		findings := examine(cmd.Context(), cfg)
		return findings, findings.Fit, nil
	})
}

func examine(ctx context.Context, cfg *config.Doctor) doctor.Findings {
	agent, err := localAgent.Status(ctx)
	agentIsSpeaker := agent.OtherProxy != nil
	speakerOnly := cfg.SpeakerOnly(agentIsSpeaker)
	options := doctor.Options{
		// One in the other mode has done nothing that this mode needs.
		AgentRuns:    err == nil && agentIsSpeaker == speakerOnly,
		Agent:        agent,
		AgentRouters: establishedRouters(agent.Peers),
		Ports:        []uint16{model.DefaultHealthzPort, model.DefaultMetricsPort},
	}
	if !speakerOnly {
		return doctor.Examine(ctx, options)
	}
	options.Ports = []uint16{model.SpeakerHealthzPort, model.SpeakerMetricsPort}
	if agentIsSpeaker {
		return doctor.ExamineForSpeaker(options, *agent.OtherProxy)
	}
	failure := external.Check(ctx, cfg.OtherProxy, external.AskHealthz)
	return doctor.ExamineForSpeaker(options, external.Describe(cfg.OtherProxy, failure))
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
