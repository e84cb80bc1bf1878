package main

import (
	"errors"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"go.uber.org/zap"

	"github.com/fairlead-lb/fairlead/internal/cli"
	"github.com/fairlead-lb/fairlead/internal/drain"
	"github.com/fairlead-lb/fairlead/internal/kube/client"
	"github.com/fairlead-lb/fairlead/internal/kube/drainapi"
	"github.com/fairlead-lb/fairlead/internal/linux/netinfo"
)

type drainFlags struct {
	kubeconfig, context string
	wait, undo          bool
	timeout             time.Duration
}

func newDrain() *cobra.Command {
	cmd := &cobra.Command{
		Use:               "drain NODE",
		Short:             "Have a node withdraw its routes and, where Fairlead is its proxy, fail its health checks",
		Args:              oneArg,
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	var flags drainFlags
	set := cmd.Flags()
	set.SortFlags = false
	set.BoolVar(&flags.wait, "wait", false, "exit with 0 only once the node carries no connection from outside")
	set.DurationVar(&flags.timeout, "timeout", 10*time.Minute, "how long to wait, or 0 for no limit")
	set.BoolVar(&flags.undo, "undo", false, "end the drain")
	set.StringVar(&flags.kubeconfig, "kubeconfig", "", "kubeconfig `file` (default as kubectl)")
	set.StringVar(&flags.context, "context", "", "`name` of the kubeconfig's context")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		return flags.run(cmd, strings.TrimPrefix(args[0], "node/")) // as "kubectl get -o name" prints it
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
	credentials, err := client.LoadUserConfig(f.kubeconfig, f.context)
	if err != nil {
		return err
	}
	apiClient, err := client.New(credentials, userAgent(), zap.NewNop())
	if err != nil {
		return err
	}
	command := cli.Drain{API: drainapi.API{Client: apiClient}, Node: node, Out: cmd.OutOrStdout()}
	switch {
	case f.undo:
		return command.Undo(cmd.Context())
	case f.wait:
		return command.StartAndWait(cmd.Context(), f.timeout)
	}
	return command.Start(cmd.Context())
}

// newDrainMonitor returns the agent's side of the command.
func (n nodeParts) newDrainMonitor(loop drain.Agent, connections drain.Connections) *drain.Monitor {
	return &drain.Monitor{
		Agent:       loop,
		Connections: connections,
		PrefixesOn:  netinfo.PrefixesOn,
		Events:      drainapi.API{Client: n.api},
		Log:         n.log,
	}
}
