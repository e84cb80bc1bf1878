package command

import (
	"fmt"
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"
)

// Build says which one a program is.
type Build struct{ Version, Commit string }

// NewBuild takes what the linker has set. Where that is empty, it takes what the go command has recorded.
func NewBuild(version, commit string) Build {
	if info, ok := debug.ReadBuildInfo(); ok {
		if version == "" && info.Main.Version != "(devel)" {
			version = info.Main.Version
		}
		for _, setting := range info.Settings {
			if commit == "" && setting.Key == "vcs.revision" {
				commit = setting.Value
			}
		}
	}
	if version == "" {
		version = "devel"
	}
	return Build{Version: version, Commit: commit}
}

// UserAgent is for requests to the API server.
func (b Build) UserAgent() string { return "fairlead/" + b.Version }

func (p Program) newVersion() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "version",
		Short: "Print the version and the commit",
		Long: "Print the version and the commit.\n\n" +
			"It asks no cluster, and takes these flags only because an alias of kubectl may add them.",
		Args: NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			line := fmt.Sprintf("%s %s %s %s/%s",
				cmd.Root().Name(), p.Build.Version, runtime.Version(), runtime.GOOS, runtime.GOARCH)
			if p.Build.Commit != "" {
				line += " commit " + p.Build.Commit
			}
			_, err := fmt.Fprintln(cmd.OutOrStdout(), line)
			return err
		},
	}
	p.newScope(cmd).ignoringNamespace()
	return cmd
}
