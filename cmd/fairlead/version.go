package main

import (
	"fmt"
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"
)

// These are set by the linker in builds made by make or the Dockerfile.
var version, commit string

func currentCommit() string {
	if info, ok := debug.ReadBuildInfo(); ok && commit == "" {
		for _, setting := range info.Settings {
			if setting.Key == "vcs.revision" {
				return setting.Value
			}
		}
	}
	return commit
}

func currentVersion() string {
	if version != "" {
		return version
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" && info.Main.Version != "(devel)" {
		return info.Main.Version
	}
	return "devel"
}

func userAgent() string { return "fairlead/" + currentVersion() }

func newVersion() *cobra.Command {
	return &cobra.Command{
		Use:   "version",
		Short: "Print the version and the commit",
		Args:  noArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			line := fmt.Sprintf("fairlead %s %s %s/%s",
				currentVersion(), runtime.Version(), runtime.GOOS, runtime.GOARCH)
			if commit := currentCommit(); commit != "" {
				line += " commit " + commit
			}
			return say(cmd, line)
		},
	}
}
