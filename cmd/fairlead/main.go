// Fairlead is a Kubernetes service proxy that programs IPVS, advertises VIPs
// over BGP, and answers external load balancers' health checks.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"strconv"
	"syscall"

	"github.com/spf13/cobra"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGINT, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second signal ends the process at once
	if err := runCommand(ctx, newRoot(), os.Args[1:]); err != nil {
		if !errors.Is(err, errFound) {
			fmt.Fprintln(os.Stderr, "fairlead:", err)
		}
		os.Exit(1)
	}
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
	root.AddCommand(
		newRun(), newAllocator(), newInit(), newCleanup(), newStarted(),
		newStatus(), newRoutes(), newExplain(), newDoctor(), newCheck(), newDrain(), newImport(), newVersion(),
	)
	return root
}

// noArgs refuses arguments, and names the usual way of giving one by mistake.
func noArgs(cmd *cobra.Command, args []string) error {
	if len(args) == 0 {
		return nil
	}
	if cmd.Flags().NFlag() == 0 {
		return fmt.Errorf("%q takes no arguments, but got %q", cmd.CommandPath(), args[0])
	}
	got := strconv.Quote(args[0])
	if cmd.Flags().Changed("peer-router-passwords-file") {
		got = "another word" // it may be a password, from one who has only renamed kube-router's flag
	}
	return fmt.Errorf("%q takes only flags, but got %s; "+
		"write a switch as --flag=false, and a list with commas and no spaces", cmd.CommandPath(), got)
}

func say(cmd *cobra.Command, line string) error {
	_, err := fmt.Fprintln(cmd.OutOrStdout(), line)
	return err
}
