package main

import (
	"time"

	"github.com/spf13/cobra"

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
			n, err := host.Open(time.Minute)
			if err != nil {
				return err
			}
			defer n.Close()
			if err := n.Cleanup(cmd.Context()); err != nil {
				return err
			}
			return say(cmd, "Nothing of Fairlead is left on this node.")
		},
	}
}
