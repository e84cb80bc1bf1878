// Package inspect reads a cluster once, for a command that a person runs. It makes one list request for each
// kind, whatever the cluster's size, and needs no route to the nodes. Its errors give their remedy.
package inspect

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/spf13/pflag"
	"go.uber.org/zap"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/fairlead-lb/fairlead/internal/kube/client"
)

const defaultTimeout = 30 * time.Second

// ErrNoKubeconfig says that nothing names a cluster.
var ErrNoKubeconfig = errors.New("found no kubeconfig; set $KUBECONFIG or --kubeconfig")

// Access finds the API server and the credentials as kubectl does.
type Access struct {
	kubeconfig string
	overrides  clientcmd.ConfigOverrides
}

// Bind registers those of kubectl's flags that choose the cluster and the user.
func (a *Access) Bind(set *pflag.FlagSet) {
	set.StringVar(&a.kubeconfig, clientcmd.RecommendedConfigPathFlag, "", "kubeconfig `file` (default as kubectl)")
	flag := func(name, usage string) clientcmd.FlagInfo {
		return clientcmd.FlagInfo{LongName: name, Description: usage}
	}
	clientcmd.BindOverrideFlags(&a.overrides, set, clientcmd.ConfigOverrideFlags{
		CurrentContext: flag(clientcmd.FlagContext, "`name` of the kubeconfig's context"),
		Timeout:        flag(clientcmd.FlagTimeout, "the `duration` that the API server has to answer (default 30s)"),
		AuthOverrideFlags: clientcmd.AuthOverrideFlags{
			Impersonate:       flag(clientcmd.FlagImpersonate, "the `user` to act as"),
			ImpersonateGroups: flag(clientcmd.FlagImpersonateGroup, "a `group` to act as"),
		},
	})
}

// BindNamespace registers -n.
func (a *Access) BindNamespace(set *pflag.FlagSet, usage string) {
	flag := clientcmd.FlagInfo{LongName: clientcmd.FlagNamespace, ShortName: "n", Description: usage}
	flag.BindTransformingStringFlag(set, &a.overrides.Context.Namespace, func(text string) (string, error) {
		return clientcmd.RemoveNamespacesPrefix(strings.ToLower(strings.TrimSpace(text)))
	})
}

// Chosen reports whether a flag has chosen the cluster or the user.
func (a *Access) Chosen() bool {
	return a.kubeconfig != "" || a.overrides.CurrentContext != "" || a.overrides.AuthInfo.Impersonate != ""
}

// NamespaceFlag is the value of -n.
func (a *Access) NamespaceFlag() string { return a.overrides.Context.Namespace }

func (a *Access) loader() clientcmd.ClientConfig {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath = a.kubeconfig
	return clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, &a.overrides)
}

// Contexts names those of the kubeconfig, in order.
func (a *Access) Contexts() ([]string, error) {
	raw, err := a.loader().RawConfig()
	return slices.Sorted(maps.Keys(raw.Contexts)), err
}

// Connect makes no request.
func (a *Access) Connect(userAgent string) (*Reader, error) {
	loader := a.loader()
	config, err := loader.ClientConfig()
	if clientcmd.IsEmptyConfig(err) {
		return nil, ErrNoKubeconfig
	}
	if err != nil {
		return nil, fmt.Errorf("%w; check --kubeconfig and --context", err)
	}
	raw, err := loader.RawConfig()
	if err != nil {
		return nil, fmt.Errorf("%w; check --kubeconfig", err)
	}
	config.Timeout = cmp.Or(config.Timeout, defaultTimeout)
	apiClient, err := client.New(config, userAgent, zap.NewNop())
	if err != nil {
		return nil, err
	}
	r := &Reader{Client: apiClient, Namespace: metav1.NamespaceDefault}
	r.server = apiClient.Core.Get().URL().Host
	r.cluster = cmp.Or(a.overrides.CurrentContext, raw.CurrentContext, r.server)
	// The loader would take a Pod's own namespace, but an agent's has none of the Services that are asked about.
	if context := raw.Contexts[r.cluster]; context != nil {
		r.Namespace = cmp.Or(context.Namespace, r.Namespace)
	}
	return r, nil
}
