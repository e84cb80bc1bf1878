package main

import (
	"errors"
	"fmt"
	"regexp"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/fairlead-lb/fairlead/internal/config"
)

// setArgs gives root its command line. It refuses one that holds a password, and makes the error
// for a bad flag cover all the flags that were carried over from another proxy.
func setArgs(root *cobra.Command, args []string) error {
	if config.HasPassword(args) {
		return config.ForeignFlagsError(args, newRun().Flags())
	}
	root.SetArgs(args)
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error { return flagError(cmd, args, err) })
	return nil
}

// urlUser finds the user and the password in a URL.
var urlUser = regexp.MustCompile(`[^\s"/:]*:(?:[^\s"/][^\s"]*)?@`)

func flagError(cmd *cobra.Command, args []string, cause error) error {
	plain := fmt.Errorf("%s (see \"%s --help\")", urlUser.ReplaceAllString(cause.Error(), ""), cmd.CommandPath())
	switch {
	case !cmd.HasParent():
		// The other proxies have no subcommands.
		noCommand := fmt.Errorf("%w; the agent's flags go after \"fairlead run\"", plain)
		return errors.Join(noCommand, config.ForeignFlagsError(args, newRun().Flags()))
	case cmd.Name() != "run" && cmd.Name() != "allocator":
		return plain
	}
	foreign := config.ForeignFlagsError(args, cmd.Flags())
	if foreign != nil && isForeign(cause, cmd.Flags()) {
		return foreign
	}
	return errors.Join(plain, foreign)
}

// isForeign reports whether parsing stopped at a flag of another proxy.
func isForeign(cause error, own *pflag.FlagSet) bool {
	unknown, ok := errors.AsType[*pflag.NotExistError](cause)
	return ok && config.ForeignFlagsError([]string{"--" + unknown.GetSpecifiedName()}, own) != nil
}
