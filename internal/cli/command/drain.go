package command

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/fairlead-lb/fairlead/internal/cli"
	"github.com/fairlead-lb/fairlead/internal/kube/drainapi"
	"github.com/fairlead-lb/fairlead/internal/kube/inspect"
)

type drainFlags struct {
	*scope
	wait, undo bool
	timeout    time.Duration
}

func (p Program) newDrain() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "drain NODE",
		Short: "Have a node withdraw its routes and, where Fairlead is its proxy, fail its health checks",
		Args:  oneObject,
	}
	var flags drainFlags
	set := cmd.Flags()
	set.BoolVar(&flags.wait, "wait", false, "exit with 0 only once the node carries no connection from outside")
	set.DurationVar(&flags.timeout, "timeout", 10*time.Minute, "how long to wait, or 0 for no limit")
	set.BoolVar(&flags.undo, "undo", false, "end the drain")
	flags.scope = p.newScope(cmd).ignoringNamespace()
	cmd.ValidArgsFunction = func(cmd *cobra.Command, args []string, word string) ([]string, cobra.ShellCompDirective) {
		if len(args) > 0 {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		return flags.completeNodes(cmd, args, word)
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if len(args) == 2 && !isNodeKind(strings.ToLower(args[0])) {
			return fmt.Errorf("%q takes one argument: %s", cmd.CommandPath(), cmd.UseLine())
		}
		return flags.run(cmd, nodeName(args[len(args)-1]))
	}
	return cmd
}

func (f drainFlags) run(cmd *cobra.Command, node string) error {
	switch {
	case f.wait && f.undo:
		return errors.New("--undo has nothing to wait for; drop --wait")
	case !f.wait && cmd.Flags().Changed("timeout"):
		return errors.New("--timeout limits --wait; add that, or drop --timeout")
	case f.timeout < 0:
		return errors.New("--timeout: give a time such as 30m, or 0 for no limit")
	}
	reader, err := f.access.Connect(f.Build.UserAgent())
	if err != nil {
		return err
	}
	command := cli.Drain{API: drainapi.API{Client: reader.Client}, Node: node, Out: cmd.OutOrStdout()}
	if f.undo {
		return command.Undo(cmd.Context())
	}
	f.warnOfLastVIPs(reader, node)
	if f.wait {
		return command.StartAndWait(cmd.Context(), f.timeout)
	}
	return command.Start(cmd.Context())
}

// warnOfLastVIPs is silent if the reports cannot be read, since a drain needs no right to them.
func (f drainFlags) warnOfLastVIPs(reader *inspect.Reader, node string) {
	view, err := f.viewThrough(reader)
	if err != nil {
		return
	}
	if warning, found := view.DrainWarning(node); found {
		f.cmd.PrintErrf("Warning: %s. To keep a VIP reachable, pass --undo, and let another node serve it first.\n",
			warning)
	}
}
