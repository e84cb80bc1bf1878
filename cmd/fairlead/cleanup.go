package main

import (
	"errors"
	"time"

	"github.com/spf13/cobra"

	"github.com/fairlead-lb/fairlead/internal/dataplane"
	"github.com/fairlead-lb/fairlead/internal/linux/host"
	"github.com/fairlead-lb/fairlead/internal/logging"
)

func newCleanup() *cobra.Command {
	return &cobra.Command{
		Use:   "cleanup",
		Short: "Remove all that Fairlead made on this node, and nothing else",
		Args:  noArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			logging.New(logging.Options{Format: logging.Console})
			if err := cleanup(); err != nil {
				return err
			}
			return say(cmd, "Nothing of Fairlead is left on this node.")
		},
	}
}

// cleanup leaves the modules and the sysctls, which others may have come to rely on.
func cleanup() error {
	machine, err := host.Open(time.Minute)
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
	return machine.RemoveFiles()
}
