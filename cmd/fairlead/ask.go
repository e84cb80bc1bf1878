package main

import (
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/fairlead-lb/fairlead/internal/admin"
	"github.com/fairlead-lb/fairlead/internal/cli"
	"github.com/fairlead-lb/fairlead/internal/cli/report"
	"github.com/fairlead-lb/fairlead/internal/linux/host"
)

const localAgent = admin.Client(host.Socket)

// errFound ends a command with status 1 after its report has said what is wrong.
var errFound = errors.New("see the report")

// reporting makes cmd print what answer returns, in the format of -o.
func reporting(cmd *cobra.Command, answer func(args []string) (r report.Report, good bool, err error)) *cobra.Command {
	format := outputFlag(cmd, "table or json")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		r, good, err := answer(args)
		if err == nil {
			err = format.Write(cmd.OutOrStdout(), r)
		}
		if err == nil && !good {
			return errFound
		}
		return err
	}
	return cmd
}

func outputFlag(cmd *cobra.Command, usage string) *report.Format {
	format := new(report.Text)
	cmd.Flags().VarP(format, "output", "o", usage)
	// It fails only for a flag that does not exist.
	_ = cmd.RegisterFlagCompletionFunc("output",
		cobra.FixedCompletions([]string{"table", "json"}, cobra.ShellCompDirectiveNoFileComp))
	return format
}

func oneArg(cmd *cobra.Command, args []string) error {
	if len(args) != 1 {
		return fmt.Errorf("%q takes one argument: %s", cmd.CommandPath(), cmd.UseLine())
	}
	return nil
}

func newStatus() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "status",
		Short: "Say whether this node is in sync, and exit with 1 if it is not",
		Args:  noArgs,
	}
	return reporting(cmd, func([]string) (report.Report, bool, error) {
		status, err := localAgent.Status(cmd.Context())
		return cli.Status(status), status.InSync, err
	})
}

func newRoutes() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "routes",
		Short: "List each VIP that this node advertises or withholds, and why",
		Args:  noArgs,
	}
	return reporting(cmd, func([]string) (report.Report, bool, error) {
		routes, err := localAgent.Routes(cmd.Context())
		return cli.Routes(routes), true, err
	})
}

func newExplain() *cobra.Command {
	cmd := &cobra.Command{
		Use: "explain NAMESPACE/NAME|ADDRESS[:PORT]", Short: "Say what this node does for a Service, and why",
		Args: oneArg, ValidArgsFunction: completeServices,
	}
	return reporting(cmd, func(args []string) (report.Report, bool, error) {
		explanation, err := localAgent.Explain(cmd.Context(), args[0])
		return cli.Explanation(explanation), true, err
	})
}

func completeServices(cmd *cobra.Command, args []string, _ string) (names []string, _ cobra.ShellCompDirective) {
	routes, _ := localAgent.Routes(cmd.Context()) // with no agent there is nothing to offer
	for _, route := range routes.Routes {
		if route.Service != "" && len(args) == 0 {
			names = append(names, route.Service)
		}
	}
	slices.Sort(names)
	return slices.Compact(names), cobra.ShellCompDirectiveNoFileComp
}
