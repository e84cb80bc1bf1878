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
