package main

import (
	"context"
	"errors"
	"time"

	"github.com/spf13/cobra"

	"github.com/fairlead-lb/fairlead/internal/dataplane"
	"github.com/fairlead-lb/fairlead/internal/linux/host"
	"github.com/fairlead-lb/fairlead/internal/linux/policyroute"
	"github.com/fairlead-lb/fairlead/internal/logging"
)

func newCleanup() *cobra.Command {
	return &cobra.Command{
		Use:   "cleanup",
		Short: "Remove all that Fairlead made on this node, and nothing else",
		Args:  noArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			logging.New(logging.Options{Format: logging.Console})
			outcome, err := cleanup(cmd.Context())
			if err != nil {
				return err
			}
			return say(cmd, outcome)
		},
	}
}

// cleanup leaves the modules and the sysctls, which others may have come to rely on.
func cleanup(ctx context.Context) (outcome string, _ error) {
	if err := host.CheckPrivileges(); err != nil {
		return "", err
	}
	var lock host.Lock
	defer lock.Release()
	err := lock.Take()
	// Such an agent writes none of this, and stopping it would cost the node its routes.
	if errors.Is(err, host.ErrLocked) && speakerOnlyAgentRuns(ctx) {
		return "Nothing of Fairlead's proxy is left on this node. Its speaker-only agent still runs.", clearProxy()
	}
	if err != nil {
		return "", err
	}
	if err := errors.Join(clearProxy(), policyroute.Clear()); err != nil {
		return "", err
	}
	return "Nothing of Fairlead is left on this node.", host.RemoveFiles()
}

func speakerOnlyAgentRuns(ctx context.Context) bool {
	agent, err := localAgent.Status(ctx)
	return err == nil && agent.OtherProxy != nil
}

// clearProxy removes what Fairlead's proxy has in the kernel.
func clearProxy() error {
	machine, err := host.OpenToRead(time.Minute)
	if errors.Is(err, host.ErrNoIPVS) && !host.ProxiedMarker.Found() {
		return nil // only a speaker-only agent can have run here
	}
	if err != nil {
		return err
	}
	defer machine.Close()
	flows, err := dataplane.Clear(kernelOf(machine))
	if err != nil {
		return err
	}
	if err := errors.Join(machine.Rules.Delete(), machine.Routes.DeleteLink(), flows.Delete()); err != nil {
		return err
	}
	return errors.Join(machine.Ledger.WritePending(), host.ProxiedMarker.Set(false))
}
