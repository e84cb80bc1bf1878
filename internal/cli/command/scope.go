package command

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/fairlead-lb/fairlead/internal/cli/target"
	"github.com/fairlead-lb/fairlead/internal/kube/inspect"
	"github.com/fairlead-lb/fairlead/internal/model"
)

// scope is the flags that say whom a command asks, and about what.
type scope struct {
	Program
	cmd           *cobra.Command
	access        inspect.Access
	node          string
	allNamespaces bool
}

// newScope registers the flags that choose the cluster.
func (p Program) newScope(cmd *cobra.Command) *scope {
	s := &scope{Program: p, cmd: cmd}
	cmd.Flags().SortFlags = false
	s.access.Bind(cmd.Flags())
	completeFlag(cmd, "context", s.completeContexts)
	return s
}

func (s *scope) withNode() *scope {
	s.cmd.Flags().StringVar(&s.node, "node", "", "look only at the node of this `name`, by its NodeReport")
	completeFlag(s.cmd, "node", s.completeNodes)
	return s
}

func (s *scope) withNamespace(usage string) *scope {
	s.access.BindNamespace(s.cmd.Flags(), usage)
	s.cmd.Flags().BoolVarP(&s.allNamespaces, "all-namespaces", "A", false, "look in every namespace of the cluster")
	completeFlag(s.cmd, "namespace", s.completeNamespaces)
	return s
}

// ignoringNamespace takes -n, as kubectl does with any kind, since aliases often add it.
func (s *scope) ignoringNamespace() *scope {
	s.access.BindNamespace(s.cmd.Flags(), "a namespace's `name`, which is ignored")
	return s
}

// asksAgent reports whether the answer is to come from this machine's agent, and not from the cluster.
func (s *scope) asksAgent(ctx context.Context) bool {
	wantsCluster := s.access.Chosen() || s.node != "" || s.allNamespaces
	return s.Agent != nil && !wantsCluster && s.Agent.Expected(ctx)
}

// namespace is that of -n, which -A overrides, as in kubectl.
func (s *scope) namespace() string {
	if s.allNamespaces {
		return ""
	}
	return s.access.NamespaceFlag()
}

func (s *scope) connect() (*inspect.Reader, error) {
	reader, err := s.access.Connect(s.Build.UserAgent())
	if errors.Is(err, inspect.ErrNoKubeconfig) && s.Agent != nil && !s.Agent.Expected(s.cmd.Context()) {
		return nil, fmt.Errorf("no agent runs on this machine, and for the cluster: %w", err)
	}
	return reader, err
}

// nodeName reads one as "kubectl get -o name" prints it, too.
func nodeName(text string) string {
	name := strings.ToLower(strings.TrimSpace(text))
	if kind, rest, found := strings.Cut(name, "/"); found && isNodeKind(kind) {
		return rest
	}
	return name
}

func isNodeKind(word string) bool { return word == "node" || word == "nodes" || word == "no" }

// read also checks --node.
func (s *scope) read(reader *inspect.Reader, query inspect.Query) (*model.Inspection, error) {
	in, err := reader.Read(s.cmd.Context(), query)
	if err != nil {
		return nil, err
	}
	s.node = nodeName(s.node)
	if s.node != "" && in.Nodes[s.node] == nil {
		return nil, fmt.Errorf("there is no Node %s; kubectl get nodes shows the names", model.Quote(s.node))
	}
	return in, nil
}

// found is the Services that the arguments name, with their slices.
type found struct {
	inspection *model.Inspection
	target     target.Target
	services   []*model.InspectedService
}

func (s *scope) findServices(args []string, parser model.ParserSettings) (found, error) {
	reader, err := s.connect()
	if err != nil {
		return found{}, err
	}
	var f found
	f.target, err = target.Parse(args,
		target.Namespaces{Flag: s.namespace(), All: s.allNamespaces, Default: reader.Namespace})
	if err != nil {
		return f, err
	}
	kinds := []model.InspectedKind{
		model.InspectedServices, model.InspectedReports, model.InspectedPeers, model.InspectedLease,
	}
	f.inspection, err = s.read(reader, inspect.Query{Kinds: kinds, Parser: parser, Namespace: f.target.Namespace()})
	if err != nil {
		return f, err
	}
	f.services, err = f.target.Find(f.inspection)
	if err != nil {
		return f, err
	}
	return f, reader.ReadSlices(s.cmd.Context(), f.services)
}
