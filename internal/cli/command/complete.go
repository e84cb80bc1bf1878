package command

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/fairlead-lb/fairlead/internal/cli/target"
	"github.com/fairlead-lb/fairlead/internal/model"
)

// These ignore errors: a shell has no place to show one, and offers nothing.

// completionTimeout keeps a shell from hanging on a cluster that is out of reach.
const completionTimeout = 5 * time.Second

func completeFlag(cmd *cobra.Command, name string, complete cobra.CompletionFunc) {
	_ = cmd.RegisterFlagCompletionFunc(name, complete) // it fails only for a flag that does not exist
}

// offer returns those of the names that start with what is typed, once each.
func offer(names []string, typed string) ([]string, cobra.ShellCompDirective) {
	names = slices.DeleteFunc(names, func(name string) bool { return !strings.HasPrefix(name, typed) })
	slices.Sort(names)
	return slices.Compact(names), cobra.ShellCompDirectiveNoFileComp
}

// list returns the names of a resource in all namespaces or, if inNamespace is set, in the one that is in use.
func (s *scope) list(resource string, inNamespace bool) []model.NamespacedName {
	reader, err := s.connect()
	if err != nil {
		return nil
	}
	namespace := ""
	if inNamespace {
		namespace = cmp.Or(s.namespace(), reader.Namespace)
	}
	ctx, cancel := context.WithTimeout(s.cmd.Context(), completionTimeout)
	defer cancel()
	names, _ := reader.Names(ctx, resource, namespace)
	return names
}

func each(names []model.NamespacedName, text func(model.NamespacedName) string) []string {
	texts := make([]string, len(names))
	for i, name := range names {
		texts[i] = text(name)
	}
	return texts
}

func bare(name model.NamespacedName) string { return name.Name }

func (s *scope) completeContexts(_ *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
	names, _ := s.access.Contexts()
	return offer(names, typed)
}

func (s *scope) completeNodes(_ *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
	return offer(each(s.list("nodes", false), bare), typed)
}

func (s *scope) completeNamespaces(_ *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
	return offer(each(s.list("namespaces", false), bare), typed)
}

func (s *scope) completeServices(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
	prefix, _, hasPrefix := strings.Cut(typed, "/")
	switch {
	case len(args) > 1, len(args) == 1 && !target.IsKind(args[0]):
		return offer(nil, typed)
	case s.asksAgent(cmd.Context()):
		var names []string
		routes, _ := s.Agent.Routes(cmd.Context())
		for _, route := range routes.Routes {
			if route.Service != "" {
				names = append(names, route.Service)
			}
		}
		return offer(names, typed)
	case hasPrefix && target.IsKind(prefix):
		withKind := func(name model.NamespacedName) string { return prefix + "/" + name.Name }
		return offer(each(s.list("services", !s.allNamespaces), withKind), typed)
	case hasPrefix, s.allNamespaces:
		return offer(each(s.list("services", false), model.NamespacedName.String), typed)
	}
	return offer(each(s.list("services", true), bare), typed)
}
