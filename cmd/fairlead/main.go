// Fairlead is a Kubernetes service proxy that programs IPVS, advertises VIPs
// over BGP, and answers external load balancers' health checks.
package main

import (
	"context"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/fairlead-lb/fairlead/internal/admin"
	"github.com/fairlead-lb/fairlead/internal/cli/command"
	"github.com/fairlead-lb/fairlead/internal/linux/host"
)

const localAgent = admin.Client(host.Socket)

func main() {
	command.Main("fairlead", func(ctx context.Context) error { return runCommand(ctx, newRoot(), os.Args[1:]) })
}

func runCommand(ctx context.Context, root *cobra.Command, args []string) error {
	if err := setArgs(root, args); err != nil {
		return err
	}
	return root.ExecuteContext(ctx)
}

func newRoot() *cobra.Command {
	root := &cobra.Command{
		Use:           "fairlead",
		Short:         "A Kubernetes service proxy on IPVS that advertises its VIPs over BGP",
		Version:       currentVersion(),
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	root.AddCommand(newRun(), newAllocator(), newInit(), newCleanup(), newStarted(), newDoctor(), newImport())
	root.AddCommand(command.Program{Build: currentBuild(), Agent: localAgent}.Commands()...)
	return root
}

var noArgs cobra.PositionalArgs = command.NoArgs

func say(cmd *cobra.Command, line string) error {
	_, err := fmt.Fprintln(cmd.OutOrStdout(), line)
	return err
}
