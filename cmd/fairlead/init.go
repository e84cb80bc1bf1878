package main

import (
	"github.com/spf13/cobra"

	"github.com/fairlead-lb/fairlead/internal/linux/host"
	"github.com/fairlead-lb/fairlead/internal/logging"
)

func newInit() *cobra.Command {
	return &cobra.Command{
		Use:   "init",
		Short: "Load the kernel modules and set the sysctls (needs full privileges)",
		Args:  noArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			log := logging.New(logging.Options{Format: logging.Console})
			if err := host.Init(cmd.Context(), log); err != nil {
				return err
			}
			return say(cmd, "The kernel is ready for Fairlead.")
		},
	}
}
