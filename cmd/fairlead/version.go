package main

import "github.com/fairlead-lb/fairlead/internal/cli/command"

// These are set by the linker in builds made by make or the Dockerfile.
var version, commit string

func currentBuild() command.Build { return command.NewBuild(version, commit) }

func currentVersion() string { return currentBuild().Version }

func userAgent() string { return currentBuild().UserAgent() }
