package command

import (
	"fmt"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"
)

// NewPlugin returns the root command of kubectl-fairlead, for a whole command line.
func NewPlugin(build Build, argv []string) *cobra.Command {
	root := &cobra.Command{
		Use:           "kubectl-fairlead",
		Short:         "Say how Fairlead stands in a cluster, and why a Service cannot be reached",
		Example:       "  kubectl fairlead status\n  kubectl fairlead explain svc/web -n shop",
		Annotations:   map[string]string{cobra.CommandDisplayNameAnnotation: "kubectl fairlead"},
		Version:       build.Version,
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	root.AddCommand(Program{Build: build}.Commands()...)
	for _, name := range []string{"doctor", "init", "cleanup", "run"} {
		root.AddCommand(newElsewhere(name, "on a node, or in an agent's Pod"))
	}
	root.AddCommand(newElsewhere("import", "instead"))
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w (see \"%s --help\")", err, cmd.CommandPath())
	})
	args := argv[1:]
	// kubectl completes a plugin's words by running this name, which can be a link to the plugin.
	if strings.HasPrefix(filepath.Base(argv[0]), "kubectl_complete-") {
		args = append([]string{cobra.ShellCompRequestCmd}, args...)
	}
	root.SetArgs(args)
	return root
}

// newElsewhere stands in for a command that only the program fairlead has, and says where to run it.
func newElsewhere(name, where string) *cobra.Command {
	return &cobra.Command{
		Use:                name,
		Hidden:             true,
		DisableFlagParsing: true,
		RunE: func(*cobra.Command, []string) error {
			return fmt.Errorf(`the plugin has no %s; run "fairlead %[1]s" %s`, name, where)
		},
	}
}
