// Package command has the commands that the programs fairlead and kubectl-fairlead share. It is wiring: it reads
// the flags, asks the cluster or the node's agent, and prints the answer. It builds on any operating system.
package command

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strconv"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/fairlead-lb/fairlead/internal/cli/report"
	"github.com/fairlead-lb/fairlead/internal/status"
)

// Agent is that of the machine on which the program runs.
type Agent interface {
	// Expected reports whether the machine is a node, even one whose agent is dead.
	Expected(context.Context) bool
	Status(context.Context) (status.Status, error)
	Routes(context.Context) (status.Routes, error)
	Explain(ctx context.Context, target string) (status.Explanation, error)
}

// Program is what differs between the programs.
type Program struct {
	Build Build
	// Agent is nil for the plugin, which always asks the cluster.
	Agent Agent
}

// Commands returns new ones.
func (p Program) Commands() []*cobra.Command {
	return []*cobra.Command{
		p.newStatus(), p.newPeers(), p.newRoutes(), p.newExplain(), p.newCheck(), p.newDrain(), p.newVersion(),
	}
}

// errFound ends a command with status 1 after its report has said what is wrong.
var errFound = errors.New("see the report")

// Main runs a program until it ends or is interrupted, and exits with 1 if it fails.
func Main(name string, run func(context.Context) error) {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGINT, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second signal ends the process at once
	if err := run(ctx); err != nil {
		printError(os.Stderr, name, err)
		os.Exit(1)
	}
}

// printError takes care, as an error can quote the API server or an object.
func printError(w io.Writer, prefix string, err error) {
	if !errors.Is(err, errFound) {
		_, _ = fmt.Fprintf(w, "%s: %s\n", prefix, report.PrintableLines(err.Error()))
	}
}

// Answer makes a command's report. If that is not good, the command exits with 1 after printing it.
type Answer func(args []string) (r report.Report, good bool, err error)

// Reporting makes cmd print what answer returns, in the format of -o.
func Reporting(cmd *cobra.Command, answer Answer) *cobra.Command {
	format := OutputFlag(cmd, "table, wide, json or yaml")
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

// OutputFlag registers -o.
func OutputFlag(cmd *cobra.Command, usage string) *report.Format {
	format := new(report.Text)
	cmd.Flags().VarP(format, "output", "o", usage)
	var names []string
	for _, f := range report.Formats {
		names = append(names, string(f))
	}
	completeFlag(cmd, "output", cobra.FixedCompletions(names, cobra.ShellCompDirectiveNoFileComp))
	return format
}

// NoArgs refuses arguments, and names the usual way of giving one by mistake.
func NoArgs(cmd *cobra.Command, args []string) error {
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

// listsAll refuses a name, which kubectl get would take, with the advice on what to run instead.
func listsAll(advice string) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) == 0 {
			return nil
		}
		return fmt.Errorf("%q takes no arguments, but got %q; %s", cmd.CommandPath(), args[0], advice)
	}
}

// oneObject takes a name, with or without its kind before it.
func oneObject(cmd *cobra.Command, args []string) error {
	if len(args) != 1 && len(args) != 2 {
		return fmt.Errorf("%q takes one argument: %s", cmd.CommandPath(), cmd.UseLine())
	}
	return nil
}
