package main

import (
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/fairlead-lb/fairlead/internal/admin"
	"github.com/fairlead-lb/fairlead/internal/handover"
	"github.com/fairlead-lb/fairlead/internal/linux/host"
)

func newStarted() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "started",
		Short: "Exit with 0 once this Pod's own agent has the node, for the startup probe",
		Args:  noArgs,
	}
	timeout := cmd.Flags().Duration("timeout", 20*time.Second, "how long to wait for that")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		ctx, cancel := context.WithTimeout(cmd.Context(), *timeout)
		defer cancel()
		return handover.AwaitStarted(ctx, admin.Client(progressSocket(os.Getenv("POD_NAME"))).Dial)
	}
	return cmd
}

// progressSocket is one Pod's among those on the host's network. A Pod's name may be too long for a socket's.
func progressSocket(pod string) string {
	return fmt.Sprintf("%s/started-%.8x", host.StateDir, sha256.Sum256([]byte(pod)))
}

// serveProgress answers "fairlead started" until stop is called.
func serveProgress(pod string) (_ *handover.Progress, stop func(), _ error) {
	listener, err := admin.ListenAbstract(progressSocket(pod))
	if err != nil {
		return nil, nil, fmt.Errorf("open the socket of the startup probe: %w", err)
	}
	progress := &handover.Progress{}
	ctx, stop := context.WithCancel(context.Background())
	go progress.Serve(ctx, listener)
	return progress, stop, nil
}
